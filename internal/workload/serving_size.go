package workload

import (
	"cmp"
	"slices"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
)

// WarmUp sends a few unmeasured requests, which size the built-in text and show whether the
// server reads the user's own whole. Sizes that a baseline holds are kept, so that the work
// stays the same. It then plans the rounds, even if a request failed.
func (w *Serving) WarmUp(server Server, stored map[string]baseline.Prompt) error {
	_, known := stored[inputSeries]
	w.remedy = cmp.Or(w.remedy, remedy{w.LengthSetting(), server.LargerContext, known}) // the first server's
	var err error
	if w.cfg.Warmup {
		err = w.warmUp(server, stored)
	}
	return cmp.Or(w.makePlan(), err)
}

func (w *Serving) warmUp(server Server, stored map[string]baseline.Prompt) error {
	size, known := stored[inputSeries]
	isText := w.pathway.ReadsTokens
	if isText && w.source != nil {
		if err := w.learn(server, stored); err != nil {
			return w.remedy.explain(err)
		}
	} else if isText && w.builtIn && w.own == nil {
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

func (w *Serving) learn(server Server, stored map[string]baseline.Prompt) (err error) {
	s := scaleIn(stored)
	if s == (scale{}) && !w.plan.made { // a plan rests on the scale that it was made with
		s, err = w.source.learn(server)
	}
	if err != nil || s == (scale{}) {
		return err
	}
	w.Sizes = s.sizes()
	if w.builtIn {
		w.texts = []string{varied(s.usual.Words, 0, 0)}
	}
	return nil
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
		requests[i] = w.batched(clients.Request{Prompt: Fresh(w.texts[i%len(w.texts)]), MaxTokens: min(w.cfg.Serving.OutputTokens, maxTokens)})
	}
	return requests
}

// Shortest returns an unmeasured request with the shortest prompt.
func (w *Serving) Shortest() clients.Request {
	return clients.Request{Prompt: Fresh(Filler(minWords)), MaxTokens: ShortAnswer}
}

// Usual returns an unmeasured request with one of the run's prompts, and whether they are text.
func (w *Serving) Usual() (req clients.Request, isText bool) {
	return clients.Request{Prompt: Fresh(w.texts[0]), MaxTokens: ShortAnswer}, w.pathway.MakesTokens
}
