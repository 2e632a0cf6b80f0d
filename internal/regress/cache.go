package regress

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

const (
	// ColdAllowance is what a cold prompt may find in the cache whatever its length: the
	// start of a usual chat template. One that is measured to be longer gets its own length.
	ColdAllowance = 64

	// clearlyFaster is the most that warm TTFT may be of its priming request's, to show
	// a cache where the server states no count.
	clearlyFaster = 0.7

	// overrulingFloor is that of the times which may overrule a stated count of 0.
	overrulingFloor = 10 * time.Millisecond

	// hostedLeast is the largest of the least lengths that hosted APIs cache.
	hostedLeast = 4096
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
		gates, remarks := j.cacheGates(rounds, side)
		d.Gates = append(d.Gates, gates...)
		d.Add(remarks)
	}
	for _, g := range d.Gates {
		switch {
		case g.Result == report.Fail || g.Result == report.Inconclusive:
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

func (j TTFT) cacheGates(rounds []metrics.Sequence, side metrics.Side) (gates []report.Gate, remarks remark.List) {
	byLength := make([][]metrics.CacheUse, len(j.Lengths))
	for i, length := range j.Lengths {
		byLength[i] = metrics.CacheUses(rounds, length, side)
	}
	all := slices.Concat(byLength...)
	if !slices.ContainsFunc(all, func(use metrics.CacheUse) bool { return use.Stated }) {
		return j.withoutCounts(rounds, side)
	}
	if j.Warm && !anyHit(all) {
		if g := j.speedGate(rounds, side, overrulingFloor, 75); g.Result == report.Pass {
			remarks.Notef("the server states 0 cached tokens in every answer, and yet warm requests are clearly faster than their priming ones: the evidence of a cache is speed alone")
			return []report.Gate{g}, remarks
		}
	}
	for i, length := range j.Lengths {
		g := j.countGate(byLength[i], length, side)
		if j.Warm && g.Result == report.Fail && isBelowCacheUnit(byLength[i], length, byLength[:i], slices.Concat(byLength[i+1:]...)) {
			remarks.Notef("%s: nothing was cached, while longer prompts were: the cache has a least length, or blocks, larger than this prompt, so its warm TTFT is that of a cold one", g.Stage)
			g.Result, g.Detail = "", ""
		}
		gates = append(gates, g)
	}
	if i := slices.IndexFunc(all, func(use metrics.CacheUse) bool { return use.Template > ColdAllowance }); i >= 0 {
		remarks.Routinef("the shortest prompt counts %d tokens with the server's chat template, so a cold one may find that many cached", all[i].Template)
	}
	if inferred := slices.DeleteFunc(all, func(use metrics.CacheUse) bool { return !use.Inferred }); len(inferred) > 0 {
		remarks.Notef("%d warm answers count fewer prompt tokens than their priming requests, and the rest are taken to be cached", len(inferred))
	}
	return gates, remarks
}

func anyHit(uses []metrics.CacheUse) bool {
	return slices.ContainsFunc(uses, func(use metrics.CacheUse) bool { return use.Cached > 0 })
}

// isBelowCacheUnit reports whether prompts got no hit only because they are too short for the cache. Hosted APIs keep
// nothing under a least length, and a local server keeps whole blocks, whose size the hits of longer prompts show.
func isBelowCacheUnit(uses []metrics.CacheUse, length int, shorter [][]metrics.CacheUse, longer []metrics.CacheUse) bool {
	if anyHit(uses) || slices.ContainsFunc(shorter, anyHit) || !anyHit(longer) {
		return false
	}
	unit := 0 // what all hits are a multiple of
	for _, use := range longer {
		unit = gcd(unit, use.Cached)
	}
	const page = 16 // blocks are whole pages of a server's cache
	tokens := cmp.Or(uses[0].Tokens, length)
	return tokens <= hostedLeast || unit%page == 0 && tokens <= unit // the last token is never cached
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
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
func (j TTFT) countGate(uses []metrics.CacheUse, length int, side metrics.Side) report.Gate {
	var counts []float64
	wrong, limit := 0, 0
	for _, use := range uses {
		tokens := cmp.Or(use.Tokens, length)
		counts = append(counts, float64(use.Cached))
		limit = max(tokens/10, ColdAllowance, use.Template)
		if j.Warm {
			limit = (tokens + 1) / 2
		}
		if j.Warm && use.Cached < limit || !j.Warm && use.Cached > limit {
			wrong++
		}
	}
	g := cacheGate(report.GateCachedTokens, length, side)
	g.Unit = "count"
	g.Value = report.Figure(stats.Of(counts).Percentile(50))
	g.Limit = new(float64(limit))
	switch {
	case wrong > 0 && j.Warm:
		g.Detail = fmt.Sprintf("the cache did not serve %d of %d warm requests: want at least %d cached tokens, and the median is %.0f; is the server's prefix cache on, and are its blocks and its least length shorter than the prompt?", wrong, len(counts), limit, *g.Value)
	case wrong > 0:
		g.Detail = fmt.Sprintf("the cache served %d of %d cold requests: want at most %d cached tokens, and the median is %.0f; does a long system prompt come first?", wrong, len(counts), limit, *g.Value)
	}
	if 4*wrong > len(counts) {
		g.Result = report.Fail
	}
	return g
}

// withoutCounts lets speed stand in for a count in a warm run: no count is not a count of 0.
func (j TTFT) withoutCounts(rounds []metrics.Sequence, side metrics.Side) (gates []report.Gate, remarks remark.List) {
	if !j.Warm {
		return nil, remarks
	}
	g := j.speedGate(rounds, side, time.Millisecond, 50)
	if g.Result == report.Pass {
		remarks.Notef("the server states no cached token count, so the evidence of a cache is speed alone%s", j.CountHint)
	} else {
		g.Detail = "the server states no cached token count, and warm requests are not clearly faster than their priming ones, " +
			"so nothing shows that the cache served them" + j.CountHint
	}
	return []report.Gate{g}, remarks
}

// speedGate passes if warm requests of the greatest length are clearly faster than their priming ones, at a percentile.
// A time under the floor counts as that, or jitter could pass for a cache.
func (j TTFT) speedGate(rounds []metrics.Sequence, side metrics.Side, floor time.Duration, percentile int) report.Gate {
	length := j.Lengths[len(j.Lengths)-1]
	var ratios []float64
	for _, round := range rounds {
		for i := 1; i < len(round); i++ {
			warm, priming := &round[i], &round[i-1]
			if warm.Length == length && warm.Side == side && !warm.Priming && warm.OK() && priming.OK() {
				ratios = append(ratios, float64(max(metrics.TTFT(&warm.Record), floor))/float64(max(metrics.TTFT(&priming.Record), floor)))
			}
		}
	}
	g := cacheGate("warm_over_priming", length, side)
	g.Unit = "fraction"
	g.Value = report.Figure(stats.Of(ratios).Percentile(percentile))
	g.Limit = new(clearlyFaster)
	if g.Value == nil || *g.Value > clearlyFaster {
		g.Result = report.Inconclusive
	}
	return g
}
