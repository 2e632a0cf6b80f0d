package clients

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// usageWait bounds the wait for usage and [DONE] after a finish reason and the
// last output.
const usageWait = 5 * time.Second

// sampling holds the members that chat and completions requests share.
type sampling struct {
	Model         string         `json:"model"`
	Stream        bool           `json:"stream"`
	StreamOptions *streamOptions `json:"stream_options,omitempty"`
	MaxTokens     int            `json:"max_tokens,omitempty"`
	Temperature   float64        `json:"temperature"`
	TopK          int            `json:"top_k,omitempty"`
	IgnoreEOS     bool           `json:"ignore_eos,omitempty"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

func (c *Builtin) sampling(req Request) sampling {
	s := sampling{Model: c.cfg.Model, Stream: true, StreamOptions: &streamOptions{true}, MaxTokens: req.MaxTokens}
	if c.cfg.Pinned {
		s.TopK, s.IgnoreEOS = 1, true
	}
	return s
}

// A textStream reads the events of a chat or completions answer into a Record.
// It has no socket and no clock: each push brings its own stamp.
type textStream struct {
	rec     *Record
	scanner eventScanner
	opening []byte // the first bytes, until an event shows that this is a stream

	sawEvent bool
	finished bool // a finish reason came, so the answer is complete
	done     bool // [DONE] came, and nothing follows it
}

// readSize is small, and no power of two, because a thousand buffers have to share
// the processor's caches.
const readSize = 1408

var readBuffers = sync.Pool{New: func() any { return new([readSize]byte) }}

func readTextStream(rec *Record, resp response) error {
	rec.Timings.readHeader(resp.header)
	buf := readBuffers.Get().(*[readSize]byte)
	defer readBuffers.Put(buf)
	s := textStream{rec: rec}
	for waiting := false; ; {
		outputs := len(rec.Outputs)
		n, readErr := resp.body.Read(buf[:])
		if err := s.push(buf[:n], resp.conn.arrival()); err != nil {
			return err
		}
		if s.done || readErr != nil {
			if waiting {
				_ = resp.conn.SetReadDeadline(time.Time{}) // fails only on a closed connection
			}
			return s.end(readErr)
		}
		// One choice may go on long after another has finished.
		if s.finished && (!waiting || len(rec.Outputs) > outputs) {
			waiting = true
			_ = resp.conn.SetReadDeadline(time.Now().Add(usageWait)) // as above
		}
	}
}

func (s *textStream) push(p []byte, a arrival) error {
	for rest := p; len(rest) > 0 && !s.done; {
		var e event
		var err error
		if e, rest, err = s.scanner.next(rest); err == nil && e.data != nil {
			s.sawEvent = true
			err = s.take(e, a)
		}
		if err != nil {
			return err
		}
	}
	if !s.sawEvent {
		s.opening = append(s.opening, p[:min(len(p), maxErrorBody-len(s.opening))]...)
	}
	return nil
}

// end returns the outcome of a stream whose reading stopped with readErr.
func (s *textStream) end(readErr error) error {
	switch {
	case s.done || s.finished:
		return nil
	case !errors.Is(readErr, io.EOF):
		return readErr
	case !s.sawEvent:
		return &Error{Cause: CauseIncomplete, Text: "the answer is not a stream of events: " + errorText(string(s.opening))}
	}
	return &Error{Cause: CauseIncomplete, Text: "the stream ended with no finish reason and no [DONE]"}
}

func (s *textStream) take(e event, a arrival) error {
	text := view(e.data)
	if e.isError {
		return &Error{Cause: CauseServer, Text: errorText(text)}
	}
	if text == "[DONE]" {
		s.done = true
		return nil
	}
	object, ok := parseObject(text)
	if !ok {
		if object, ok = parseObject(withoutNonFinite.Replace(text)); !ok {
			return nil
		}
	}
	c := readChunk(s.rec, object)
	s.finished = s.finished || c.finish
	switch {
	case c.failed:
		return &Error{Cause: CauseServer, Text: errorText(text)}
	case c.output:
		return s.rec.addOutput(a)
	case c.delta:
		return s.rec.addOther(a)
	}
	return nil
}

// A chunk says what one JSON object of an answer holds.
type chunk struct{ delta, output, finish, failed bool }

// readChunk also stores the usage and timings that object states.
func readChunk(rec *Record, object gjson.Result) (c chunk) {
	eachMember(object, func(name string, v gjson.Result) {
		switch name {
		case "choices":
			v.ForEach(func(_, choice gjson.Result) bool { c.readChoice(choice); return true })
		case "error":
			c.failed = true
		case "object": // older vLLM and TensorRT-LLM
			c.failed = c.failed || v.Str == "error"
		case "usage":
			rec.Usage.read(v)
			rec.Timings.read(v)
		case "timings", "timing", "metrics":
			rec.Timings.read(v)
		default:
			rec.Timings.set(name, v)
		}
	})
	return c
}

func (c *chunk) readChoice(choice gjson.Result) {
	eachMember(choice, func(name string, v gjson.Result) {
		switch name {
		case "text":
			c.output = c.output || v.Str != ""
		case "finish_reason":
			c.finish = c.finish || v.Str != ""
		case "delta":
			eachMember(v, c.readDelta)
		}
	})
}

func (c *chunk) readDelta(name string, v gjson.Result) {
	c.delta = true
	switch name {
	case "content", "reasoning_content", "reasoning", "tool_calls", "refusal":
		c.output = c.output || hasContent(v)
	}
}

// eachMember visits the members of an object that are not null.
func eachMember(object gjson.Result, visit func(name string, v gjson.Result)) {
	if !object.IsObject() {
		return
	}
	object.ForEach(func(name, v gjson.Result) bool {
		if v.Type != gjson.Null {
			visit(name.Str, v)
		}
		return true
	})
}
