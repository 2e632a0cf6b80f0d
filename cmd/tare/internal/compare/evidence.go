package compare

import (
	"math"
	"slices"

	"golang.org/x/perf/benchmath"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/stats"
)

func sampleOf(values []float64) *benchmath.Sample {
	return benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds)
}

func span(values []float64) float64 { return slices.Max(values) - slices.Min(values) }

// gap is positive if all of high lies above all of low.
func gap(low, high []float64) float64 { return slices.Min(high) - slices.Max(low) }

// rankP returns the two-sided p-value of the Mann-Whitney test.
func rankP(a, b []float64) float64 {
	return benchmath.AssumeNothing.Compare(sampleOf(a), sampleOf(b)).P
}

// logs puts values on a scale on which equal ratios are equal steps. Unlike a
// logarithm it takes zero and below, where it is linear.
func logs(values []float64) []float64 {
	const linearBelow = 1e-3
	out := make([]float64, len(values))
	for i, v := range values {
		out[i] = math.Asinh(v / linearBelow)
	}
	return out
}

// grosslyApart reports whether two sides are further apart than any noise excuses.
func grosslyApart(a, b []float64) bool {
	a, b = logs(a), logs(b)
	return max(gap(a, b), gap(b, a)) > math.Log(regress.Gross)
}

// clustered reports whether values fall into two groups that lie more than
// least apart. A single run is a group only if it is off by a factor of ten.
func clustered(values []float64, least float64) bool {
	sorted := slices.Sorted(slices.Values(values))
	for i := 1; i < len(sorted); i++ {
		low, high := sorted[:i], sorted[i:]
		if gap(low, high) <= least {
			continue
		}
		between := gap(logs(low), logs(high))
		if between > math.Ln10 || min(len(low), len(high)) > 1 && between > max(4*max(span(logs(low)), span(logs(high))), math.Log(1.2)) {
			return true
		}
	}
	return false
}

// An order says how the runs of the two sides were placed in time.
type order int

const (
	alternating order = iota
	beforeFirst
	afterFirst
)

func orderOf(before, after []*report.Report) order {
	switch {
	case !after[0].Time.Before(before[len(before)-1].Time):
		return beforeFirst
	case !before[0].Time.Before(after[len(after)-1].Time):
		return afterFirst
	}
	return alternating
}

// abrupt reports whether the values step where second takes over from first. A
// slow drift of the host parts two sides as cleanly as a change does, but makes
// no such step. The step is measured twice, and both must exceed the tolerance by
// more than runs usually differ: between the two runs at the boundary, which
// rules out a wandering host, and between the medians less the trend within the
// sides, which rules out a creeping one.
func abrupt(first, second []float64, tolerance float64) bool {
	if grosslyApart(first, second) {
		return true
	}
	first, second = logs(first), logs(second)
	least := math.Log1p(tolerance)
	sign := math.Copysign(1, stats.Median(second)-stats.Median(first))
	var steps, slopes []float64
	for _, side := range [][]float64{first, second} {
		for i := 1; i < len(side); i++ {
			steps = append(steps, math.Abs(side[i]-side[i-1]))
			for j := range i {
				slopes = append(slopes, (side[i]-side[j])/float64(i-j))
			}
		}
	}
	usual := stats.Median(steps)
	trend := max(sign*stats.Median(slopes), 0) * float64(len(first)+len(second)) / 2
	return sign*(second[0]-first[len(first)-1]) > least+2*usual &&
		sign*(stats.Median(second)-stats.Median(first))-trend > least+3*usual
}
