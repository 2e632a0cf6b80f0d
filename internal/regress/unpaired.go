package regress

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/tarebench/tare/internal/stats"
)

const (
	// Gross bounds what noise can excuse. A run whose best round takes this many times
	// the baseline's worst fails, however widely its rounds spread. Without it a
	// regression could hide behind the spread that it brings itself.
	Gross = 1.5

	// A run fails before its last round when every round lies beyond this many margins.
	earlyMargins = 4
)

// An unpaired is one figure of a run beside the baseline's, as costs. Every golden gate judges by it.
type unpaired struct {
	before, after []float64 // one for each round, in order
	worst         float64   // of the baseline's rounds, stalls included
	passing       float64   // the largest shift that passes

	// Rounds in a row understate what noise does from one hour to the next, which a gate
	// makes up for in one of two ways.
	leastMargin float64 // from the spread within its rounds
	inflation   float64 // of the standard error, where a round is a single value; every round must then lie beyond the margin

	noise   float64 // by which a round of the baseline typically moves
	host    hostAllowance
	last    bool
	allowed int // rounds that a suspicion would get
}

// margin returns the shift that neither the limit nor noise explains.
func (u unpaired) margin(e stats.Estimate) float64 {
	return max(u.passing, u.leastMargin, u.inflation*e.Margin(passChance))
}

// A judgement is the outcome of a figure that did not pass.
type judgement struct {
	Outcome
	rising    bool // it got worse round after round, so its spread is not noise
	explained bool // by the host
}

// judge rules on a figure that did not pass.
func (u unpaired) judge() judgement {
	e := stats.Unpaired(u.before, u.after)
	best, base := slices.Min(u.after), stats.Centre(u.before).Shift
	var r judgement
	excess := math.Inf(-1) // of the shift, over what noise explains
	if len(u.after) >= minEvidence {
		excess = best - base - earlyMargins*u.margin(e)
	}
	if u.last {
		shift := e.Shift
		if u.inflation > 1 {
			shift = best - base
		}
		excess = max(excess, shift-u.margin(e), best-u.grossCost(len(u.after)))
	}
	if r.rising = u.last && excess <= 0 && stats.IsRising(u.after); r.rising {
		excess = e.Shift - max(u.passing, failNoise*max(u.noise, stats.LargestFall(u.after)))
	}
	r.Outcome, r.explained = u.host.rule(e.Shift, e.Shift-excess, u.passing, u.last)
	return r
}

// grossCost returns the cost beyond which the best of so many rounds fails. Fewer rounds must go further.
func (u unpaired) grossCost(rounds int) float64 {
	beyondWorst := math.Log(Gross) * max(1, minEvidence/float64(rounds))
	return max(u.worst+beyondWorst, stats.Centre(u.before).Shift+u.passing)
}

// detectable returns the shift that would fail with the wanted power. A short run shows little
// of its noise, so that is taken to be at least the baseline's.
func (u unpaired) detectable(host hostAllowance) float64 {
	e := stats.Unpaired(u.before, u.before)
	if len(u.after) >= minEvidence || u.allowed <= 1 {
		if own := stats.Unpaired(u.before, u.after); own.StandardError > e.StandardError {
			e = own
		}
	}
	base := stats.Centre(u.before).Shift
	noise := max(u.leastMargin, u.inflation*e.Margin(passChance))
	ahead := max(base-stats.Centre(u.after).Shift, 0)
	shift := host.threshold(u.margin(e)) + ahead + noise*distuv.UnitNormal.Quantile(1-passChance)
	lowest := min(slices.Min(u.before), slices.Min(u.after))
	scatter := max(u.worst, slices.Max(u.after)) - lowest + math.Log(Gross)/2 // and a burst that neither side saw
	return min(shift, host.threshold(u.grossCost(max(len(u.after), u.allowed))-lowest)+scatter)
}

// evidence ends the account of a figure that did not pass. The values are of its rounds.
func (u unpaired) evidence(r judgement, run, stored []float64, unit string) string {
	switch {
	case r.explained:
		return u.host.String()
	case r.Outcome != Fail:
		return fmt.Sprintf(", but rounds ranged from %s to %s%s, and the baseline's from %s to %s%s",
			stats.Short(slices.Min(run)), stats.Short(slices.Max(run)), unit, stats.Short(slices.Min(stored)), stats.Short(slices.Max(stored)), unit)
	case r.rising:
		return fmt.Sprintf(", and it got worse round after round, from %s to %s%s", stats.Short(run[0]), stats.Short(run[len(run)-1]), unit)
	}
	return ""
}
