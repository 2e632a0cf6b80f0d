package mockserver

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/gorilla/websocket"

	"github.com/tarebench/tare/internal/clock"
)

const (
	mostMessageBytes = 4 << 20
	mostSegments     = 1 << 20
	inputWait        = 5 * time.Minute // for the next message from the client
	closeWait        = 5 * time.Second // for the client to close once it has its answer
)

// silence is one chunk of audio on a WebSocket.
var silence = make([]byte, 640)

// A conversation is the script of one WebSocket pathway. M is the struct that
// holds any of its client's messages.
type conversation[M any] struct {
	greeting []byte // frames sent on connecting
	schedule Schedule
	opening  []byte // frames sent when the input ends
	answer   reel   // of frames

	// hear checks the client's message number n, from 0, and says what it is.
	hear func(n int, m *M) (turn, error)

	// complain words an error message.
	complain func(text []byte) string
}

type turn int

const (
	setUp turn = iota
	inputSegment
	endOfInput
)

func converse[M any](x *exchange, c conversation[M]) error {
	x.received = x.arrived()
	if !websocket.IsWebSocketUpgrade(x.r) {
		return &rejection{http.StatusUpgradeRequired, x.r.URL.Path + " is a WebSocket"}
	}
	x.answered = true // a failed upgrade answers for itself
	ws, err := new(websocket.Upgrader).Upgrade(x.w, x.r, nil)
	if err != nil {
		return err
	}
	x.ws = ws
	x.accept()
	ws.SetReadLimit(mostMessageBytes)
	ctx, hangUp := context.WithCancel(x.r.Context())
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = ws.Close() })

	write := func(p []byte) error {
		if len(p) == 0 {
			return nil
		}
		return writeAll(ws.NetConn(), p)
	}
	if err := write(c.greeting); err != nil {
		return err
	}
	start, err := hearInput(x, c)
	if r, ok := errors.AsType[*rejection](err); ok {
		return write(textFrame(c.complain(quote(r.message))))
	}
	if err != nil {
		return err
	}
	go func() { // answers pings, and notices the client leave
		defer hangUp()
		for ws.SetReadDeadline(time.Time{}) == nil {
			if _, _, err := ws.NextReader(); err != nil {
				return
			}
		}
	}()
	if err := write(c.opening); err != nil {
		return err
	}
	if err := x.play(ctx, c.schedule, start, c.answer, x.conn, write); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-time.After(closeWait):
	}
	return nil
}

// hearInput stamps and checks the client's messages, and returns when its input ended.
func hearInput[M any](x *exchange, c conversation[M]) (clock.Time, error) {
	var buf bytes.Buffer
	for n, segments := 0, 0; ; n++ {
		if err := x.ws.SetReadDeadline(time.Now().Add(inputWait)); err != nil {
			return 0, err
		}
		format, r, err := x.ws.NextReader()
		if err == nil {
			buf.Reset()
			_, err = buf.ReadFrom(r)
		}
		if err != nil {
			return 0, err
		}
		at := x.arrived()
		var m M
		if err := require(need{format == websocket.TextMessage && json.Unmarshal(buf.Bytes(), &m) == nil, "a JSON text message of this protocol"}); err != nil {
			return 0, err
		}
		switch t, err := c.hear(n, &m); {
		case err != nil:
			return 0, err
		case t == endOfInput || segments == mostSegments:
			x.page.write(func(rec *Record) { rec.Start = Stamp(at) })
			return at, require(need{segments > 0, "input before its end"}, need{t == endOfInput, "fewer input segments"})
		case t == inputSegment:
			segments++
			x.page.write(func(rec *Record) { rec.Inputs = append(rec.Inputs, Stamp(at)) })
		}
	}
}

func unexpected(kind string) error {
	return &rejection{http.StatusBadRequest, "a message of type " + string(quote(kind)) + " does not belong here"}
}

// frame encodes a whole, unmasked WebSocket message, as a server sends it.
func frame(opcode byte, payload []byte) []byte {
	const final, short, long = 0x80, 126, 127
	head := []byte{final | opcode}
	switch size := len(payload); {
	case size < short:
		head = append(head, byte(size))
	case size < 1<<16:
		head = binary.BigEndian.AppendUint16(append(head, short), uint16(size))
	default:
		head = binary.BigEndian.AppendUint64(append(head, long), uint64(size))
	}
	return slices.Concat(head, payload)
}

func textFrame(messages ...string) (frames []byte) {
	for _, m := range messages {
		frames = append(frames, frame(websocket.TextMessage, []byte(m))...)
	}
	return frames
}
