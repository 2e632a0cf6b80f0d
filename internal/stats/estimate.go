package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"
)

// An Estimate is how much worse one side is than another, and how well that is known.
// A cost is a figure on a scale where more is worse, and equal ratios are equal steps.
type Estimate struct {
	Shift         float64 // of the costs
	StandardError float64 // infinite if the costs are too few to tell
	Freedom       float64 // degrees of it
}

// TrimmedMean returns the mean of the costs without so many of the lowest and the highest, with
// the standard error of Tukey and McLaughlin. Of the differences within pairs, it is the paired method.
func TrimmedMean(costs Set, lowest, highest int) Estimate {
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

// Centre trims about a fifth of the costs from each end. Noise only adds time, so of three to six
// costs only the highest goes.
func Centre(costs []float64) Estimate {
	const fewest = 7
	n, lowest := len(costs), 0
	if n >= fewest {
		lowest = n / 5
	}
	return TrimmedMean(Of(slices.Clone(costs)), lowest, (n+2)/5)
}

// Unpaired is the unpaired method: Yuen's test, which is Welch's t test on trimmed means.
// For a single cost after, it is Student's prediction interval.
func Unpaired(before, after []float64) Estimate {
	if len(after) == 1 {
		b := TrimmedMean(Of(slices.Clone(before)), 0, 0)
		return Estimate{after[0] - b.Shift, b.StandardError * math.Sqrt(float64(len(before)+1)), b.Freedom}
	}
	b, a := Centre(before), Centre(after)
	e := Estimate{a.Shift - b.Shift, math.Hypot(b.StandardError, a.StandardError), b.Freedom + a.Freedom}
	if e.StandardError > 0 && !math.IsInf(e.StandardError, 1) {
		ofBefore := b.StandardError * b.StandardError / (e.StandardError * e.StandardError) // its share of the variance
		e.Freedom = 1 / (ofBefore*ofBefore/b.Freedom + (1-ofBefore)*(1-ofBefore)/a.Freedom)
	}
	return e
}

// Margin returns the shift that equal sides exceed with the given chance.
func (e Estimate) Margin(chance float64) float64 {
	return e.StandardError * StudentsT(e.Freedom, chance)
}

// P returns the chance that equal sides lie as far apart, either way.
func (e Estimate) P() float64 {
	if e.Shift == 0 {
		return 1
	}
	return 2 * distuv.StudentsT{Sigma: 1, Nu: e.Freedom}.Survival(math.Abs(e.Shift)/e.StandardError)
}

// StudentsT returns how many standard errors a mean exceeds with the given chance.
func StudentsT(freedom, chance float64) float64 {
	return distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(1 - chance)
}

// SignTestRank returns the largest k such that n tosses of a fair coin give at most
// k heads with no more than the given chance, or -1 if n is too small for any.
func SignTestRank(n int, chance float64) int {
	logTerm, sum := -float64(n)*math.Ln2, 0.0 // logarithms, since 2^-n underflows
	for k := range n {
		sum += math.Exp(logTerm)
		if sum > chance {
			return k - 1
		}
		logTerm += math.Log(float64(n-k) / float64(k+1))
	}
	return n - 1
}

// FisherP returns the one-sided p-value of Fisher's exact test: the chance that equal
// sides would have at least so many of their failures after.
func FisherP(failedBefore, before, failedAfter, after int) (p float64) {
	logChoose := func(n, k int) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
	total := failedBefore + failedAfter
	for k := failedAfter; k <= min(total, after); k++ {
		p += math.Exp(logChoose(after, k) + logChoose(before, total-k) - logChoose(before+after, total))
	}
	return p
}
