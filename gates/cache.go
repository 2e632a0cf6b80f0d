package gates

import (
	"fmt"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
)

const (
	// coldAllowance is what a cold prompt may find in the cache whatever its length:
	// the start of the chat template.
	coldAllowance = 64

	// clearlyFaster is the most that warm TTFT may be of its priming request's, to show
	// a cache where the server states no count.
	clearlyFaster = 0.7

	reportFlags = "start vLLM with --enable-prompt-tokens-details, or SGLang with --enable-cache-report"
)

// cacheGates holds the evidence that a warm run was served by the cache, and a cold
// one was not.
func (run *latencyRun) cacheGates() (gates []report.Gate) {
	for side := range run.servers {
		stated := slices.ContainsFunc(run.shots, func(s shot) bool { return s.side == side && !s.priming && s.rec.Usage.Cached != nil })
		switch {
		case stated:
			for _, length := range run.lengths {
				gates = append(gates, run.countGate(length, side))
			}
		case run.Warm:
			gates = append(gates, run.speedGate(run.lengths[len(run.lengths)-1], side))
		}
	}
	return gates
}

func cacheGate(metric string, length, side int) report.Gate {
	g := report.Gate{Metric: fmt.Sprintf("%s/%d", metric, length), Result: report.Pass, Blames: "server", Stage: fmt.Sprintf("at %d tokens", length)}
	if side == 1 {
		g.Metric, g.Stage = "reference_"+g.Metric, g.Stage+", on the reference"
	}
	return g
}

// countGate judges the server's own count. Three quarters of the samples must be
// on the right side of the limit.
func (run *latencyRun) countGate(length, side int) report.Gate {
	var counts []float64
	wrong, limit := 0, 0
	for s := range run.sampled(length, side) {
		// A server that states a count elsewhere in the run leaves out a count of 0.
		cached, tokens := 0, length
		if n := s.rec.Usage.Cached; n != nil {
			cached = *n
		}
		if n := s.rec.Usage.Prompt; n != nil && *n > 0 {
			tokens = *n
		}
		counts = append(counts, float64(cached))
		if limit = max(tokens/10, coldAllowance); run.Warm {
			limit = (tokens + 1) / 2
		}
		if run.Warm && cached < limit || !run.Warm && cached > limit {
			wrong++
		}
	}
	g := cacheGate("cached_tokens", length, side)
	g.Unit, g.Value, g.Limit = "count", report.Figure(sample.Of(counts).Percentile(50)), new(float64(limit))
	switch {
	case wrong > 0 && run.Warm:
		g.Detail = fmt.Sprintf("the cache did not serve %d of %d warm requests: want at least %d cached tokens, and the median is %.0f; is the server's prefix cache on?", wrong, len(counts), limit, *g.Value)
	case wrong > 0:
		g.Detail = fmt.Sprintf("the cache served %d of %d cold requests: want at most %d cached tokens, and the median is %.0f; does a long system prompt come first?", wrong, len(counts), limit, *g.Value)
	}
	if 4*wrong > len(counts) {
		g.Result = report.Fail
	}
	return g
}

// speedGate stands in for a count: no count is not a count of 0.
func (run *latencyRun) speedGate(length, side int) report.Gate {
	var ratios []float64
	for i := 1; i < len(run.shots); i++ {
		if s, priming := &run.shots[i], &run.shots[i-1]; s.length == length && s.side == side && !s.priming && s.rec.OK() && priming.rec.OK() {
			ratios = append(ratios, float64(s.ttft())/float64(priming.ttft()))
		}
	}
	g := cacheGate("warm_over_priming", length, side)
	g.Unit, g.Value, g.Limit = "fraction", report.Figure(sample.Of(ratios).Percentile(50)), new(clearlyFaster)
	if g.Value == nil || *g.Value > clearlyFaster {
		g.Result = report.Inconclusive
		g.Detail = "the server states no cached token count, and warm requests are not clearly faster than their priming ones, " +
			"so nothing shows that the cache served them; to get the count, " + reportFlags
	}
	return g
}

// cacheVerdict returns the worst result among the cacheGates.
func (run *latencyRun) cacheVerdict() report.Verdict {
	worst := report.Pass
	for _, g := range run.cacheGates() {
		if g.Result != report.Pass && worst != report.Fail {
			worst = g.Result
		}
	}
	return worst
}
