package workload

import (
	"strings"
	"sync"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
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

// shortfalls holds the prompts that were counted short, though a cache may have had the rest. Some servers
// leave cached tokens out of their count and state none, which only a prompt that no cache has can tell from a cut.
type shortfalls struct {
	mu      sync.Mutex
	n       int
	longest int  // of those, as planned
	whole   int  // the longest fresh prompt that was counted whole
	settled bool // they are taken for cuts
}

// isShort reports whether the server counted clearly less of a prompt than it has, and how much that is if it is known.
func (w *Serving) isShort(rec *clients.Record, counted *int) (short bool, want int) {
	if w.source.leastTokens != nil {
		want = w.source.leastTokens(rec, w.scale())
	}
	return isTruncated(counted, want), want
}

func hasFewerTokensThanWords(counted *int, words int) bool {
	return counted != nil && 4**counted < 3*words
}

func (w *Serving) mayBeCached(rec *clients.Record) bool {
	return w.source.sharesText && w.pathway.MakesTokens && (rec.Usage.Cached == nil || *rec.Usage.Cached == 0)
}

// CheckRead returns an error if the server read less of a prompt than it was sized to have. It may be
// called from any goroutine.
func (w *Serving) CheckRead(rec *clients.Record) error {
	counted := w.countedInInput(rec)
	short, want := w.isShort(rec, counted)
	if (short || hasFewerTokensThanWords(counted, rec.PlannedInput)) && w.mayBeCached(rec) {
		s := &w.shortfalls
		s.mu.Lock()
		defer s.mu.Unlock()
		s.n++
		s.longest = max(s.longest, rec.PlannedInput)
		return nil
	}
	if short {
		return w.remedy.truncated(*counted, want)
	}
	return nil
}

// CheckRoom settles the shortfalls that CheckRead let pass, by sending one fresh prompt as long as the longest. Call it between rounds.
func (w *Serving) CheckRoom(count func(prompt string) (tokens int, err error)) error {
	s, size := &w.shortfalls, w.scale()
	if s.longest <= s.whole || s.settled {
		return nil
	}
	words := s.longest
	if w.source.leastTokens != nil {
		words = size.words(s.longest - size.template())
	}
	counted, err := count(freshVaried(words))
	short, want := w.isShort(&clients.Record{Label: clients.Label{PlannedInput: s.longest}}, &counted)
	switch {
	case err != nil: // a server that refuses a long prompt does not cut it, and any other failure shows nothing
		s.settled = !doesNotFit(err)
	case short:
		return w.remedy.truncated(counted, want)
	default:
		s.settled = hasFewerTokensThanWords(&counted, words)
	}
	if !s.settled {
		s.whole = s.longest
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
	if hasFewerTokensThanWords(counted, words) && !w.mayBeCached(rec) {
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
		remarks.Warnf("a round has only %s, so fewer than the %d of serving.concurrency are under way: raise serving.num_requests", stats.Count(w.plan.sessions, "session"), slots)
	}
	if size := settings.ImageSize(s.ImageSize); s.Images > 0 {
		remarks.Routinef("each image is a JPEG of %dx%d pixels and %d kB, and follows the text; its tokens come on top of those asked for", size.X, size.Y, w.extras.picture.Size()/1000)
	} else if size != settings.ImageSize("") {
		remarks.Warnf("serving.image_size has no effect, since serving.images is 0")
	}
	if s.CancelFraction == 0 && s.CancelAfter != defaults.CancelAfter && s.CancelAfter != 0 {
		remarks.Warnf("serving.cancel_after_s has no effect, since serving.cancel_fraction is 0")
	}
	if src.endsEarly && w.step == 0 {
		remarks.Notef("the file ends before serving.duration_s does, and the round with it")
	}
	if least := w.pathway.MinTokens; least > 0 && (s.OutputTokens < least || src.setsAnswers) {
		remarks.Notef("the %s API takes no length limit under %d tokens, so a lower one is raised to that", s.Pathway, least)
	}
	c := w.counts
	if bound := s.MaxInputTokens; bound > 0 && c.most > bound+bound/10 && s.Images == 0 {
		remarks.Warnf("the server counted up to %d tokens in a prompt, though serving.max_input_tokens is %d, which is held by an estimate", c.most, bound)
	}
	if c.n > 0 && (w.prompts != nil || !src.plain) {
		remarks.Routinef("prompt tokens by the server's count: from %d to %d", c.least, c.most)
	}
	if short := &w.shortfalls; short.whole > 0 && short.whole == short.longest {
		remarks.Warnf("the server counted %d prompts short, and a fresh one as long in full: it leaves cached tokens out of its count, so input_tokens is too low", short.n)
	} else {
		c.cut = min(c.cut+short.n, c.n)
	}
	if c.cut > 0 {
		remarks.Warnf("the server counts far fewer tokens than words in %d of %d prompts, so it seems to cut them short: %v", c.cut, c.n, w.remedy)
	}
	return remarks
}
