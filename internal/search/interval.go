package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// A try sees an edge that differs from the true one by so many times its Blur, as one deviation.
// That and the leans were fitted on simulated queues, and the scorecard holds them to other seeds.
const blurs = 1.8

// A try seldom meets the rare bursts that make a tail, so the edge that it sees is higher too: by one of
// these times its Blur. Which it is depends on the traffic, and shows when long tries fail where short ones passed.
var leans = []float64{0, 1, 2, 3}

// wobbles are the deviations that a server's own capacity may have from one try to the next, each with
// its weight before any try. Tries that contradict each other shift the weight to the wider ones.
var wobbles = []struct{ deviation, weight float64 }{{0.01, 0.8}, {0.04, 0.17}, {0.15, 0.03}}

// A failure that is this far below a pass, as a ratio, met a stall and says nothing of the edge.
const stray = 1.6

// Interval returns the loads between which the true edge lies, nine times in ten. With no failure
// above the passes, high is infinite.
func (e *Edge) Interval() (low, high float64) {
	const tail = 0.05
	quantile := e.quantiles()
	if _, fails := e.Bounds(); math.IsInf(fails, 1) && !slices.ContainsFunc(e.evidence(), func(t Trial) bool { return !t.Passed }) {
		return quantile(2 * tail), fails
	}
	return quantile(tail), quantile(1 - tail)
}

// evidence returns the trials less the stray failures.
func (e *Edge) evidence() []Trial {
	var passes []Trial
	for _, t := range e.Trials {
		if t.Passed {
			passes = append(passes, t)
		}
	}
	return slices.DeleteFunc(slices.Clone(e.Trials), func(t Trial) bool {
		return !t.Passed && slices.ContainsFunc(passes, func(pass Trial) bool { return pass.Load > stray*t.Load && pass.Blur <= t.Blur*stray })
	})
}

// quantiles returns those of the true edge, given some trials that include a pass. Each is a probit observation
// of its logarithm, under a flat prior. That ends at the highest pass if nothing failed.
func (e *Edge) quantiles() func(q float64) float64 {
	const points, reach = 401, 1.0
	trials := e.evidence()
	passes, _ := e.Bounds()
	lowest, highest := math.Log(passes), math.Log(passes)
	for _, t := range trials {
		if !t.Passed {
			lowest, highest = min(lowest, math.Log(t.Load)), math.Log(passes)+reach
		}
	}
	edges := floats.Span(make([]float64, points), lowest-reach, highest)
	weights := make([]float64, points)
	for i, edge := range edges {
		for _, wobble := range wobbles {
			for _, lean := range leans {
				likelihood := wobble.weight
				for _, t := range trials {
					likelihood *= t.chance(edge+lean*t.Blur, math.Hypot(blurs*t.Blur, wobble.deviation))
				}
				weights[i] += likelihood
			}
		}
	}
	floats.CumSum(weights, weights)
	return func(q float64) float64 {
		i, _ := slices.BinarySearch(weights, q*weights[points-1])
		return math.Exp(edges[i])
	}
}

// chance returns how often t goes as it did, if the logarithm of the edge that it sees has that mean and deviation.
func (t Trial) chance(mean, deviation float64) float64 {
	z := (mean - math.Log(t.Load)) / deviation
	if !t.Passed {
		z = -z
	}
	return distuv.UnitNormal.CDF(z)
}
