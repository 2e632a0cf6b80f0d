package workload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"slices"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/dataset"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

// An agent is the main one of a session, or a sub-agent.
type agent struct {
	number int // in its session, from 1
	steps  []agentStep
}

// An agentStep is one request, and the sub-agents that start when it has been answered.
type agentStep struct {
	turn          int // among all requests of its session, in the order of the file
	input, output int
	pause         time.Duration // before it
	afterSubs     time.Duration // the part of that which follows the end of any sub-agents
	model         string        // if it is to be asked for
	lastBlock     int32
	subs          []*agent
}

type agentSession struct {
	*agent
	turns, blockTokens int
}

// A block is a stretch of a prompt. Each has one before it, so the blocks of all prompts are a tree, whose root is number 0.
// That keeps a trace small: most of a prompt is that of the request before.
type block struct {
	parent  int32
	opening bool // it is of the tools and the system prompt, which sessions share
}

// An agentsFile is an agent trace, without any text.
type agentsFile struct {
	cfg      config.Serving
	sessions []agentSession
	blocks   []block
	digest   string

	requests, subAgents, input, output int
	unstreamed, misfits, cutPauses     int
	longestPause                       time.Duration
	skipped, models                    dataset.Counts
	otherFiles                         []string
	whole                              bool // its end was reached
}

// An edge leads from a block to the next, by a hash id.
type edge struct {
	from int32
	id   uint64
}

// An agentsReader holds what is needed only while a trace is read.
type agentsReader struct {
	*agentsFile
	sum      hash.Hash
	global   map[edge]int32
	openings map[string][]int32 // by the role of an agent, and the size of a block

	// Of one session.
	edges         map[edge]int32
	opened        map[string]bool
	turns, agents int
	blockTokens   int
}

func readAgents(ctx context.Context, cfg config.Serving) (*agentsFile, error) {
	if cfg.Columns != (config.Columns{}) || cfg.TimeUnit != "" {
		return nil, errors.New("an agent trace has names and units of its own: unset serving.columns and serving.time_unit")
	}
	files, others, err := dataset.AgentFiles(settings.Path(cfg.TraceFile))
	if err != nil {
		return nil, err
	}
	f := &agentsFile{cfg: cfg, blocks: make([]block, 1), otherFiles: others}
	r := &agentsReader{agentsFile: f, sum: sha256.New(), global: map[edge]int32{}, openings: map[string][]int32{}}
	if f.whole, err = r.read(ctx, files); err != nil {
		return nil, err
	}
	if f.sessions == nil {
		return nil, fmt.Errorf("%s has no request to send, only %s", cfg.TraceFile, cmp.Or(f.skipped.String(), "empty lists"))
	}
	f.digest = fmt.Sprintf("%.8x", r.sum.Sum(nil))
	return f, nil
}

// read stops once it has the requests that a round may send.
func (r *agentsReader) read(ctx context.Context, files []string) (whole bool, err error) {
	reading := progress.Begin(ctx, "reading "+traceSetting, len(files))
	for _, file := range files {
		for session, err := range dataset.AgentSessions(file) {
			if err := cmp.Or(err, context.Cause(ctx)); err != nil {
				return false, err
			}
			if bound := Bound(r.cfg); bound > 0 && r.requests >= bound {
				return false, nil
			}
			r.addSession(session)
		}
		reading.Done(progress.Request{})
	}
	return true, nil
}

func (r *agentsReader) addSession(e *dataset.AgentEntry) {
	const usualBlockTokens = 64
	r.edges, r.opened = map[edge]int32{}, map[string]bool{}
	r.turns, r.agents = 0, 0
	r.blockTokens = cmp.Or(r.cfg.BlockTokens, int(e.BlockTokens), usualBlockTokens)
	if e.IsGlobal() {
		r.edges = r.global
	}
	if main := r.agentOf(e, ""); main != nil {
		r.sessions = append(r.sessions, agentSession{main, r.turns, r.blockTokens})
	} else {
		r.skipped.Add("sessions with no request to send", 1)
	}
}

// agentOf returns nil for one with no request to send.
func (r *agentsReader) agentOf(e *dataset.AgentEntry, role string) *agent {
	r.agents++
	a := &agent{number: r.agents}
	var prev *dataset.AgentEntry
	subsEnd := 0.0 // of those since prev
	for i := range e.Entries {
		entry := &e.Entries[i]
		if entry.IsSubAgent() {
			r.addSubAgent(a, entry)
			subsEnd = max(subsEnd, entry.End())
			continue
		}
		if step, sent := r.stepOf(entry, prev, e, role); sent {
			if step.afterSubs = step.pause; subsEnd > 0 && entry.At > 0 {
				step.afterSubs = min(step.pause, r.paced(entry.Since(subsEnd)))
			}
			a.steps = append(a.steps, step)
			fmt.Fprintln(r.sum, a.number, step.turn, step.input, step.output, step.pause, step.afterSubs, step.model, step.lastBlock, r.blockTokens)
		}
		prev, subsEnd = entry, 0
	}
	if a.steps == nil {
		return nil
	}
	return a
}

// addSubAgent makes one that has no request before it the start of its parent.
func (r *agentsReader) addSubAgent(parent *agent, e *dataset.AgentEntry) {
	sub := r.agentOf(e, "sub-agent "+e.Role)
	switch {
	case sub == nil:
		r.skipped.Add("sub-agents with no request to send", 1)
	case parent.steps == nil:
		parent.steps = sub.steps
		r.skipped.Add("the start, side by side, of sub-agents that follow no request", 1)
	default:
		last := &parent.steps[len(parent.steps)-1]
		last.subs = append(last.subs, sub)
		r.subAgents++
	}
}

func (r *agentsReader) stepOf(e, prev, of *dataset.AgentEntry, role string) (step agentStep, sent bool) {
	step = agentStep{input: int(*e.Input), output: int(*e.Output), pause: e.Pause(prev)}
	switch bound := r.cfg.MaxInputTokens; {
	case step.input == 0 || step.output == 0:
		r.skipped.Add("failed requests, with 0 tokens", 1)
		return step, false
	case bound > 0 && step.input > bound:
		r.skipped.Add("requests over serving.max_input_tokens", 1)
		return step, false
	}
	r.turns++
	step.turn = r.turns
	if r.turns == 1 { // the load says when a session begins
		step.pause = 0
	}
	if step.pause > r.cfg.MaxThink {
		r.cutPauses++
		r.longestPause = max(r.longestPause, step.pause)
	}
	step.pause = r.paced(step.pause)
	if e.Model != "" {
		r.models.Add(e.Model, 1)
	}
	if settings.HasRecordedModels(r.cfg) {
		step.model = e.Model
	}
	whole := step.input / r.blockTokens
	if len(e.Blocks) < whole || len(e.Blocks) > whole+1 {
		r.misfits++
	}
	if e.Type == "n" {
		r.unstreamed++
	}
	r.requests++
	r.input += step.input
	r.output += step.output

	ids, opening := e.Blocks[:min(len(e.Blocks), whole)], int(of.ToolTokens+of.SystemTokens)/r.blockTokens
	if opening <= len(ids) && !r.opened[role] {
		r.opened[role] = true
		r.shareOpening(fmt.Sprint(role, " ", r.blockTokens), ids[:opening])
	}
	step.lastBlock = r.walk(ids)
	return step, true
}

// paced returns a recorded pause as it is replayed.
func (r *agentsReader) paced(pause time.Duration) time.Duration {
	return time.Duration(float64(min(pause, r.cfg.MaxThink)) / r.cfg.TraceSpeed)
}

// shareOpening gives the first ids of an agent the blocks that all agents of its kind begin with. An id
// that the file has already tied to other text keeps that.
func (r *agentsReader) shareOpening(kind string, ids []uint64) {
	var from int32
	for k, id := range ids {
		if k == len(r.openings[kind]) {
			r.openings[kind] = append(r.openings[kind], r.addBlock(block{from, true}))
		}
		shared := r.openings[kind][k]
		if known, has := r.edges[edge{from, id}]; has && known != shared {
			return
		}
		r.edges[edge{from, id}] = shared
		from = shared
	}
}

// walk returns the last block of a prompt, and adds those that are new.
func (r *agentsReader) walk(ids []uint64) (at int32) {
	for _, id := range ids {
		next, has := r.edges[edge{at, id}]
		if !has {
			next = r.addBlock(block{parent: at})
			r.edges[edge{at, id}] = next
		}
		at = next
	}
	return at
}

func (f *agentsFile) addBlock(b block) int32 {
	f.blocks = append(f.blocks, b)
	return int32(len(f.blocks) - 1)
}

// blocksUpTo returns those of the prompt that ends in last.
func (f *agentsFile) blocksUpTo(last int32) (path []int32) {
	for at := last; at != 0; at = f.blocks[at].parent {
		path = append(path, at)
	}
	slices.Reverse(path)
	return path
}

func (f *agentsFile) remarks() (remarks remark.List) {
	extent := "it has"
	if !f.whole {
		extent = "only its start was read, which has"
	}
	remarks.Notef("%s is read as an agent trace: %s %s with %s and %s, of %d tokens in and %d out", traceSetting, extent,
		stats.Count(len(f.sessions), "session"), stats.Count(f.subAgents, "sub-agent"), stats.Count(f.requests, "request"), f.input, f.output)
	if f.cutPauses > 0 {
		remarks.Notef("serving.max_think_s cuts %s of the trace to %v; the longest was %v", stats.Count(f.cutPauses, "pause"), f.cfg.MaxThink, f.longestPause.Round(time.Second))
	}
	if f.unstreamed > 0 && f.cfg.Streams() {
		remarks.Notef("%d requests were not streamed when they were recorded, and are streamed now, so that they have a TTFT", f.unstreamed)
	}
	if len(f.models) > 1 && f.cfg.Models == "" {
		remarks.Notef("%s names several models, %s, and all requests go to one: set serving.models to recorded to send each to its own", traceSetting, f.models.Quoted())
	}
	if n := len(f.otherFiles); n > 0 {
		remarks.Notef("the folder of %s also holds %d files or folders that are not read, such as %.80q", traceSetting, n, f.otherFiles[0])
	}
	if f.skipped != nil {
		remarks.Warnf("%s has these, which are skipped: %v", traceSetting, f.skipped)
	}
	if f.misfits > 0 {
		remarks.Warnf("%s has %d requests with more or fewer hash_ids than their length takes, so their prefixes are not as recorded; serving.block_tokens sets the size of a block", traceSetting, f.misfits)
	}
	if f.cfg.InputTokens != defaults.InputTokens || f.cfg.OutputTokens != defaults.OutputTokens {
		remarks.Notef("serving.input_tokens and serving.output_tokens are not used, since a trace has its own lengths")
	}
	return remarks
}
