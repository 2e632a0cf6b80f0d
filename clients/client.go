// Package clients speaks the wire protocols of inference servers. One request
// goes in, and one Record of stamps comes out. There are no statistics here.
//
// A request's body is built before it is due, and its connection is open before
// it is stamped as sent. The stamp comes just before the write. A chunk's stamp
// is the arrival of the bytes that completed it, taken before they are parsed.
//
// The clients use HTTP/1.1 with one request per connection at a time. They follow
// no redirect and use no proxy but that of Config.Proxy, so a key goes only to the
// host that it was given for.
package clients

import (
	"context"
	"time"
)

// A Request is one unit of work.
type Request struct {
	ID        int
	Prompt    string // text to answer or to speak
	MaxTokens int    // 0 leaves the length to the server

	// Body, if set, is a JSON object that a text or embeddings pathway sends in place of its own, and of
	// Prompt. Only the model, streaming, a MaxTokens above 0 and Config.ExtraBody are laid over it.
	Body string

	// Model, if set, is asked for in place of Config.Model, on a text, embeddings or rerank pathway.
	Model string

	// LeaveAfter, if set, is how long after the request was written its client closes the connection, on an HTTP pathway.
	LeaveAfter time.Duration

	// SessionID is what {session} in a header stands for. Unset, the request is a session of its own.
	SessionID string

	// KeepAnswer asks a text pathway for the answer's text, in Record.Answer.
	KeepAnswer bool

	// Label is not sent. Package load copies it to the request's Record.
	Label

	// Pointers, so that a Request is comparable.
	history *[]Message
	images  *[]Image
	long    *longTexts // set only within a Builtin
}

// An Image is a file of one, such as a JPEG.
type Image struct {
	MediaType string // such as image/jpeg
	Data      []byte
}

// With returns r with images after its Prompt, which must not change afterwards. The pathway must be one that takes images.
func (r Request) With(images ...Image) Request {
	r.images = &images
	return r
}

// Images returns those that With gave.
func (r Request) Images() []Image {
	if r.images == nil {
		return nil
	}
	return *r.images
}

// A Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role"` // system, user or assistant
	Content string `json:"content"`
}

// After returns r as the user's turn that follows some messages, which must not change afterwards.
// On embeddings and rerank, their contents are the other inputs of the batch.
func (r Request) After(history ...Message) Request {
	r.history = &history
	return r
}

// History returns the messages that After gave.
func (r Request) History() []Message {
	if r.history == nil {
		return nil
	}
	return *r.history
}

// Size returns the bytes of the request's text and images.
func (r Request) Size() int {
	size := len(r.Prompt) + len(r.Body)
	for _, m := range r.History() {
		size += len(m.Content)
	}
	for _, image := range r.Images() {
		size += len(image.Data)
	}
	return size
}

// A Label is what a workload meant by a request. Each number is 0 where it is not known.
type Label struct {
	Session int  `json:"session,omitempty"` // from 1, over all shards; under 0 if it began before the window
	Turn    int  `json:"turn,omitempty"`    // from 1
	Turns   int  `json:"turns,omitempty"`   // that the session was to have
	Rampup  bool `json:"rampup,omitempty"`  // it was due while the load was rising

	// MeantToLeave says that its client was chosen to leave, whether or not the answer ended first.
	MeantToLeave bool `json:"meant_to_leave,omitempty"`

	// Agent is 1 for the main agent of an agent trace, and more for a sub-agent.
	Agent int `json:"agent,omitempty"`
	// Partial marks a session that is sent without its first or its last turns.
	Partial bool `json:"partial,omitempty"`

	PlannedInput  int `json:"planned_input_tokens,omitempty"`
	PlannedCached int `json:"planned_cached_tokens,omitempty"` // of those, what earlier requests began with too
	PlannedOutput int `json:"planned_output_tokens,omitempty"`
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
