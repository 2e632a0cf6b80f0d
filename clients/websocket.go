package clients

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/fault"
)

const pingEvery = 20 * time.Second

// A session is the script of one request over its own WebSocket.
type session struct {
	url      *url.URL
	greeting string   // type of the message that the server must send first, if any
	opening  [][]byte // sent at once
	input    []segment
	closing  segment // ends the input

	// receive takes each message from the server, until one ends the request.
	receive func(rec *Record, m message) (done bool, err error)
}

// A segment is a message that is due at an offset from the opening.
type segment struct {
	offset  time.Duration
	message []byte
}

// A message is valid until the next is read.
type message struct {
	kind   string // its "type"; empty for a binary message
	object gjson.Result
	binary []byte
	arrival
}

func textMessage(data []byte, a arrival) (m message, ok bool) {
	object, ok := parseObject(view(data))
	return message{kind: object.Get("type").Str, object: object, arrival: a}, ok
}

func (m message) failure(paths ...string) error {
	for _, path := range paths {
		if v := m.object.Get(path); v.Str != "" {
			return &Error{Cause: CauseServer, Text: strings.Clone(v.Str)}
		}
	}
	return &Error{Cause: CauseServer, Text: escape.ServerWords(m.object.Raw)}
}

// writeBuffers are shared, and large enough that a segment leaves in one write.
var writeBuffers sync.Pool

const writeBufferSize = 64 << 10

func (c *Builtin) converse(req Request, s session) Call {
	s.url.Scheme = strings.Replace(s.url.Scheme, "http", "ws", 1)
	address := s.url.String()
	header, sent := c.header(req, nil)
	return func(ctx context.Context, rec *Record) error {
		sent.store(rec)
		return c.withConn(ctx, rec, func(cn *conn) (func(), error) {
			opened := func(context.Context, string, string) (net.Conn, error) { return keptOpen{cn}, nil }
			dialer := websocket.Dialer{
				NetDialContext: opened, NetDialTLSContext: opened, HandshakeTimeout: connectTimeout,
				WriteBufferSize: writeBufferSize, WriteBufferPool: &writeBuffers,
			}
			rec.MarkSent()
			ws, resp, err := dialer.Dial(address, header) //nolint:bodyclose // the body is in memory
			if resp != nil {
				c.readGroup(rec, resp)
			}
			if err != nil {
				if resp != nil {
					rec.RetryAfter = retryAfter(resp.Header)
					err = withPath(refusal(resp, resp.Body), http.MethodGet, s.url.Path)
				}
				return nil, err
			}
			cn.limit = maxStream
			ws.SetReadLimit(maxEvent)
			return nil, c.run(ctx, s, &socket{ws: ws, conn: cn}, rec)
		})
	}
}

// keptOpen leaves the closing of a connection to withConn, which may want to
// look at it after a failed handshake.
type keptOpen struct{ *conn }

func (keptOpen) Close() error { return nil }

func (c *Builtin) run(ctx context.Context, s session, k *socket, rec *Record) error {
	if s.greeting != "" {
		m, err := k.read(rec)
		if err != nil {
			return err
		}
		if m.kind != s.greeting {
			return &Error{Cause: CauseServer, Text: "the first message is not " + s.greeting + ": " + escape.ServerWords(m.object.Raw)}
		}
	}
	ctx, stop := context.WithCancel(ctx)
	var sender sync.WaitGroup
	sender.Go(func() { c.sendInput(ctx, s, k.ws, rec) })
	defer func() {
		stop()
		k.conn.drop() // frees a sender that is stuck in a write
		sender.Wait()
	}()
	for {
		m, err := k.read(rec)
		if err != nil {
			return err
		}
		done, err := s.receive(rec, m)
		if err != nil {
			return err
		}
		if done {
			rec.Ended = m.at
			// A courtesy: the request is over whether or not this gets through.
			_ = k.ws.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""), time.Now().Add(100*time.Millisecond))
			return nil
		}
	}
}

// sendInput writes only rec.Inputs. It gives up at a failed write, and leaves the
// reader to say why: the server may have sent an error before it closed.
func (c *Builtin) sendInput(ctx context.Context, s session, ws *websocket.Conn, rec *Record) {
	var pinger sync.WaitGroup
	defer pinger.Wait()
	pinger.Go(func() {
		for tick := time.Tick(pingEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				_ = ws.WriteControl(websocket.PingMessage, nil, time.Now().Add(pingEvery)) // the reader finds a dead connection
			}
		}
	})
	for _, m := range s.opening {
		if ws.WriteMessage(websocket.TextMessage, m) != nil {
			return
		}
	}
	origin, late := clock.Now(), fault.From(ctx).LateInput
	rec.Inputs = make([]Input, 0, len(s.input))
	for _, in := range s.input {
		due := origin.Add(in.offset)
		if c.clock.SleepUntil(ctx, due.Add(late)) != nil {
			return
		}
		rec.Inputs = append(rec.Inputs, Input{Due: due, Sent: clock.Now()})
		if ws.WriteMessage(websocket.TextMessage, in.message) != nil {
			return
		}
	}
	if c.clock.SleepUntil(ctx, origin.Add(s.closing.offset)) == nil {
		_ = ws.WriteMessage(websocket.TextMessage, s.closing.message) // as above
	}
}

// A socket reads messages into one buffer.
type socket struct {
	ws   *websocket.Conn
	conn *conn
	buf  bytes.Buffer
}

// read skips text that is not a JSON object.
func (k *socket) read(rec *Record) (message, error) {
	for {
		format, r, err := k.ws.NextReader()
		if err == nil {
			k.buf.Reset()
			_, err = k.buf.ReadFrom(r)
		}
		if errors.Is(err, websocket.ErrReadLimit) {
			err = pastLimit("a message", maxEvent)
		}
		if err != nil {
			return message{}, err
		}
		if format == websocket.BinaryMessage {
			return message{binary: k.buf.Bytes(), arrival: k.conn.arrival()}, nil
		}
		if m, ok := textMessage(k.buf.Bytes(), k.conn.arrival()); ok {
			return m, nil
		}
		rec.SkippedEvents++
	}
}
