// Package clients speaks the wire protocols of inference servers. One request
// goes in, and one Record of stamps comes out. There are no statistics here.
//
// A request's body is built before it is due, and its connection is open before
// it is stamped as sent. The stamp comes just before the write. A chunk's stamp
// is the arrival of the bytes that completed it, taken before they are parsed.
//
// The clients use HTTP/1.1 with one request per connection at a time. They follow
// no redirect and use no proxy from the environment, so a key goes only to the
// host that it was given for.
package clients

import (
	"context"
)

// A Request is one unit of work.
type Request struct {
	ID        int
	Prompt    string // text to answer or to speak
	MaxTokens int    // 0 leaves the length to the server
}

// IDHeader carries Request.ID to a mock, in decimal.
const IDHeader = "X-Tare-Request-Id"

// A Client turns requests into calls. Implement it, or use Func, to put your own
// client through the preflight.
type Client interface {
	// Prepare does the work that can be done before req is due.
	Prepare(req Request) Call
}

// A Call sends one request and reads its answer. It calls rec.MarkSent just
// before it writes, and rec.MarkOutput as each piece of output arrives. It
// returns when the answer or ctx ends. Under package load, ctx ends when the Call returns.
type Call func(ctx context.Context, rec *Record) error

// A Connector is a Client that can open connections before they are needed.
type Connector interface {
	// Connect returns when n connections are idle or being opened by another call.
	Connect(ctx context.Context, n int) error
}

// Func is a Client with nothing to prepare.
type Func func(ctx context.Context, req Request, rec *Record) error

// Prepare implements Client.
func (f Func) Prepare(req Request) Call {
	return func(ctx context.Context, rec *Record) error { return f(ctx, req, rec) }
}
