package regress

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/tarebench/tare/internal/ground/sample"
)

// An Estimate is how much worse one side is than another, and how well that is known.
// A cost is a figure on a scale where more is worse, and equal ratios are equal steps.
type Estimate struct {
	Shift         float64 // of the costs
	StandardError float64 // infinite if the costs are too few to tell
	Freedom       float64 // degrees of it
}

// trimmedMean returns the mean of the costs without so many of the lowest and the highest, with
// the standard error of Tukey and McLaughlin. Of the differences within pairs, it is the paired method.
func trimmedMean(costs sample.Set, lowest, highest int) Estimate {
	inner := costs[lowest : len(costs)-highest]
	n, kept := float64(len(costs)), float64(len(inner))
	e := Estimate{Shift: stat.Mean(inner, nil), StandardError: math.Inf(1), Freedom: max(kept-1, 1)}
	if kept < 2 {
		return e
	}
	winsorized := make([]float64, len(costs))
	for i, cost := range costs {
		winsorized[i] = min(max(cost, inner[0]), inner[len(inner)-1])
	}
	e.StandardError = math.Sqrt(stat.Variance(winsorized, nil) * (n - 1) / (kept * (kept - 1)))
	return e
}

// centre trims about a fifth of the costs from each end. Noise only adds time, so of three to six
// costs only the highest goes.
func centre(costs []float64) Estimate {
	const fewest = 7
	n, lowest := len(costs), 0
	if n >= fewest {
		lowest = n / 5
	}
	return trimmedMean(sample.Of(slices.Clone(costs)), lowest, (n+2)/5)
}

// Unpaired is the unpaired method: Yuen's test, which is Welch's t test on trimmed means.
// For a single cost after, it is Student's prediction interval.
func Unpaired(before, after []float64) Estimate {
	if len(after) == 1 {
		b := trimmedMean(sample.Of(slices.Clone(before)), 0, 0)
		return Estimate{after[0] - b.Shift, b.StandardError * math.Sqrt(float64(len(before)+1)), b.Freedom}
	}
	b, a := centre(before), centre(after)
	e := Estimate{a.Shift - b.Shift, math.Hypot(b.StandardError, a.StandardError), b.Freedom + a.Freedom}
	if e.StandardError > 0 && !math.IsInf(e.StandardError, 1) {
		ofBefore := b.StandardError * b.StandardError / (e.StandardError * e.StandardError) // its share of the variance
		e.Freedom = 1 / (ofBefore*ofBefore/b.Freedom + (1-ofBefore)*(1-ofBefore)/a.Freedom)
	}
	return e
}

// Margin returns the shift that equal sides exceed with the given chance.
func (e Estimate) Margin(chance float64) float64 {
	return e.StandardError * studentsT(e.Freedom, chance)
}

// P returns the chance that equal sides lie as far apart, either way.
func (e Estimate) P() float64 {
	if e.Shift == 0 {
		return 1
	}
	return 2 * distuv.StudentsT{Sigma: 1, Nu: e.Freedom}.Survival(math.Abs(e.Shift)/e.StandardError)
}

// studentsT returns how many standard errors a mean exceeds with the given chance.
func studentsT(freedom, chance float64) float64 {
	return distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(1 - chance)
}
