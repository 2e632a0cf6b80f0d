package regress

import (
	"fmt"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/metrics"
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

// judgeCache weighs the evidence that a warm run was served by the cache, and a cold
// one was not.
func (j TTFT) judgeCache(rounds []metrics.Sequence) Decision {
	d := Decision{Verdict: report.Pass}
	sides := []metrics.Side{metrics.Candidate}
	if j.Paired {
		sides = append(sides, metrics.Reference)
	}
	for _, side := range sides {
		switch {
		case statesCachedTokens(rounds, side):
			for _, length := range j.Lengths {
				d.Gates = append(d.Gates, j.countGate(rounds, length, side))
			}
		case j.Warm:
			g := speedGate(rounds, j.Lengths[len(j.Lengths)-1], side)
			d.Gates = append(d.Gates, g)
			if g.Result == report.Pass {
				d.Notef("the server states no cached token count, so the evidence of a cache is speed alone; to get the count, %s", reportFlags)
			}
		}
	}
	for _, g := range d.Gates {
		switch {
		case g.Result != report.Pass:
			d.Reasons = append(d.Reasons, g.Stage+": "+g.Detail)
			if d.Verdict != report.Fail {
				d.Verdict = g.Result
			}
		case g.Detail != "":
			d.Warnf("%s: %s", g.Stage, g.Detail)
		}
	}
	return d
}

func statesCachedTokens(rounds []metrics.Sequence, side metrics.Side) bool {
	for _, round := range rounds {
		for i := range round {
			if t := &round[i]; t.Side == side && !t.Priming && t.Usage.Cached != nil {
				return true
			}
		}
	}
	return false
}

func cacheGate(metric string, length int, side metrics.Side) report.Gate {
	g := report.Gate{Metric: report.AtLength(metric, length), Result: report.Pass, Blames: "server", Stage: fmt.Sprintf("at %d tokens", length)}
	if side == metrics.Reference {
		g.Metric = "reference_" + g.Metric
		g.Stage += ", on the reference"
	}
	return g
}

// countGate judges the server's own count. Three quarters of the samples must be
// on the right side of the limit.
func (j TTFT) countGate(rounds []metrics.Sequence, length int, side metrics.Side) report.Gate {
	var counts []float64
	wrong, limit := 0, 0
	for t := range metrics.Measured(length, side, rounds...) {
		// A server that states a count elsewhere in the run leaves out a count of 0.
		cached, tokens := 0, length
		if n := t.Usage.Cached; n != nil {
			cached = *n
		}
		if n := t.Usage.Prompt; n != nil && *n > 0 {
			tokens = *n
		}
		counts = append(counts, float64(cached))
		limit = max(tokens/10, coldAllowance)
		if j.Warm {
			limit = (tokens + 1) / 2
		}
		if j.Warm && cached < limit || !j.Warm && cached > limit {
			wrong++
		}
	}
	g := cacheGate("cached_tokens", length, side)
	g.Unit = "count"
	g.Value = report.Figure(sample.Of(counts).Percentile(50))
	g.Limit = new(float64(limit))
	switch {
	case wrong > 0 && j.Warm:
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
func speedGate(rounds []metrics.Sequence, length int, side metrics.Side) report.Gate {
	var ratios []float64
	for _, round := range rounds {
		for i := 1; i < len(round); i++ {
			warm, priming := &round[i], &round[i-1]
			if warm.Length == length && warm.Side == side && !warm.Priming && warm.OK() && priming.OK() {
				ratios = append(ratios, float64(metrics.TTFT(&warm.Record))/float64(metrics.TTFT(&priming.Record)))
			}
		}
	}
	g := cacheGate("warm_over_priming", length, side)
	g.Unit = "fraction"
	g.Value = report.Figure(sample.Of(ratios).Percentile(50))
	g.Limit = new(clearlyFaster)
	if g.Value == nil || *g.Value > clearlyFaster {
		g.Result = report.Inconclusive
		g.Detail = "the server states no cached token count, and warm requests are not clearly faster than their priming ones, " +
			"so nothing shows that the cache served them; to get the count, " + reportFlags
	}
	return g
}
