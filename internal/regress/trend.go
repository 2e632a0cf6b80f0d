package regress

import (
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/internal/stats"
)

const (
	// A trend passes within passSpans times the span of the baseline's rounds.
	passSpans = 2

	// roundInflation is how many times the standard error of a few rounds in a row
	// understates the noise between runs, on a shared machine at its worst. A run of
	// under minEvidence rounds needs more.
	roundInflation = 10
)

// A Trend is a figure under load, with one value for each round.
type Trend struct {
	// Stored holds the baseline's runs, oldest first. Stored[0] is the anchor,
	// which alone sets the level that passes, so no later run can raise it.
	Stored [][]float64
	// Rounds are those of this run so far.
	Rounds []float64
	Host   HostChange

	// Allowed is how many rounds a suspicion would have got, if the run ended
	// without one. It bears only on DetectablePct.
	Allowed int
	// To fail, a change must exceed both LimitPct and Floor.
	LimitPct, Floor float64
	HigherIsBetter  bool

	// Single says that the run cannot take another round, and so passes only within the plain limit.
	Single bool
}

// Rounds holds each trend to its baseline. Call it after each round, until the
// outcome is not More; last says that there will be no further round. A trend
// passes on its middle round. It cannot fail until the baseline has BaselineRounds.
func Rounds(trends []Trend, last bool) (Outcome, []Figure) {
	return judgeEach(trends, func(t Trend) Figure {
		switch {
		case !measured(t.Rounds):
			return missing("run")
		case !all(t.Stored, measured):
			return missing("baseline")
		}
		return t.judge(last)
	})
}

// evidence returns the stored rounds that show the noise: the anchor's, or those of
// all runs if it has too few, as one of merged shards does.
func (t Trend) evidence() []float64 {
	if len(t.Stored[0]) >= BaselineRounds {
		return t.Stored[0]
	}
	return slices.Concat(t.Stored...)
}

func (t Trend) judge(last bool) Figure {
	anchor, run, sign := t.signed(t.Stored[0]), t.signed(t.Rounds), t.sign()
	base, stored := middle(anchor), t.evidence()
	allowed := t.allowance(base)
	pass := base + allowed
	if !t.Single {
		pass = max(pass, min(base+passSpans*span(anchor), slices.Max(anchor)+allowed))
	}
	f := Figure{Value: sign * middle(run), Base: sign * base, Limit: sign * pass, Low: slices.Min(stored), High: slices.Max(stored), DetectablePct: math.NaN()}
	young := len(stored) < BaselineRounds
	u := unpaired{
		before: t.costs(stored), after: t.costs(t.Rounds),
		inflation: roundInflation * math.Sqrt(max(1, minEvidence/float64(max(len(run), t.Allowed)))),
		passing:   sign * math.Log(max(f.Limit/f.Base, math.SmallestNonzeroFloat64)), last: last, allowed: t.Allowed,
	}
	u.worst, u.noise = slices.Max(u.before), scatterOf(u.before)
	scatter := max(u.noise, scatterOf(u.after))
	u.host = t.Host.allowance(50, scatter, t.LimitPct)
	if last && !young {
		f.DetectablePct = 100 * math.Abs(math.Expm1(sign*u.detectable(t.Host.likely(50, scatter, t.LimitPct))))
	}
	if !above(middle(run), pass) {
		return f
	}
	f.Why = fmt.Sprintf("%s against %s (%+.1f%%, limit %s) over %s", stats.Short(f.Value), stats.Short(f.Base), risePct(f.Value, f.Base), stats.Short(f.Limit), stats.Count(len(run), "round"))
	if young {
		f.Outcome = undecided(last)
		f.Why += fmt.Sprintf(", but the baseline has only %s, and needs %d to know its noise", stats.Count(len(stored), "round"), BaselineRounds)
		return f
	}
	r := u.judge()
	f.Outcome = r.Outcome
	f.Why += u.evidence(r, t.Rounds, stored, "")
	return f
}

// scatterOf returns how far a round typically lies from the middle.
func scatterOf(costs []float64) float64 { return span(stats.Of(slices.Clone(costs))) / 2 }

// Improved returns the rounds that are to take the anchor's place for good, or nil.
// They are those of the latest three stored runs, when all beat the anchor's best by
// more than the limit.
func (t Trend) Improved() []float64 {
	return improved(t.Stored, func(run, anchor []float64) bool {
		worst := slices.Max(t.signed(run))
		return above(t.signed(anchor)[0], worst+t.allowance(worst))
	})
}

func (t Trend) allowance(v float64) float64 { return allowance(v, t.LimitPct, t.Floor) }

func (t Trend) sign() float64 { return signOf(t.HigherIsBetter) }

// signOf turns a value so that more is worse, and back.
func signOf(higherIsBetter bool) float64 {
	if higherIsBetter {
		return -1
	}
	return 1
}

// signed returns the values, best first, turned so that more is worse.
func (t Trend) signed(values []float64) stats.Set {
	turned := make([]float64, len(values))
	for i, v := range values {
		turned[i] = t.sign() * v
	}
	return stats.Of(turned)
}

func (t Trend) costs(values []float64) []float64 {
	costs := make([]float64, len(values))
	for i, v := range values {
		costs[i] = t.sign() * math.Log(v)
	}
	return costs
}

// measured reports whether there are values, all finite and above 0.
func measured(values []float64) bool {
	return all(values, func(v float64) bool { return v > 0 && !math.IsInf(v, 1) })
}

// middle returns the middle value, or the worse of two, so that one lucky round
// does not outvote a bad one.
func middle(values stats.Set) float64 { return values[len(values)/2] }

// span returns the range of the values. Of more than three it leaves out the
// worst, which a single stall can make.
func span(values stats.Set) float64 {
	if len(values) > 3 {
		values = values[:len(values)-1]
	}
	return values[len(values)-1] - values[0]
}
