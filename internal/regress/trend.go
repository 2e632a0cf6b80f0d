package regress

import (
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/internal/ground/sample"
)

const (
	// fullTrend is the number of rounds that the margin of a trend is sized for.
	fullTrend = 6

	// A trend passes within passSpans times the span of the baseline's rounds,
	// and fails beyond failSpans times the spans of both sides together.
	passSpans, failSpans = 2, 4
)

// A Trend is a figure under load, with one value for each round.
type Trend struct {
	// Stored holds the baseline's runs, oldest first. Stored[0] is the anchor,
	// which alone sets the level and the margin, so no later run can raise them.
	Stored [][]float64
	// Rounds are those of this run so far.
	Rounds []float64

	// Allowed is how many rounds a suspicion would have got, if the run ended
	// without one. It bears only on DetectablePct.
	Allowed int
	// To fail, a change must exceed both LimitPct and Floor.
	LimitPct, Floor float64
	HigherIsBetter  bool
}

// Rounds holds each trend to its baseline. Call it after each round, until the
// outcome is not More; last says that there will be no further round. A trend
// passes on its middle round, and fails only at the last, on its best.
func Rounds(trends []Trend, last bool) (Outcome, []Figure) {
	return judgeTrends(trends, func(t Trend, stored, run sample.Set) Figure {
		base, worst := middle(stored), slices.Max(stored)
		allowed := t.allowance(base)
		pass := max(base+allowed, min(base+passSpans*span(stored), worst+allowed))
		margin := failSpans * (span(stored) + span(run))
		taken := max(len(run), t.Allowed)
		if last {
			margin *= max(1, fullTrend/float64(taken))
		}
		fail := base + margin
		if taken >= minEvidence {
			fail = min(fail, max(worst*gross, worst/gross)) // a throughput's cost is negative
		}
		b := bounds{pass: pass, fail: max(pass, fail)}
		if inOrder := t.costsInOrder(t.Rounds); isRising(inOrder) {
			b.worsening = above(middle(run), max(pass, base+failSpans*(span(stored)+largestFall(inOrder))))
		}
		return t.figure(stored, run, b, last)
	})
}

// Single judges a run that cannot take another round. A trend passes within the
// limit of the baseline's middle round, fails beyond the worst round of any
// stored run plus the limit, and is inconclusive in between.
func Single(trends []Trend) (Outcome, []Figure) {
	return judgeTrends(trends, func(t Trend, stored, run sample.Set) Figure {
		base, worst := middle(stored), slices.Max(t.costs(slices.Concat(t.Stored...)))
		return t.figure(stored, run, bounds{pass: base + t.allowance(base), fail: worst + t.allowance(worst)}, true)
	})
}

// judgeTrends calls judge with the costs of each trend that has all its data.
func judgeTrends(trends []Trend, judge func(t Trend, stored, run sample.Set) Figure) (Outcome, []Figure) {
	return judgeEach(trends, func(t Trend) Figure {
		switch {
		case !measured(t.Rounds):
			return missing("run")
		case !all(t.Stored, measured):
			return missing("baseline")
		}
		return judge(t, t.costs(t.Stored[0]), t.costs(t.Rounds))
	})
}

// bounds are the worst cost that passes, and the worst that does not fail.
type bounds struct {
	pass, fail float64
	worsening  bool // the run got worse round after round, and its middle is beyond all other noise
}

func (t Trend) figure(stored, run sample.Set, b bounds, last bool) Figure {
	base, sign := middle(stored), t.sign()
	best, worst := sign*stored[0], sign*slices.Max(stored)
	f := Figure{
		Value: sign * middle(run), Base: sign * base, Limit: sign * b.pass,
		Low: min(best, worst), High: max(best, worst), DetectablePct: risePct(b.fail, base),
	}
	if t.HigherIsBetter && b.fail >= 0 {
		f.DetectablePct = math.NaN() // it would take a fall to below nothing
	}
	if !above(middle(run), b.pass) {
		return f
	}
	f.Why = fmt.Sprintf("%s against %s (%+.1f%%, limit %s) over %s",
		num(f.Value), num(f.Base), risePct(f.Value, f.Base), num(f.Limit), count(len(run), "round"))
	if last && above(run[0], b.fail) {
		f.Outcome = Fail
		return f
	}
	if last && b.worsening {
		f.Outcome = Fail
		f.Why += worsened(t.Rounds, "")
		return f
	}
	f.Outcome = undecided(last)
	f.Why += spread(t.Rounds, []float64{f.Low, f.High}, "")
	return f
}

// Improved returns the rounds that are to take the anchor's place for good, or nil.
// They are those of the latest three stored runs, when all beat the anchor's best by
// more than the limit.
func (t Trend) Improved() []float64 {
	return improved(t.Stored, func(run, anchor []float64) bool {
		worst := slices.Max(t.costs(run))
		return above(t.costs(anchor)[0], worst+t.allowance(worst))
	})
}

func (t Trend) allowance(cost float64) float64 { return allowance(cost, t.LimitPct, t.Floor) }

// sign turns a value into a cost, of which more is always worse, and back.
func (t Trend) sign() float64 {
	if t.HigherIsBetter {
		return -1
	}
	return 1
}

func (t Trend) costs(values []float64) sample.Set { return sample.Of(t.costsInOrder(values)) }

func (t Trend) costsInOrder(values []float64) []float64 {
	costs := make([]float64, len(values))
	for i, v := range values {
		costs[i] = t.sign() * v
	}
	return costs
}

// measured reports whether there are values, all finite and above 0.
func measured(values []float64) bool {
	return all(values, func(v float64) bool { return v > 0 && !math.IsInf(v, 1) })
}

// middle returns the middle cost, or the worse of two, so that one lucky round
// does not outvote a bad one.
func middle(costs sample.Set) float64 { return costs[len(costs)/2] }

// span returns the range of the costs. Of more than three it leaves out the
// worst, which a single stall can make.
func span(costs sample.Set) float64 {
	if len(costs) > 3 {
		costs = costs[:len(costs)-1]
	}
	return costs[len(costs)-1] - costs[0]
}
