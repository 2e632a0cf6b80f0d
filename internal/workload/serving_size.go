package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/ground/remark"
)

// WarmUp sends a few unmeasured requests, which size a built-in prompt and show whether the
// server reads the user's own whole. A size that a baseline holds is kept, so that the work
// stays the same.
func (w *Serving) WarmUp(server Server, stored map[string]baseline.Prompt) error {
	size, known := stored[inputSeries]
	w.remedy = cmp.Or(w.remedy, remedy{w.LengthSetting(), server.LargerContext, known}) // the first server's
	if !w.cfg.Warmup {
		return nil
	}
	isText := w.pathway.Kind == clients.Text
	if isText && w.builtIn {
		if !known {
			return w.remedy.explain(w.size(server))
		}
		w.resize(size)
	}
	if _, err := server.Count(Fresh(w.texts[0])); err != nil || !isText || w.builtIn {
		return err
	}
	longest := slices.MaxFunc(w.texts, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	tokens, _ := server.Count(Fresh(longest)) // a refusal gives 0, and will count among the failures
	return w.remedy.explain(server.checkRoom(longest, tokens))
}

func (w *Serving) size(server Server) error {
	size, err := (&Sizer{Count: server.countFiller}).Near(w.cfg.Serving.InputTokens)
	if err != nil {
		size = baseline.Prompt{Words: w.cfg.Serving.InputTokens}
	}
	w.resize(size)
	return err
}

func (w *Serving) resize(size baseline.Prompt) {
	w.texts = []string{Filler(size.Words)}
	w.Sizes = map[string]baseline.Prompt{inputSeries: size}
}

// Batch returns n unmeasured requests, with answers long enough to be made side by side.
func (w *Serving) Batch(n int) []clients.Request {
	const maxTokens = 32
	requests := make([]clients.Request, n)
	for i := range requests {
		requests[i] = clients.Request{Prompt: Fresh(w.texts[i%len(w.texts)]), MaxTokens: min(w.cfg.Serving.OutputTokens, maxTokens)}
	}
	return requests
}

// Shortest returns an unmeasured request with the shortest prompt.
func (w *Serving) Shortest() clients.Request {
	return clients.Request{Prompt: Fresh(Filler(minWords)), MaxTokens: ShortAnswer}
}

// Usual returns an unmeasured request with one of the run's prompts, and whether they are text.
func (w *Serving) Usual() (req clients.Request, isText bool) {
	return clients.Request{Prompt: Fresh(w.texts[0]), MaxTokens: ShortAnswer}, w.pathway.Kind == clients.Text
}

// CheckRead returns an error if the server read less of a prompt than it has.
func (w *Serving) CheckRead(records []clients.Record) error {
	size := w.Sizes[inputSeries]
	for i := range records {
		if counted := records[i].Usage.Prompt; records[i].OK() && isTruncated(counted, size) {
			return w.remedy.truncated(*counted, size.Tokens)
		}
	}
	return nil
}

// Remarks says how long the user's own prompts were by the server's count. With no warm-up
// to prove it, it warns of prompts that seem to have been cut.
func (w *Serving) Remarks(rounds [][]clients.Record) (remarks remark.List) {
	counts := map[int]int{} // by the index of the text
	for _, records := range rounds {
		for i := range records {
			if rec := &records[i]; rec.OK() && rec.Usage.Prompt != nil && w.pathway.Kind == clients.Text {
				counts[rec.ID%len(w.texts)] = *rec.Usage.Prompt
			}
		}
	}
	if len(counts) == 0 {
		return remarks
	}
	if !w.builtIn {
		tokens := slices.Collect(maps.Values(counts))
		remarks.Notef("prompt tokens by the server's count: from %d to %d", slices.Min(tokens), slices.Max(tokens))
	}
	cut := 0
	for i, tokens := range counts {
		if !w.cfg.Warmup && 4*tokens < 3*len(strings.Fields(w.texts[i])) {
			cut++
		}
	}
	if cut > 0 {
		remarks.Warnf("the server counts far fewer tokens than words in %d of %d prompts, so it seems to cut them short: %v", cut, len(counts), w.remedy)
	}
	return remarks
}
