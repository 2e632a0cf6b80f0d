// Package regress decides whether a server got slower, in the presence of noise. It has no clock and
// does no I/O. A judge, such as [TTFT] or [Load], takes limits and the rounds so far, and returns a [Decision].
//
// Every gate is an [Estimate] and a limit, and [Estimate.Verdict] decides them all. Only the
// estimators differ: two sets of rounds, pairs, and counts of slow requests. None takes its
// margin from the candidate's own spread, so a server that is worse in every request never gets a
// better verdict. docs/noise.md gives the method.
package regress

import (
	"math"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
)

// An Estimate is a change of one figure, as a cost: the logarithm of a ratio, turned so that more is
// worse, or the rise of a share.
type Estimate struct {
	Shift     float64
	Low, High float64 // its interval, infinite for too little data; Low is what neither chance nor the host explains

	Luck  float64 // by which the two launches that were measured may differ, which no number of rounds shows
	Noise float64 // a shift that passes whatever the limit, since the old side differs from itself by as much
	Reach float64 // the shift that would lift Low above 0, with all the rounds that a suspicion gets
	Haste float64 // by which Low must pass the limit before the last look, where the looks do not share an error budget
	Doubt string  // what keeps Low down, as the end of a sentence
}

// A Look is the state of a run when it is judged.
type Look struct {
	Taken, Most int  // rounds so far, and that a suspicion may get
	Last        bool // there will be no further round
}

// lookAfter returns the look at a figure after so many rounds. Those that a run takes beyond its bound and
// FullRounds are only for rare stalls, since each further one could be a lucky best.
func lookAfter(rounds, most int, last bool) Look {
	full := max(most, FullRounds)
	return Look{Taken: min(rounds, full), Most: most, Last: last || rounds >= full}
}

// Verdict is the one rule. Before the last look, INCONCLUSIVE asks for another round.
func (e Estimate) Verdict(limit float64, look Look) report.Verdict {
	failing, passing := max(limit, e.Luck), max(limit, e.Noise)
	worse := above(e.Shift, failing) && above(e.Low, 0)
	switch {
	case worse && look.Last, above(e.Low, failing+e.Haste) && look.Taken >= minEvidence:
		return report.Fail
	case worse:
		return report.Inconclusive
	case !above(e.High, passing), look.Last && !above(e.Shift, passing) && !above(e.High, 2*passing):
		return report.Pass
	}
	return report.Inconclusive
}

// catches returns a further shift that would have failed at least four times in five. It is infinite if none would.
// The noise of one run is known only roughly, so the interval's upper half counts twice, and
// a run that luck made faster must first lose that.
func (e Estimate) catches(limit float64) float64 {
	return max(limit, e.Luck, e.Reach, e.Noise) + 2*(e.High-e.Shift) + min(max(-e.Shift, 0), e.Reach)
}

// improves reports whether the change is as clearly for the better as a failing one is for the worse.
func (e Estimate) improves(limit float64) bool {
	return above(-e.Shift, max(limit, e.Luck, e.Reach, e.Noise)) && e.High < 0
}

// chance returns how often a lower bound may be wrong at this look, as one of so many.
func (look Look) chance(figures int) float64 {
	share := 1 - earlyShare
	if !look.Last {
		share = earlyShare / float64(max(look.Most-1, 1))
	}
	return errorBudget * share / float64(figures)
}

// final returns the last look that a suspicion would get.
func (look Look) final() Look {
	return Look{Taken: max(look.Most, look.Taken), Most: look.Most, Last: true}
}

// above reports whether the cost v exceeds limit by more than float rounding.
func above(v, limit float64) bool { return v-limit > 1e-9 }

// costOf returns the cost of a figure's value.
func costOf(v float64, d report.Definition) float64 { return signOf(d) * math.Log(v) }

func costsOf(values []float64, d report.Definition) []float64 {
	costs := make([]float64, len(values))
	for i, v := range values {
		costs[i] = costOf(v, d)
	}
	return costs
}

// ratioOf is the inverse of costOf.
func ratioOf(cost float64, d report.Definition) float64 { return math.Exp(signOf(d) * cost) }

func signOf(d report.Definition) float64 {
	if d.HigherIsBetter {
		return -1
	}
	return 1
}

// measured reports whether there are values, all finite and above 0.
func measured(values []float64) bool {
	return all(values, func(v float64) bool { return v > 0 && !math.IsInf(v, 1) })
}

// all reports whether there are items, and ok holds for each.
func all[T any](items []T, ok func(T) bool) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item T) bool { return !ok(item) })
}

// risePct returns how far v lies above base, in percent.
func risePct(v, base float64) float64 { return (v - base) / math.Abs(base) * 100 }
