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
		err = w.remedy.explain(w.warmUp(server, scaleIn(stored)))
	}
	return cmp.Or(w.makePlan(), err)
}

func (w *Serving) warmUp(server Server, s scale) (err error) {
	learns := w.pathway.ReadsTokens && w.source.learn != nil
	learnsNow := learns && s == (scale{}) && !w.plan.made // a plan rests on the scale that it was made with
	if learnsNow {
		s, err = w.source.learn(server)
	}
	if learns && s != (scale{}) {
		w.Sizes = s.sizes()
	}
	if err != nil || learnsNow && w.source.plain { // its sizing ended with the very prompt of the run
		return err
	}
	if _, err := server.Count(Fresh(w.sample(0))); err != nil || !w.pathway.ReadsTokens || w.prompts == nil {
		return err
	}
	longest := slices.MaxFunc(w.prompts, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	tokens, _ := server.Count(Fresh(longest)) // a refusal gives 0, and will count among the failures
	return server.checkRoom(longest, tokens)
}

func (w *Serving) scale() scale { return scaleIn(w.Sizes) }

// sample returns the text of unmeasured request i.
func (w *Serving) sample(i int) string {
	switch {
	case w.prompts != nil:
		return w.prompts[i%len(w.prompts)]
	case w.source.sample != nil:
		return w.source.sample(w.scale())
	}
	return variedSample(w.scale())
}

// Batch returns n unmeasured requests, with answers long enough to be made side by side.
func (w *Serving) Batch(n int) []clients.Request {
	const maxTokens = 32
	requests := make([]clients.Request, n)
	for i := range requests {
		req := clients.Request{Prompt: Fresh(w.sample(i)), MaxTokens: min(w.cfg.Serving.OutputTokens, maxTokens), Model: w.extras.modelOf(i + 1)}
		requests[i] = w.WithImages(w.batched(req))
	}
	return requests
}

// Shortest returns an unmeasured request with the shortest prompt.
func (w *Serving) Shortest() clients.Request {
	return clients.Request{Prompt: Fresh(Filler(minWords)), MaxTokens: ShortAnswer}
}

// Usual returns an unmeasured request with one of the run's prompts, and whether it stands for them: they are text, and no recorded bodies.
func (w *Serving) Usual() (req clients.Request, isLike bool) {
	return w.WithImages(clients.Request{Prompt: Fresh(w.sample(0)), MaxTokens: ShortAnswer}), w.pathway.MakesTokens && w.pathway.Streams && !w.source.ownBodies
}
