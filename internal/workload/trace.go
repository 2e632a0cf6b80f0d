package workload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strconv"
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
	read     *opening

	blockTokens int
}

type traced struct {
	at, delay             time.Duration
	input, output, cached int32
	session, turn         int32 // from 0
	next                  int32 // the request that follows its answer, or 0
	follows               bool  // it is due its delay after the answer before it
	blocks                []uint64
}

func openTrace(ctx context.Context, in setup) (source, error) {
	if dataset.IsAgentTrace(settings.Path(in.cfg.TraceFile)) {
		return openAgents(ctx, in.cfg)
	}
	t := &trace{cfg: in.cfg, read: newOpening(ctx, in, traceSetting)}
	switch cfg, err := in.cfg, t.readOpening(ctx); {
	case err != nil:
		return source{}, fmt.Errorf("%s: %w", traceSetting, err)
	case settings.HasRecordedModels(cfg):
		return source{}, fmt.Errorf("serving.models is recorded, but %s is no agent trace, and tare reads no model from any other: give a mix by weight", traceSetting)
	case cfg.MaxThink != defaults.MaxThink && cfg.MaxThink != 0:
		return source{}, fmt.Errorf("serving.max_think_s has no effect, since %s is no agent trace", traceSetting)
	}
	if err := t.read.checkLoad(); err != nil {
		return source{}, err
	}
	slices.SortStableFunc(t.requests, func(a, b traced) int { return cmp.Compare(a.at, b.at) })
	digest := t.keepUsed()
	t.numberSessions()
	t.chooseBlockTokens(in.asBefore)
	t.findPrefixes()
	describe := func(key map[string]string) {
		key["input"] = fmt.Sprintf("varied %s, trace %s", variedVersion, digest)
		if t.blockTokens != t.format.BlockTokens && t.read.Members[dataset.AsBlocks] != nil {
			key["block_tokens"] = strconv.Itoa(t.blockTokens)
		}
	}
	return source{
		outlines: t.outlines, learn: t.learn, leastTokens: plannedTokens, remarks: t.remarks, lengthSetting: "serving.max_input_tokens", describe: describe,
		timed: t.read.timed, endsEarly: t.read.endsEarly(), setsAnswers: true, sharesText: t.read.Members[dataset.AsBlocks] != nil,
	}, nil
}

func (t *trace) readOpening(ctx context.Context) error {
	sessions := map[string]int32{}
	enough := false
	for e, err := range t.read.Trace(settings.Path(t.cfg.TraceFile)) {
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		if enough, err = t.add(e, sessions); err != nil {
			return e.Where.Wrap(err)
		} else if enough {
			break
		}
	}
	if !enough {
		t.read.end()
	}
	return t.read.check(t.cfg.TraceFile)
}

// add reports whether enough has been read. sessions holds, for each name, the place of its latest request.
func (t *trace) add(e dataset.TraceEntry, sessions map[string]int32) (enough bool, err error) {
	t.format = cmp.Or(e.Format, t.format)
	before, known := sessions[cmp.Or(e.Parent, e.Session)]
	switch {
	case e.Output == 0 || e.Input == 0:
		t.read.skip("failed requests, with 0 tokens", e.Timing)
		return false, nil
	case t.cfg.MaxInputTokens > 0 && e.Input > t.cfg.MaxInputTokens:
		t.read.skip("entries over serving.max_input_tokens", e.Timing)
		return false, nil
	}
	if err := t.read.admit(&e.Timing, known); err != nil {
		return false, err
	}
	r := traced{at: e.At, input: int32(e.Input), output: int32(e.Output), session: int32(len(t.requests)), blocks: e.Blocks}
	if known {
		r.session = t.requests[before].session
	}
	if known && !e.Timed {
		r.at, r.delay, r.follows = t.requests[before].at, e.Delay, true
	}
	if e.Session != "" {
		sessions[e.Session] = int32(len(t.requests))
	}
	t.requests = append(t.requests, r)
	const keptForATimedRun = 100_000 // of a trace with no times, which then begins again
	hasPlenty := !t.read.timed && t.read.span > 0 && t.read.requests == 0 && len(t.requests) == keptForATimedRun
	return t.read.add(r.at, e.Timed, 1, 8*len(e.Blocks)) || hasPlenty, nil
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
		if r.follows {
			row = binary.AppendVarint(binary.AppendVarint(row, int64(r.session)), r.delay.Milliseconds())
		}
		sum.Write(row)
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

// numberSessions numbers the sessions in the order in which they begin, and their turns, and links those that follow.
func (t *trace) numberSessions() {
	type progress struct{ number, turns, latest int32 }
	byPlace, begun := make([]progress, t.read.entries), int32(0)
	for i := range t.requests {
		r := &t.requests[i]
		p := &byPlace[r.session]
		if p.turns == 0 {
			p.number = begun
			begun++
		}
		if r.follows {
			t.requests[p.latest].next = int32(i)
		}
		r.session, r.turn = p.number, p.turns
		p.turns++
		p.latest = int32(i)
	}
}

// outlines joins each request that has no time of its own to the one that it follows.
func (t *trace) outlines(tag uint64, s scale) iter.Seq[outline] {
	return func(yield func(outline) bool) {
		for i := range t.requests {
			first, turns := &t.requests[i], 1
			if first.follows {
				continue
			}
			for r := first; r.next > 0; r = &t.requests[r.next] {
				turns++
			}
			open := func() script { return t.script(first, tag, s) }
			if !yield(outline{at: t.read.scaled(first.at), session: int(first.session), before: int(first.turn), turns: turns, open: open}) {
				return
			}
		}
	}
}

func (t *trace) script(r *traced, tag uint64, s scale) script {
	return func(prev *clients.Record) (clients.Request, time.Duration) {
		if prev != nil {
			r = &t.requests[r.next]
		}
		return t.request(r, tag, s), t.read.paused(r.delay)
	}
}

func (t *trace) request(r *traced, tag uint64, s scale) clients.Request {
	prompt := blockText(int(r.input), t.blockTokens, len(r.blocks), s, func(k int) (uint64, uint64) { return tag, r.blocks[k] })
	return clients.Request{
		Prompt: prompt, MaxTokens: int(r.output),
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
	form := "a trace"
	if t.format.Name != "" {
		form += " of the " + t.format.Name + " format"
	}
	if t.read.Members[dataset.AsBlocks] != nil {
		form += fmt.Sprintf(", with blocks of %d tokens", t.blockTokens)
	}
	remarks := t.read.remarks(form)
	remarks.Add(t.blockRemarks())
	if t.cfg.OutputTokens != defaults.OutputTokens {
		remarks.Notef("serving.output_tokens is not used, since a trace has its own lengths")
	}
	return remarks
}
