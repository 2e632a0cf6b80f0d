package workload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"math/bits"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/dataset"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
)

const traceSetting = "serving.trace_file"

func init() {
	register(kind{setting: traceSetting, isSet: func(s config.Serving) bool { return s.TraceFile != "" }, open: openTrace, ends: true, timed: true, needsText: true})
}

// A trace replays times, lengths and prefixes, with text of its own making.
type trace struct {
	cfg      config.Serving
	format   *dataset.TraceFormat
	requests []traced // in the order of their times
	read     opening
}

type traced struct {
	at                    time.Duration
	input, output, cached int32
	session, turn         int32 // from 0
	blocks                []uint64
}

func openTrace(ctx context.Context, in setup) (source, error) {
	t := &trace{cfg: in.cfg, read: newOpening(ctx, in.cfg, traceSetting)}
	if err := t.readOpening(ctx); err != nil {
		return source{}, fmt.Errorf("%s: %w", traceSetting, err)
	}
	slices.SortStableFunc(t.requests, func(a, b traced) int { return cmp.Compare(a.at, b.at) })
	digest := t.keepUsed()
	t.numberSessions()
	t.findPrefixes()
	return source{
		outlines: t.outlines, learn: t.learn, leastTokens: plannedTokens, remarks: t.remarks, lengthSetting: "serving.max_input_tokens",
		describe: func(key map[string]string) { key["input"] = fmt.Sprintf("varied %s, trace %s", variedVersion, digest) },
		timed:    true, endsEarly: t.read.endsEarly(), setsAnswers: true,
	}, nil
}

func (t *trace) readOpening(ctx context.Context) error {
	sessions := map[string]int32{}
	for e, err := range dataset.Trace(settings.Path(t.cfg.TraceFile)) {
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		enough := t.add(e, sessions)
		if enough {
			return nil
		}
	}
	t.read.end()
	if len(t.requests) == 0 {
		return t.read.nothingToSend(t.cfg.TraceFile)
	}
	return nil
}

// add reports whether enough has been read. sessions holds, for each name, the place of its first request.
func (t *trace) add(e dataset.TraceEntry, sessions map[string]int32) (enough bool) {
	t.format = e.Format
	switch {
	case e.Output == 0 || e.Input == 0:
		t.read.pending.skipped.Add("failed requests, with 0 tokens", 1)
		return false
	case t.cfg.MaxInputTokens > 0 && e.Input > t.cfg.MaxInputTokens:
		t.read.pending.skipped.Add("entries over serving.max_input_tokens", 1)
		return false
	}
	session, known := sessions[cmp.Or(e.Parent, e.Session)]
	if !known {
		session = int32(len(t.requests))
	}
	if e.Session != "" {
		sessions[e.Session] = session
	}
	if size := e.Format.BlockTokens; e.Blocks != nil && (len(e.Blocks) < e.Input/size || len(e.Blocks) > e.Input/size+1) {
		t.read.pending.misfits++
	}
	t.requests = append(t.requests, traced{at: e.At, input: int32(e.Input), output: int32(e.Output), session: session, blocks: e.Blocks})
	return t.read.add(e.At, 1, 8*len(e.Blocks))
}

// keepUsed leaves out the requests past the bounds, and returns the digest of the rest.
func (t *trace) keepUsed() (digest string) {
	sum := sha256.New()
	var row []byte
	for i, r := range t.requests {
		at := r.at - t.read.earliest
		if t.read.isBeyond(r.at, i) {
			t.requests = t.requests[:i]
			break
		}
		row = binary.AppendVarint(row[:0], at.Round(time.Millisecond).Milliseconds())
		for _, n := range append([]uint64{uint64(r.input), uint64(r.output), uint64(len(r.blocks))}, r.blocks...) {
			row = binary.AppendUvarint(row, n)
		}
		sum.Write(row)
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

// numberSessions numbers the sessions in the order in which they begin, and their turns.
func (t *trace) numberSessions() {
	type progress struct{ number, turns int32 }
	byPlace, begun := make([]progress, t.read.entries), int32(0)
	for i := range t.requests {
		r := &t.requests[i]
		p := &byPlace[r.session]
		if p.turns == 0 {
			p.number = begun
			begun++
		}
		r.session, r.turn = p.number, p.turns
		p.turns++
	}
}

// findPrefixes sets how much of each request a cache without bounds would have.
func (t *trace) findPrefixes() {
	held := map[uint64]int32{} // tokens, by the hash of the ids up to a block
	size := int32(t.format.BlockTokens)
	for i := range t.requests {
		r := &t.requests[i]
		var prefix uint64
		for k, id := range r.blocks {
			start := int32(k) * size
			if start >= r.input {
				break
			}
			prefix = bits.RotateLeft64(prefix*0x9e3779b97f4a7c15, 32) + id + 1
			tokens := min(size, r.input-start)
			if r.cached == start {
				r.cached += min(held[prefix], tokens)
			}
			held[prefix] = max(held[prefix], tokens)
		}
	}
}

func (t *trace) outlines(tag uint64, s scale) iter.Seq[outline] {
	return func(yield func(outline) bool) {
		for i := range t.requests {
			r := &t.requests[i]
			open := func() script { return single(t.request(r, tag, s)) }
			if !yield(outline{at: t.read.scaled(r.at), session: int(r.session), before: int(r.turn), turns: 1, open: open}) {
				return
			}
		}
	}
}

// request makes each block's text from its id and the tag. What the ids do not cover is fresh.
func (t *trace) request(r *traced, tag uint64, s scale) clients.Request {
	size, written := t.format.BlockTokens, 0
	blocks := r.blocks[:min(len(r.blocks), (int(r.input)+size-1)/max(size, 1))]
	// The chat template takes the place of the first tokens, but every block keeps a word.
	words := max(s.words(int(r.input)-s.template()), len(blocks), 1)
	text := make([]byte, 0, 5*words)
	for k, id := range blocks {
		end := min(max(s.words((k+1)*size-s.template()), k+1), words)
		text = appendVaried(text, end-written, tag, id)
		written = end
	}
	text = appendVaried(text, words-written, rand.Uint64(), rand.Uint64())
	return clients.Request{
		Prompt: string(text[1:]), MaxTokens: int(r.output),
		Label: clients.Label{PlannedInput: int(r.input), PlannedCached: int(r.cached), PlannedOutput: int(r.output)},
	}
}

func (t *trace) learn(server Server) (scale, error) {
	tokens := 0
	for _, r := range t.requests {
		tokens += int(r.input)
	}
	return learnVaried(server, tokens/len(t.requests))
}

func (t *trace) remarks() remark.List {
	form := "a trace of the " + t.format.Name + " format"
	if t.format.Unit == time.Millisecond {
		form += ", with times in milliseconds"
	}
	remarks := t.read.remarks(form)
	if t.read.misfits > 0 {
		remarks.Warnf("%s has %d entries with more or fewer hash_ids than their length takes at %d tokens a block, so their prefixes are not as recorded",
			traceSetting, t.read.misfits, t.format.BlockTokens)
	}
	if t.cfg.OutputTokens != defaults.OutputTokens {
		remarks.Notef("serving.output_tokens is not used, since a trace has its own lengths")
	}
	return remarks
}
