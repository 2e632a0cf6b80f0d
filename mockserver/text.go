package mockserver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	token      = "tok "
	mostTokens = 1 << 20
)

// A question is a request for text, in any API.
type question struct {
	model, prompt string
	limit         *int
	stream        bool
	skipsCache    bool
	batch         int // inputs that prompt joins, each with a context of its own; 0 is 1
}

// A tally holds the counts of an answer.
type tally struct {
	prompt, output int

	// What only the engine states.
	ofEngine bool
	cached   int
	timings  string // a JSON object, once the answer has ended
}

func (t tally) text() string { return strings.Repeat(token, t.output) }

// A wording is one API's way to answer a question.
type wording interface {
	tokens(t tally) reel // the events up to the last token
	tail(t tally) []byte // those that follow it
	whole(t tally) []byte
}

// answerText serves a text request from the engine, or else on the Text schedule.
func (x *exchange) answerText(q question, w wording) error {
	tokens := *cmp.Or(q.limit, new(max(x.cfg.Text.Chunks, 1)))
	if err := require(
		need{q.model != "", "a model"},
		need{q.prompt != "", "a prompt that is not empty"},
		need{tokens >= 1 && tokens <= mostTokens, fmt.Sprintf("a length limit from 1 to %d", mostTokens)},
	); err != nil {
		return err
	}
	if x.engine != nil {
		return x.engine.answer(x, q, w, tokens)
	}
	x.accept()
	s := Schedule{First: x.cfg.Text.First, Gap: x.cfg.Text.Gap, Chunks: tokens}
	t := tally{prompt: countWords(q.prompt), output: tokens}
	if !q.stream {
		return x.whole(s.First, x.received, w.whole(t))
	}
	r, tail := w.tokens(t), w.tail(t)
	r.last, r.only = slices.Concat(r.last, tail), slices.Concat(r.only, tail)
	return x.stream("text/event-stream", s, x.received, r)
}

func countWords(text string) (n int) {
	for range strings.FieldsSeq(text) {
		n++
	}
	return n
}

// typedEvent returns a named event, whose data repeats the name as its type.
func typedEvent(name, members string) string {
	if members != "" {
		members = "," + members
	}
	return "event: " + name + "\ndata: {\"type\":\"" + name + `"` + members + "}\n\n"
}

// opened returns the reel of tokens that are alike, with the opening events in the same write as the first.
func opened(opening, delta string) reel {
	first := []byte(opening + delta)
	return reel{first: first, middle: []byte(delta), last: []byte(delta), only: first}
}
