package clients

import (
	"errors"
	"io"
	"sync"
	"time"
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
		if s.finished() && (!waiting || len(rec.Outputs) > outputs) {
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
	case s.done || s.finished():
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
		object, ok = parseObject(withoutNonFinite.Replace(text))
	}
	if !ok {
		s.rec.SkippedEvents++
		return nil
	}
	return readChunk(s.rec, object, a)
}

// finished reports whether a finish reason came, which makes the answer complete.
func (s *textStream) finished() bool { return s.rec.FinishReason != "" }
