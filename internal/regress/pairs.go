package regress

import (
	"math"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

const couldBeChance = "the interval includes 0"

// pairs holds one figure of two servers, measured back to back: in single requests, or in turns.
// Noise that strikes both drops out of the ratio within a pair.
type pairs struct {
	key                  figure.Key
	candidate, reference []float64
}

// compare completes the estimate that an estimator makes from the costs of the ratios.
func (p pairs) compare(over string, estimate func(costs stats.Set) Estimate) comparison {
	c := comparison{key: p.key, paired: true, over: over}
	if !measured(p.candidate) || !measured(p.reference) {
		c.lacking = "run"
		return c
	}
	d, costs := report.Define(p.key.Metric), make([]float64, len(p.candidate))
	for i := range costs {
		costs[i] = costOf(p.candidate[i]/p.reference[i], d)
	}
	candidate, reference := p.sides()
	c.now, c.before = candidate.Percentile(50), reference.Percentile(50)
	c.Estimate = estimate(stats.Of(costs))
	return c
}

func (p pairs) sides() (candidate, reference stats.Set) {
	return stats.Of(slices.Clone(p.candidate)), stats.Of(slices.Clone(p.reference))
}

// median estimates the median ratio of single requests by the sign test, as one of so many figures.
func (p pairs) median(figures int, look Look) comparison {
	return p.compare(stats.Count(len(p.candidate), "pair"), func(costs stats.Set) Estimate {
		e := Estimate{Shift: costs.Percentile(50), Luck: launchLuck, Doubt: couldBeChance}
		e.Low, _ = costs.Interval(0.5, look.chance(figures))
		_, e.High = costs.Interval(0.5, passChance)
		e.Reach = reachOf(costs, figures, look, len(costs)*look.final().Taken/look.Taken)
		return e
	})
}

// reachOf returns how far under their median the sign test's bound would lie, at the last look, among n costs like these.
func reachOf(costs stats.Set, figures int, look Look, n int) float64 {
	rank := stats.BinomialRank(n, 0.5, look.final().chance(figures))
	if rank < 0 {
		return math.Inf(1)
	}
	return costs.Percentile(50) - costs.Quantile(rank+1, n)
}

// p90 estimates the ratio of the two sides' p90, by the order statistics around each. Noise that the
// sides share only makes these bounds safer.
func (p pairs) p90() comparison {
	const share, chance = 0.9, p90Chance
	candidate, reference := p.sides()
	now, before := percentileWithoutMax(candidate, 90), percentileWithoutMax(reference, 90)
	c := p.compare(stats.Count(len(candidate), "pair"), func(stats.Set) Estimate {
		least, _ := candidate.Interval(share, chance)
		usual, most := reference.Interval(share, chance)
		if math.IsInf(most, 1) { // the slowest stands in for a bound, so the other must be all the surer
			most = reference.Percentile(100)
			least = candidate.Quantile(stats.BinomialRank(len(candidate), share, errorBudget/2)+1, len(candidate))
		}
		if len(candidate) < fewestForP90 {
			least, usual = 0, 0
		}
		e := Estimate{Shift: math.Log(now / before), Low: math.Log(max(least, 0) / most), Luck: launchLuck, Doubt: couldBeChance}
		e.Noise = math.Log(min(most, largest(reference, 2)) / before)
		e.High = e.Shift + e.Noise/2
		e.Reach = math.Log(most / max(usual, 0))
		return e
	})
	c.now, c.before = now, before
	return c
}

// percentileWithoutMax returns percentile p, but never the largest value alone. Among fewer
// than ten values p90 is the largest, and one stall would decide it.
func percentileWithoutMax(values stats.Set, p int) float64 {
	return min(values.Percentile(p), largest(values, 2))
}

// largest returns the nth largest value, or the least if there are fewer.
func largest(values stats.Set, nth int) float64 {
	return values.Quantile(len(values)-nth+1, len(values))
}
