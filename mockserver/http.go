package mockserver

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/tarebench/tare/internal/clock"
)

// stream answers with the headers at once, and then the reel as scheduled.
func (x *exchange) stream(contentType string, s Schedule, start clock.Time, r reel) error {
	if x.ownsSocket() {
		const lastChunk = "0\r\n\r\n"
		frame := func(p []byte, tail string) []byte { return fmt.Appendf(nil, "%x\r\n%s\r\n%s", len(p), p, tail) }
		head := "HTTP/1.1 200 OK\r\nContent-Type: " + contentType + "\r\nCache-Control: no-cache\r\nTransfer-Encoding: chunked\r\n"
		for name, values := range x.w.Header() {
			head += name + ": " + values[0] + "\r\n"
		}
		head += "\r\n"
		framed := reel{first: frame(r.first, ""), middle: frame(r.middle, ""), last: frame(r.last, lastChunk)}
		if s.Chunks <= 1 {
			framed.only = frame(r.only, lastChunk)
		}
		return x.playOnSocket(head, s, start, framed)
	}
	x.w.Header().Set("Content-Type", contentType)
	x.w.Header().Set("Cache-Control", "no-cache")
	if err := http.NewResponseController(x.w).Flush(); err != nil {
		return err
	}
	return x.playOnWriter(s, start, r)
}

// whole answers with headers and body together, as one chunk.
func (x *exchange) whole(after time.Duration, start clock.Time, body []byte) error {
	s := Schedule{First: after, Chunks: 1}
	if x.ownsSocket() {
		answer := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		return x.playOnSocket("", s, start, reel{only: answer})
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.w.Header().Set("Content-Length", fmt.Sprint(len(body)))
	return x.playOnWriter(s, start, reel{only: body})
}

// ownsSocket reports whether the answer can bypass net/http. That is the case on
// the tuned path, for a client that keeps its connection.
func (x *exchange) ownsSocket() bool {
	return x.conn != nil && x.conn.wire.Tuned() && x.r.ProtoAtLeast(1, 1) && !x.r.Close
}

// playOnSocket takes the connection from net/http for the length of the answer,
// so that each chunk is one write and the end of the body rides with the last.
func (x *exchange) playOnSocket(head string, s Schedule, start clock.Time, r reel) error {
	x.answered = true
	_, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		return err
	}
	stop := context.AfterFunc(x.r.Context(), func() { _ = x.conn.Close() }) // frees a blocked write
	if head != "" {
		err = x.conn.writeAll([]byte(head))
	}
	if err == nil {
		err = x.play(x.r.Context(), s, start, r, x.conn, x.conn.writeAll)
	}
	if !stop() || err != nil || buffered.Reader.Buffered() > 0 {
		_ = x.conn.Close()
	} else {
		x.conn.serveAgain()
	}
	return err
}

// control returns the controller of an answer that goes through net/http. A client
// that stops reading is given up on, writeWait after the answer should have ended.
func (x *exchange) control(s Schedule, start clock.Time) *http.ResponseController {
	control := http.NewResponseController(x.w)
	left := max(start.Add(s.Due(s.Chunks)).Sub(clock.Now()), 0)
	_ = control.SetWriteDeadline(time.Now().Add(left + writeWait)) // not every writer has deadlines
	return control
}

func (x *exchange) playOnWriter(s Schedule, start clock.Time, r reel) error {
	x.answered = true
	control := x.control(s, start)
	err := x.play(x.r.Context(), s, start, r, nil, func(p []byte) error {
		if _, err := x.w.Write(p); err != nil {
			return err
		}
		return control.Flush()
	})
	if err != nil {
		panic(http.ErrAbortHandler) // a clean end of the body would look like a whole answer
	}
	return nil
}
