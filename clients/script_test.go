package clients

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/clock"
	_ "github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/wire"
)

const (
	chunkedHead = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	plainHead   = "HTTP/1.0 200 OK\r\n\r\n"
	lastChunk   = "0\r\n\r\n"
	tokenEvent  = `data: {"choices":[{"delta":{"content":"a"}}]}` + "\n\n"
	finishEvent = `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\n"
	doneEvent   = "data: [DONE]\n\n"
)

var goodAnswer = chunkedHead + chunked(tokenEvent+finishEvent+doneEvent) + lastChunk

func chunked(data string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

// A write is bytes that arrive together.
type write struct {
	at   time.Duration
	data string
}

// A scriptedConn gives each write at its time. In a synctest bubble that is exact.
type scriptedConn struct {
	net.Conn
	start    time.Time
	writes   []write
	hang     bool // stay silent after the last write, until the read deadline or an hour
	deadline time.Time
	polled   bool // say once before each write that it would block, as in a poll loop
	refused  bool
}

func (c *scriptedConn) Read(p []byte) (int, error) {
	if c.refused = c.polled && !c.refused; c.refused {
		return 0, wire.ErrWouldBlock
	}
	next := c.start.Add(time.Hour)
	if len(c.writes) > 0 {
		next = c.start.Add(c.writes[0].at)
	} else if !c.hang {
		return 0, io.EOF
	}
	if expires := !c.deadline.IsZero() && c.deadline.Before(next); expires || len(c.writes) == 0 {
		time.Sleep(time.Until(cmp.Or(c.deadline, next)))
		return 0, context.DeadlineExceeded
	}
	time.Sleep(time.Until(next))
	n := copy(p, c.writes[0].data)
	if c.writes[0].data = c.writes[0].data[n:]; c.writes[0].data == "" {
		c.writes = c.writes[1:]
	}
	return n, nil
}

func (c *scriptedConn) Write(p []byte) (int, error)       { return len(p), nil }
func (c *scriptedConn) SetReadDeadline(t time.Time) error { c.deadline = t; return nil }

type reader = func(*Record, response) error

// replay takes a response through the real head parser, framing, decoding and reader.
func replay(read reader, hang bool, writes ...write) *Record {
	return replayOn(newScriptedConn(hang, writes), read)
}

// replayPolled is replay with a body whose every other read would block.
func replayPolled(read reader, hang bool, writes ...write) *Record {
	script := newScriptedConn(hang, writes)
	return replayOn(script, func(rec *Record, resp response) error {
		_, script.polled = resp.body.(*framedBody)
		return read(rec, resp)
	})
}

func newScriptedConn(hang bool, writes []write) *scriptedConn {
	return &scriptedConn{start: time.Now(), writes: append([]write{}, writes...), hang: hang}
}

func replayOn(script *scriptedConn, read reader) *Record {
	stamped := wire.Dialed(script, clock.Clock{Portable: true})
	rec, c := &Record{mostChunks: maxChunks}, &Builtin{pool: &pool{}}
	_, err := c.roundTrip(&conn{Conn: stamped, wire: stamped, pool: c.pool, limit: maxHeader}, new(outgoing), rec, read)
	rec.Finish(err)
	return rec
}

// offsets returns stamps as milliseconds from the sending of rec.
func offsets(rec *Record, stamps []Stamp) (ms []float64) {
	for _, s := range stamps {
		ms = append(ms, float64(s.Sub(rec.Sent))/1e6)
	}
	return ms
}

func onBothClocks(t *testing.T, test func(t *testing.T, cfg Config)) {
	for _, name := range []string{"tuned", "portable"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, Config{Model: "m", PortableClock: name == "portable"})
		})
	}
}

// A peer is the server's end of a connection.
type peer struct {
	*net.TCPConn
	in *bufio.Reader
}

// request reads one request, or returns nil at the end of the connection.
func (p peer) request() *http.Request {
	r, err := http.ReadRequest(p.in)
	if err != nil {
		return nil
	}
	_, _ = io.Copy(io.Discard, r.Body)
	return r
}

func (p peer) send(data string) bool { _, err := io.WriteString(p, data); return err == nil }
func (p peer) awaitClose()           { _, _ = io.Copy(io.Discard, p.in) }

// serveRaw runs script on each connection, which it then closes, and returns the URL.
func serveRaw(t *testing.T, script func(peer)) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			running.Go(func() {
				defer c.Close()
				defer context.AfterFunc(t.Context(), func() { _ = c.Close() })()
				script(peer{c.(*net.TCPConn), bufio.NewReader(c)})
			})
		}
	})
	t.Cleanup(func() { _ = l.Close(); running.Wait() })
	return "http://" + l.Addr().String()
}

func serveAnswer(t *testing.T, answer string) string {
	return serveRaw(t, func(p peer) { p.request(); p.send(answer) })
}

func open(t *testing.T, pathway, url string, cfg Config) *Builtin {
	cfg.URL, cfg.SegmentGap, cfg.Audio, cfg.SegmentBytes = url, time.Millisecond, Tone(5*time.Millisecond, 16000), 64
	c, err := New(pathway, cfg)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func ask(c *Builtin) *Record { return askWithin(c, 30*time.Second) }

func askWithin(c *Builtin, limit time.Duration) *Record {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	rec := new(Record)
	rec.Finish(c.Prepare(Request{ID: 7, Prompt: "One two three four. Five six.", MaxTokens: 512})(ctx, rec))
	return rec
}
