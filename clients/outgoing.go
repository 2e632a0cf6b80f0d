package clients

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tarebench/tare/internal/clock"
)

// An outgoing request is encoded whole, so that sending it is one write.
type outgoing struct {
	pieces  [][]byte
	size    int
	mayFree bool

	leaveAfter time.Duration // as in Request
}

func (c *Builtin) newOutgoing(method string, u *url.URL, header http.Header, body [][]byte) (*outgoing, error) {
	req := &http.Request{Method: method, URL: u, Host: cmp.Or(header.Get("Host"), u.Host), Header: header}
	write := req.Write
	if c.pool.proxy.forwards() {
		maps.Copy(header, c.pool.proxy.header)
		write = req.WriteProxy
	}
	var empty bytes.Buffer // net/http would copy the body
	if err := write(&empty); err != nil {
		return nil, err
	}
	o := &outgoing{mayFree: c.cfg.CallOnce}
	for _, piece := range body {
		o.size += len(piece)
	}
	const length = "\r\nContent-Length: "
	head := bytes.Replace(empty.Bytes(), []byte(length+"0"), []byte(length+strconv.Itoa(o.size)), 1)
	o.pieces, o.size = append([][]byte{head}, body...), o.size+len(head)
	if len(body) <= 1 && o.size < largeRequest {
		o.pieces = [][]byte{slices.Concat(o.pieces...)}
	}
	return o, nil
}

// largeRequest is a size from which a request is likely to take several round trips to send.
const largeRequest = 64 << 10

var sendBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// writeTo stamps rec as sent, and writes the request. One with long texts is joined only now, and so leaves no garbage.
func (o *outgoing) writeTo(cn *conn, rec *Record) (err error) {
	if len(o.pieces) == 1 {
		rec.MarkSent()
		_, err = cn.writeRequest(o.pieces[0])
		return err
	}
	whole := sendBuffers.Get().(*bytes.Buffer)
	defer sendBuffers.Put(whole)
	whole.Reset()
	whole.Grow(o.size)
	for _, piece := range o.pieces {
		whole.Write(piece)
	}
	rec.MarkSent()
	_, err = cn.writeRequest(whole.Bytes())
	if o.size >= largeRequest {
		rec.Written = clock.Now()
	}
	return err
}

// freeAfter drops a large request after a time, unless its result is called first. A server that stalls would
// else leave all that it was sent in tare's memory.
func (o *outgoing) freeAfter(d time.Duration) (keep func() bool) {
	const large = 8 << 10
	if !o.mayFree || o.size < large {
		return func() bool { return true }
	}
	return time.AfterFunc(d, func() { o.pieces = nil }).Stop
}
