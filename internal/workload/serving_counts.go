package workload

import (
	"strings"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/remark"
)

// promptCounts is what a server counted in the prompts of a run.
type promptCounts struct {
	n, least, most int
	cut            int // far fewer tokens than words
}

// countedTokens returns the server's count of a whole prompt, or nil.
func countedTokens(rec *clients.Record) *int {
	switch u := rec.Usage; {
	case !rec.OK() || u.Prompt == nil:
		return nil
	case u.Cached != nil && *u.Cached > *u.Prompt: // its count leaves them out
		return new(*u.Prompt + *u.Cached)
	}
	return rec.Usage.Prompt
}

// countedInInput is countedTokens for one input of a batch.
func (w *Serving) countedInInput(rec *clients.Record) *int {
	counted := countedTokens(rec)
	if counted == nil || w.batchSize() == 1 {
		return counted
	}
	return new(*counted / w.batchSize())
}

// CheckRead returns an error if the server read less of a prompt than it was sized to have. It may be
// called from any goroutine.
func (w *Serving) CheckRead(rec *clients.Record) error {
	if w.source.leastTokens == nil {
		return nil
	}
	counted, want := w.countedInInput(rec), w.source.leastTokens(rec, w.scale())
	if isTruncated(counted, want) {
		return w.remedy.truncated(*counted, want)
	}
	return nil
}

// Observe takes the record of a measured request, for Remarks.
func (w *Serving) Observe(rec *clients.Record) {
	counted, c := w.countedInInput(rec), &w.counts
	if counted == nil || !w.pathway.ReadsTokens {
		return
	}
	c.n++
	if c.n == 1 {
		c.least = *counted
	}
	c.least, c.most = min(c.least, *counted), max(c.most, *counted)
	words := rec.PlannedInput
	if w.source.plain && !w.cfg.Warmup { // with a warm-up, that has shown it
		words = w.cfg.Serving.InputTokens
		if w.prompts != nil {
			words = len(strings.Fields(w.sample(rec.ID)))
		}
	}
	if 4**counted < 3*words {
		c.cut++
	}
}

// Remarks says what was sent of the user's files, and how long the prompts were by the server's
// count. It warns of prompts that seem to have been cut.
func (w *Serving) Remarks() (remarks remark.List) {
	remarks.Add(w.fileRemarks, w.peak.remarks(w.cfg.Serving.TraceSpeed))
	s, src := w.cfg.Serving, w.source
	if src.remarks != nil {
		remarks.Add(src.remarks())
	}
	if src.leastTokens != nil && !src.plain && !w.scale().counted() && w.pathway.ReadsTokens {
		remarks.Notef("no count of tokens was learnt from the server, so a word stands for a token")
	}
	hasSessions := src.outlines != nil && !src.plain
	if w.Share.Count > 1 && hasSessions && w.cfg.Shard.StartAt.IsZero() {
		remarks.Warnf("without shard.start_at each shard has a tag of its own, so shards share no prefix")
	}
	if slots := w.Share.AllSlots; hasSessions && !src.timed && s.Rate == 0 && w.plan.sessions > 0 && w.plan.sessions < slots {
		remarks.Warnf("a round has only %d sessions, so fewer than the %d of serving.concurrency are under way: raise serving.num_requests", w.plan.sessions, slots)
	}
	if src.endsEarly && w.step == 0 {
		remarks.Notef("the file ends before serving.duration_s does, and the round with it")
	}
	if least := w.pathway.MinTokens; least > 0 && (s.OutputTokens < least || src.setsAnswers) {
		remarks.Notef("the %s API takes no length limit under %d tokens, so a lower one is raised to that", s.Pathway, least)
	}
	c := w.counts
	if bound := s.MaxInputTokens; bound > 0 && c.most > bound+bound/10 {
		remarks.Warnf("the server counted up to %d tokens in a prompt, though serving.max_input_tokens is %d, which is held by an estimate", c.most, bound)
	}
	if c.n > 0 && (w.prompts != nil || !src.plain) {
		remarks.Routinef("prompt tokens by the server's count: from %d to %d", c.least, c.most)
	}
	if c.cut > 0 {
		remarks.Warnf("the server counts far fewer tokens than words in %d of %d prompts, so it seems to cut them short: %v", c.cut, c.n, w.remedy)
	}
	return remarks
}
