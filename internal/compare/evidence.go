package compare

import (
	"math"
	"slices"

	"github.com/montanaflynn/stats"
	"golang.org/x/perf/benchmath"

	"github.com/tarebench/tare/fidelity/report"
)

func sampleOf(values []float64) *benchmath.Sample {
	return benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds)
}

// median returns the middle value or the mean of the middle two, as benchstat
// does. It is NaN for no values.
func median(values []float64) float64 {
	m, _ := stats.Median(values) // NaN comes with the only error
	return m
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

// gapOdds sharpens rankP for sides that do not overlap. Ranks alone cannot tell
// a hair between the sides from a gulf, and at six runs a side their smallest
// p-value, 0.002, is too large to survive a look at a hundred figures.
//
// gapOdds is the chance that equal sides, given that they fell apart, would leave
// a gap this many times the span of the lower side. It takes the logarithms to be
// exponential, so that the values have a power-law tail, heavier than most noise.
// The spacings of such a sample are independent, and the one with j values above
// it has mean 1/j, which gives the product. Only the least of the higher side
// counts, so a stalled run there takes nothing away.
func gapOdds(low, high []float64) float64 {
	low, high = logs(low), logs(high)
	const leastSpan = 0.002 // values that happen to be equal are not free of noise
	times := max(gap(low, high), 0) / max(span(low), leastSpan)
	odds := 1.0
	for j := len(high) + 1; j < len(high)+len(low); j++ {
		odds /= 1 + times*float64(len(high))/float64(j)
	}
	return odds
}

// spread is how far runs of one side lie apart. The slowest run of the wider
// side is left out, so that one stall cannot hide a change.
func spread(a, b []float64) float64 {
	trimmed := func(values []float64) float64 { return span(slices.Sorted(slices.Values(values))[:len(values)-1]) }
	return max(min(span(a), span(b)), trimmed(a), trimmed(b))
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

// abrupt reports whether the values step by more than least where second takes
// over from first, and by much more than they do from run to run. A slow drift
// of the host parts two sides as cleanly as a change does, but makes no such step.
func abrupt(first, second []float64, least float64) bool {
	var steps []float64
	for _, side := range [][]float64{logs(first), logs(second)} {
		for i := 1; i < len(side); i++ {
			steps = append(steps, math.Abs(side[i]-side[i-1]))
		}
	}
	// The middle of three runs stands for each end, so one odd run decides nothing.
	ends := []float64{median(first[len(first)-3:]), median(second[:3])}
	sign := math.Copysign(1, median(second)-median(first))
	scaled := logs(ends)
	const usualSteps = 4.5 // the two middles are three runs apart
	return sign*(ends[1]-ends[0]) > least && sign*(scaled[1]-scaled[0]) > usualSteps*median(steps) &&
		sign*(second[0]-first[len(first)-1]) > least
}
