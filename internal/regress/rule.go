// Package regress decides whether a server got slower, in the presence of noise.
// It has no clock and does no I/O. A judge, [TTFT] or [Load], takes the rounds so far
// and returns a [Decision]. The statistical rules under the judges take bare numbers.
//
// Three facts about a shared machine shape every rule here. Noise comes in
// bursts that outlast a round, so the samples of a round are not independent
// and a rule compares rounds. Noise only adds time, so the fastest sample
// hardly moves. And noise does not repeat itself, while a regression does.
//
// The estimators are in package stats, and docs/noise.md lists the procedures. A judge takes
// limits, and knows no settings.
//
// Each figure has two thresholds. It passes up to one that only the baseline's
// noise can widen, and fails beyond one that the run's own noise widens too.
// On a steady server both are the plain limit. Between them a rule asks for
// another round, and in the end is inconclusive.
package regress

import (
	"math"
	"slices"
	"time"
)

// An Outcome is what a rule makes of the rounds so far.
type Outcome int

// The outcomes.
const (
	Pass Outcome = iota
	Fail
	Inconclusive
	More // take another round; never the outcome of a last round
)

// String returns the outcome's name in capitals.
func (o Outcome) String() string {
	return [...]string{"PASS", "FAIL", "INCONCLUSIVE", "MORE"}[o]
}

// and returns the outcome of two figures that are judged together.
func (o Outcome) and(p Outcome) Outcome {
	if o == Fail || p == Fail {
		return Fail
	}
	return max(o, p)
}

// undecided is the outcome of a figure that neither passes nor fails.
func undecided(last bool) Outcome {
	if last {
		return Inconclusive
	}
	return More
}

// Limits bound a rise. To fail, it must exceed both its percentage and Floor.
type Limits struct {
	MedianPct, P90Pct float64
	Floor             time.Duration
}

// A Figure is the judgement of one statistic of one series. Its values are
// milliseconds from Golden, ratios from Paired, and in the trend's own unit
// from Rounds. All are NaN when data is missing.
type Figure struct {
	// Outcome may be More when the whole is already Fail.
	Outcome Outcome
	// Value is the run's, Base the baseline's, and Limit the worst that passes.
	Value, Base, Limit float64
	// Low and High are the range of the baseline's rounds, or the paired interval.
	Low, High float64
	// DetectablePct estimates the smallest slowdown that would have failed four times in
	// five, given the rounds that a suspicion would get. It is NaN if none, and is set only at the last round.
	DetectablePct float64
	// Why is a clause of evidence. It is empty for Pass.
	Why string
}

// A Finding is the judgement of one prompt length.
type Finding struct {
	Median, P90 Figure

	// Fastest is the judgement of the fastest sample, if that did not pass.
	Fastest *Figure
}

// judgeEach judges every item and joins the outcomes. No items at all is Fail.
func judgeEach[T any, R interface{ outcome() Outcome }](items []T, judge func(T) R) (Outcome, []R) {
	if len(items) == 0 {
		return Fail, nil
	}
	whole, results := Pass, make([]R, len(items))
	for i, item := range items {
		results[i] = judge(item)
		whole = whole.and(results[i].outcome())
	}
	return whole, results
}

func (f Figure) outcome() Outcome { return f.Outcome }

func (f Finding) outcome() Outcome {
	both := f.Median.Outcome.and(f.P90.Outcome)
	if f.Fastest != nil {
		return both.and(f.Fastest.Outcome)
	}
	return both
}

// missing is the figure of a side ("run" or "baseline") that lacks data.
func missing(side string) Figure {
	nan := math.NaN()
	return Figure{
		Outcome: Fail, Value: nan, Base: nan, Limit: nan, Low: nan, High: nan, DetectablePct: nan,
		Why: "the " + side + " has a measurement that is missing or not above 0",
	}
}

// confirmingRuns is how many stored runs in a row must show an improvement
// before it becomes the level to hold. One or two may be luck.
const confirmingRuns = 3

// improved returns the rounds of the latest runs if all are clearly better than
// the anchor, and else nil.
func improved[R any](stored [][]R, clearlyBetter func(run, anchor []R) bool) []R {
	if len(stored) <= confirmingRuns {
		return nil
	}
	latest := stored[len(stored)-confirmingRuns:]
	if !all(latest, func(run []R) bool { return clearlyBetter(run, stored[0]) }) {
		return nil
	}
	return slices.Concat(latest...)
}

// One stall is common and two happen, so it takes three slow samples to fail,
// and three rounds to fail early, to fail as gross or to tell a stall from a tail.
const minEvidence = 3

// all reports whether there are items, and ok holds for each.
func all[T any](items []T, ok func(T) bool) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item T) bool { return !ok(item) })
}

// allowance returns the rise over base that the plain limit permits.
func allowance(base, pct, floor float64) float64 { return max(math.Abs(base)*pct/100, floor) }

// above reports whether v exceeds limit by more than float rounding.
func above(v, limit float64) bool { return v-limit > 1e-12*math.Abs(limit) }

// risePct returns how far v lies above base, in percent.
func risePct(v, base float64) float64 { return (v - base) / math.Abs(base) * 100 }
