package metrics

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/stats"
)

// A Line is one line of requests.jsonl. The figures at its head all follow from
// the stamps of its Record. For a failed request they tell what came before the
// failure.
type Line struct {
	Outcome      string   `json:"outcome"`
	TTFC         *float64 `json:"ttfc_ms"`
	TTFT         *float64 `json:"ttft_ms"`
	E2E          *float64 `json:"e2e_ms"`
	Chunks       int      `json:"chunks"`
	OutputTokens int      `json:"output_tokens"`
	PromptTokens *int     `json:"prompt_tokens"`
	CachedTokens *int     `json:"cached_tokens"`

	Round   int    `json:"round,omitempty"`   // from 1
	Length  int    `json:"length,omitempty"`  // the prompt length that it is a sample of
	Side    string `json:"side,omitempty"`    // in a paired run: candidate or reference
	Priming bool   `json:"priming,omitempty"` // such a request has a line only if it failed

	clients.Record
	Mock *MockSide `json:"mock,omitempty"`
}

// MockSide holds the mock's stamps of a request, on the same clock.
type MockSide struct {
	Received int64   `json:"received_ns"`
	Start    int64   `json:"start_ns,omitempty"`
	Sent     []int64 `json:"sent_ns"`
	Inputs   []int64 `json:"inputs_ns,omitempty"`
	Repeats  int     `json:"repeats,omitempty"`
}

// NewLine returns the line of rec.
func NewLine(rec *clients.Record) Line {
	l := Line{
		Outcome: "failed", Record: *rec, Chunks: len(rec.Outputs), OutputTokens: rec.OutputTokens(),
		PromptTokens: rec.Usage.Prompt, CachedTokens: rec.Usage.Cached,
	}
	if rec.OK() {
		l.Outcome = "ok"
	} else if rec.Cancelled() {
		l.Outcome, l.Error = clients.CauseCancelled, ""
	}
	since := func(at clients.Stamp) *float64 { return new(stats.Millis(at.Sub(rec.Origin()))) }
	if first, _, found := chunkSpan(rec); found && rec.Origin() != 0 {
		l.TTFC = since(first)
		l.E2E = since(answerEnd(rec))
		if len(rec.Outputs) > 0 && !rec.Whole {
			l.TTFT = since(rec.Outputs[0])
		}
	}
	return l
}

// SequenceLines yields the lines of the measured requests of rounds. Only those of a
// paired run name their side.
func SequenceLines(rounds []Sequence, paired bool) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		for n, round := range rounds {
			for i := range round {
				t := &round[i]
				line := NewLine(&t.Record)
				line.Round = n + 1
				line.Length = t.Length
				if paired {
					line.Side = t.Side.String()
				}
				line.Priming = t.Priming
				if t.isCounted() && !yield(line) {
					return
				}
			}
		}
	}
}

// Write writes lines as JSON Lines.
func Write(w io.Writer, lines iter.Seq[Line]) error {
	out := bufio.NewWriterSize(w, 256<<10)
	enc := json.NewEncoder(out)
	for l := range lines {
		if err := enc.Encode(&l); err != nil {
			return err
		}
	}
	return out.Flush()
}

// Read hands each line of r to visit, and holds only one at a time.
func Read(r io.Reader, visit func(*Line) error) error {
	dec := json.NewDecoder(bufio.NewReaderSize(r, 256<<10))
	for n := 1; ; n++ {
		var l Line
		err := dec.Decode(&l)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(&l)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
	}
}
