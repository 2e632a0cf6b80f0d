package clients

import (
	"errors"
	"io"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/escape"
)

// usageWait bounds the wait for usage and [DONE] after a finish reason and the
// last output.
const usageWait = 5 * time.Second

// sampling holds the members that text requests share.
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
	s := sampling{Model: c.modelOf(req), Stream: c.streams(), MaxTokens: req.MaxTokens}
	if s.Stream {
		s.StreamOptions = &streamOptions{true}
	}
	if c.cfg.Pinned {
		s.TopK, s.IgnoreEOS = 1, c.pathway.TakesIgnoreEOS
	}
	return s
}

// A grammar reads the events of one answer of an API.
type grammar interface {
	read(rec *Record, object gjson.Result, a arrival) (last bool, err error)
	lastEvent() string // its name
}

const doneMark = "[DONE]"

// A textStream reads the events of a text answer into a Record.
// It has no socket and no clock: each push brings its own stamp.
type textStream struct {
	rec     *Record
	done    bool    // the last event came, and nothing follows it
	pattern pattern // of the last push, if that was one event with one piece of text

	grammar grammar
	pieces  pieces
	scanner eventScanner
	opening []byte // the first bytes, until an event shows that this is a stream

	sawEvent bool
}

func readEvents(rec *Record, resp response, g grammar) error {
	rec.Timings.readHeader(resp.header)
	r := &eventReader{textStream: textStream{rec: rec, grammar: g}}
	return resp.stream(r, &r.sink)
}

// An eventReader is a textStream on a connection, which it gives a deadline once the answer is complete.
type eventReader struct {
	sink bodySink
	textStream
	waiting bool
}

func (r *eventReader) take(p []byte, a arrival) (done bool, err error) {
	outputs := len(r.rec.Outputs)
	if err := r.push(p, a); err != nil || r.done {
		return true, err
	}
	// One choice may go on long after another has finished.
	if r.finished() && (!r.waiting || len(r.rec.Outputs) > outputs) {
		r.waiting = true
		_ = r.sink.conn.SetReadDeadline(time.Now().Add(usageWait)) // fails only on a closed connection
	}
	return false, nil
}

func (r *eventReader) end(readErr error) error {
	if r.waiting {
		_ = r.sink.conn.SetReadDeadline(time.Time{}) // as above
	}
	return r.outcome(readErr)
}

func (s *textStream) push(p []byte, a arrival) error {
	rec := s.rec
	if text, ok := s.pattern.match(p); ok {
		return rec.addDelta(s.pattern.name, text, a)
	}
	s.pattern.forget()
	wasBetween := s.scanner.isBetweenEvents()
	outputs, others, rare := len(rec.Outputs), len(rec.Others), len(rec.RareOutputs)
	events, err := s.parse(p, a)
	if err != nil {
		return err
	}
	oneEvent := wasBetween && events == 1 && s.scanner.isBetweenEvents()
	onlyOutput := len(rec.Outputs) == outputs+1 && len(rec.Others) == others && len(rec.RareOutputs) == rare && rec.Choices == nil
	if !oneEvent || !onlyOutput {
		s.pattern.forget()
	}
	if !s.sawEvent {
		s.opening = append(s.opening, p[:min(len(p), maxErrorBody-len(s.opening))]...)
	}
	return nil
}

// parse reads the events that p completes, and offers the first to the pattern while it is at hand.
func (s *textStream) parse(p []byte, a arrival) (events int, err error) {
	s.pieces = pieces{}
	s.rec.pieces = &s.pieces
	defer func() { s.rec.pieces = nil }()
	for rest := p; len(rest) > 0 && !s.done; {
		var e event
		e, rest, err = s.scanner.next(rest)
		if err != nil || e.data == nil {
			return events, err
		}
		s.sawEvent = true
		events++
		if err := s.takeEvent(e, a); err != nil {
			return events, err
		}
		if events == 1 && s.pieces.count == 1 && !s.finished() {
			s.pattern.learn(p, e.data, s.pieces.last)
		}
	}
	return events, nil
}

// outcome returns that of a stream whose reading stopped with readErr.
func (s *textStream) outcome(readErr error) error {
	s.rec.settleUnknown()
	switch {
	case s.done || s.finished():
		return nil
	case !errors.Is(readErr, io.EOF):
		return readErr
	case !s.sawEvent:
		return &Error{Cause: CauseIncomplete, Text: "the answer is not a stream of events: " + escape.ServerWords(string(s.opening))}
	}
	return &Error{Cause: CauseIncomplete, Text: "the stream ended with no finish reason and no " + s.grammar.lastEvent()}
}

func (s *textStream) takeEvent(e event, a arrival) (err error) {
	text := view(e.data)
	if e.isError {
		return &Error{Cause: CauseServer, Text: escape.ServerWords(text)}
	}
	if text == doneMark { // a gateway may add it to any API's stream, even one that broke off
		s.done = true
		if s.grammar.lastEvent() != doneMark && !s.finished() {
			return &Error{Cause: CauseIncomplete, Text: "the stream ended with [DONE], but with no " + s.grammar.lastEvent()}
		}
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
	s.done, err = s.grammar.read(s.rec, object, a)
	return err
}

// finished reports whether a finish reason came, which makes the answer complete.
func (s *textStream) finished() bool { return s.rec.FinishReason != "" }

// errorIn returns the failure that an event of an API with typed events states, if it is one. A gateway words its own as chat does.
func errorIn(event gjson.Result) error {
	if event.Get("type").Str == "error" || event.Get("error").Type != gjson.Null {
		return &Error{Cause: CauseServer, Text: escape.ServerWords(event.Raw)}
	}
	return nil
}
