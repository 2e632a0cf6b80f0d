package clients

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/escape"
)

const (
	refusalWait = 2 * time.Second // for the body of a refusal
	drainWait   = time.Second     // for the end of a body whose content is complete
)

// A response is an answer of status 200 whose body is still to be read.
type response struct {
	header http.Header
	body   io.Reader
	conn   *conn
}

// post returns a Call that sends the JSON body and hands the answer to read.
func (c *Builtin) post(req Request, path, accept string, body []byte, read func(*Record, response) error) Call {
	header, sent := c.header(req, http.Header{"Content-Type": {"application/json"}, "Accept": {accept}})
	call := c.send(http.MethodPost, c.endpoint(path), header, req.long.splice(c.withExtras(body)), req.LeaveAfter, read)
	return func(ctx context.Context, rec *Record) error {
		sent.store(rec)
		return call(ctx, rec)
	}
}

// send encodes the request now, and returns the Call that writes it.
func (c *Builtin) send(method string, u *url.URL, header http.Header, body [][]byte, leaveAfter time.Duration, read func(*Record, response) error) Call {
	request, err := c.newOutgoing(method, u, header, body)
	if err != nil {
		return failing("cannot encode the request: " + err.Error())
	}
	request.leaveAfter = leaveAfter
	return func(ctx context.Context, rec *Record) error {
		err := c.withConn(ctx, rec, func(cn *conn) (func(), error) { return c.roundTrip(cn, request, rec, read) })
		return withPath(err, method, u.Path)
	}
}

func (c *Builtin) roundTrip(cn *conn, request *outgoing, rec *Record, read func(*Record, response) error) (keep func(), err error) {
	if cn.in == nil {
		cn.in = bufio.NewReaderSize(cn, readSize)
	}
	// A server may refuse a long request and close before it is all written, so
	// look for an answer even if the write fails.
	writeErr := request.writeTo(cn, rec)
	defer request.freeAfter(cn.resendWithin())()
	if request.leaveAfter == 0 {
		return c.readAnswer(cn, rec, read, writeErr)
	}
	stay := cn.leaveAfter(request.leaveAfter)
	keep, err = c.readAnswer(cn, rec, read, writeErr)
	switch left := stay(); {
	case left == 0:
		return keep, err
	case err != nil && rec.FinishReason == "" && isOfAClose(err):
		rec.Ended = left
		return nil, errLeft
	}
	return nil, err
}

var errLeft = &Error{Cause: CauseCancelled, Text: "the client left, as it was meant to"}

// isOfAClose reports whether err may come of closing the connection, and is nothing that the server said.
func isOfAClose(err error) bool {
	e, known := errors.AsType[*Error](err)
	return !known || e.Cause == CauseIncomplete
}

func (c *Builtin) readAnswer(cn *conn, rec *Record, read func(*Record, response) error, writeErr error) (keep func(), err error) {
	resp, err := readHead(cn.in) //nolint:bodyclose // the body is read through frame, and the connection is closed or kept as a whole
	if err != nil {
		if cn.received > 0 && cn.broke == nil && !errors.As(err, new(*Error)) {
			return nil, &Error{Cause: CauseOther, Text: "the answer is not HTTP (is the scheme or port wrong?): " + err.Error()}
		}
		return nil, cmp.Or(writeErr, err)
	}
	cn.limit = maxStream
	c.readGroup(rec, resp)
	framed := frame(resp, cn.in)
	body, err := decode(resp.Header.Get("Content-Encoding"), framed)
	if resp.StatusCode != http.StatusOK {
		_ = cn.SetReadDeadline(time.Now().Add(refusalWait)) // fails only on a closed connection
		rec.RetryAfter = retryAfter(resp.Header)
		return nil, refusal(resp, body)
	}
	if err != nil {
		return nil, err
	}
	if err := read(rec, response{resp.Header, body, cn}); err != nil {
		return nil, err
	}
	rec.Ended = cn.wire.Arrived()
	if cn.broke != nil {
		// A close or a silence ended it, and may have come long after the last byte.
		rec.Ended = clock.Now()
	}
	if resp.Header.Get("Server") == "llama.cpp" {
		// It promises keep-alive and closes after a stream. Through a port forwarder,
		// that close would look like a request that was read and dropped.
		c.pool.reuseNone()
	}
	if resp.Close || writeErr != nil || cn.broke != nil {
		return nil, nil
	}
	return func() { c.recycle(cn, framed) }, nil
}

// readHead skips interim responses.
func readHead(in *bufio.Reader) (*http.Response, error) {
	for {
		resp, err := http.ReadResponse(in, nil)
		if err != nil || resp.StatusCode >= http.StatusOK || resp.StatusCode == http.StatusSwitchingProtocols {
			return resp, err
		}
	}
}

// recycle returns cn to the pool once its body has ended. If the end has yet to
// arrive, the wait is not the caller's.
func (c *Builtin) recycle(cn *conn, body *framedBody) {
	cn.served++
	if body.endsInBuffer() {
		c.pool.put(cn)
		return
	}
	go func() {
		_ = cn.SetReadDeadline(time.Now().Add(drainWait)) // fails only on a closed connection
		_, err := io.CopyN(io.Discard, body, maxErrorBody)
		if errors.Is(err, io.EOF) && cn.in.Buffered() == 0 && cn.SetReadDeadline(time.Time{}) == nil {
			c.pool.put(cn)
		} else {
			c.pool.discard(cn)
		}
	}()
}

// readAll reads a body that is parsed as a whole.
func readAll(body io.Reader, limit int) (string, error) {
	data, err := io.ReadAll(io.LimitReader(unpackedLater(body, limit), int64(limit)+1))
	if len(data) > limit {
		return "", pastLimit("the body", limit)
	}
	return view(data), err
}

// readObject reads an answer that is not streamed.
func readObject(rec *Record, resp response) (gjson.Result, error) {
	rec.Timings.readHeader(resp.header)
	text, err := readAll(resp.body, maxJSONBody)
	if err != nil {
		return gjson.Result{}, err
	}
	return objectIn(text)
}

func objectIn(text string) (gjson.Result, error) {
	object, ok := parseObject(text)
	if !ok {
		return object, &Error{Cause: CauseIncomplete, Text: "the answer is not a JSON object: " + escape.ServerWords(text[:min(len(text), maxErrorBody)])}
	}
	return object, nil
}
