package regress

import (
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/internal/ground/sample"
)

const (
	// A full run is what the margins are sized for. Fewer rounds or smaller
	// ones are more easily covered by one spell of noise, and widen them.
	fullRounds, fullRound = 10, 12

	// A percentile passes within passNoise times the baseline's noise, and fails
	// beyond failNoise times the noise of either side. Both are wide because a
	// few rounds in a row understate what noise does from one hour to the next.
	passNoise, failNoise = 4, 8

	// A spell lifts even the fastest sample of a full run, by up to this share
	// of the time that it adds to a slow one. For the shortest runs the share
	// grows to maxReachShare, since the baseline may not have seen the worst.
	reachShare, maxReachShare = 0.07, 2

	// A run fails early when every round lies beyond this many times the margin.
	earlyMargins = 4
)

// A Series is one prompt length.
type Series struct {
	// Stored holds the baseline's runs, oldest first. Stored[0] is the anchor,
	// which alone sets the level and the margin, so no later run can raise them.
	Stored [][]Round
	// Rounds are those of this run so far.
	Rounds []Round

	// Allowed is how many rounds a suspicion would have got, if the run ended
	// without one. It bears only on DetectablePct.
	Allowed int
}

// Improved returns the rounds that are to take the anchor's place for good, or nil.
// They are those of the latest three stored runs, when each has a median clearly
// under the anchor's fastest sample.
func (s Series) Improved(lim Limits) []Round {
	return improved(s.Stored, func(run, anchor []Round) bool {
		median := sideOf(run).pooled.Percentile(50)
		return above(sideOf(anchor).fastest(), median+allowance(median, lim.MedianPct, sample.Millis(lim.Floor)))
	})
}

// Golden holds each series to its own baseline. Call it after each round, until
// the outcome is not More; last says that there will be no further round.
//
// The fastest sample is the sharper witness on a noisy machine, so a series can fail
// on it with both percentiles within their limits.
func Golden(series []Series, lim Limits, last bool) (Outcome, []Finding) {
	return judgeEach(series, func(s Series) Finding {
		switch {
		case !complete(s.Rounds):
			return Finding{Median: missing("run"), P90: missing("run")}
		case !all(s.Stored, complete):
			return Finding{Median: missing("baseline"), P90: missing("baseline")}
		}
		c := comparison{base: sideOf(s.Stored[0]), run: sideOf(s.Rounds), floor: sample.Millis(lim.Floor), last: last, allowed: s.Allowed}
		f := Finding{Median: c.percentile("median", 50, lim.MedianPct), P90: c.percentile("p90", 90, lim.P90Pct)}
		f.Fastest = c.fastest(&f.Median, lim.MedianPct)
		return f
	})
}

// A comparison is one series, ready to judge.
type comparison struct {
	base, run side
	floor     float64
	last      bool
	allowed   int
}

// shortfall returns how many times shorter than a full run this one ends up, at
// least 1. A run that has not had its last round may yet be full.
func (c comparison) shortfall() float64 {
	if !c.last {
		return 1
	}
	return max(1, fullRounds/float64(max(len(c.run.rounds), c.allowed)))
}

// percentile judges percentile p. It passes on the pooled samples, so that one
// lucky round is not enough, and fails on the typical round, so that a few bad
// ones are not.
func (c comparison) percentile(name string, p int, pct float64) Figure {
	stored, rounds := c.base.byRound(p, 100), c.run.byRound(p, 100)
	f := Figure{Value: c.run.pooled.Percentile(p), Base: percentileWithoutMax(c.base.pooled, p), Low: stored[0], High: slices.Max(stored)}
	if c.last && len(rounds) >= minEvidence {
		f.Value = percentileWithoutMax(c.run.pooled, p)
	}
	baseNoise := c.base.noise(p)
	passing := max(allowance(f.Base, pct, c.floor), passNoise*baseNoise)
	margin := max(passing, failNoise*max(baseNoise, c.run.noise(p))*math.Sqrt(c.shortfall()))
	beyondNoise := max(gross*f.High, f.Base+passing)
	f.Limit, f.DetectablePct = f.Base+passing, min(margin, beyondNoise-f.Base)/f.Base*100
	if !above(f.Value, f.Limit) {
		return f
	}

	f.Why = fmt.Sprintf("%s %s ms against %s ms (%+.1f%%, limit %s ms) over %s",
		name, num(f.Value), num(f.Base), risePct(f.Value, f.Base), num(f.Limit), count(len(rounds), "round"))
	typical := min(rounds.Percentile(50), largest(c.run.pooled, minEvidence))
	everyRound := f.Base + earlyMargins*margin
	if c.last {
		everyRound = min(everyRound, beyondNoise)
	}
	if c.last && above(typical, f.Base+margin) || len(rounds) >= minEvidence && above(rounds[0], everyRound) {
		f.Outcome = Fail
		return f
	}
	inOrder := c.run.inOrder(p, 100)
	if c.last && isRising(inOrder) && above(typical, f.Base+max(passing, failNoise*max(baseNoise, largestFall(inOrder)))) {
		f.Outcome = Fail
		f.Why += worsened(inOrder, " ms")
		return f
	}
	f.Outcome = undecided(c.last)
	f.Why += spread(rounds, stored, " ms")
	return f
}

// fastest judges the fastest sample, and returns nil unless it adds a doubt or a failure
// to the median's. What it could catch is counted in the median's DetectablePct.
func (c comparison) fastest(median *Figure, pct float64) *Figure {
	base, now := c.base.fastest(), c.run.fastest()
	allowed := allowance(base, pct, c.floor)
	if median.Outcome == Pass && !above(failNoise*c.base.noise(50), allowed) {
		return nil // a steady median speaks for itself
	}
	passing := max(allowed, reachShare*c.base.reach())
	share := min(reachShare*c.shortfall()*c.shortfall(), maxReachShare) * max(1, fullRound/float64(len(c.run.rounds[0])))
	// Fast samples crowd together at a server's true floor. If they straggle,
	// the floor may lie as far again below the fastest.
	straggle := c.run.pooled.Percentile(10) - now
	margin := max(passing, share*max(c.base.reach(), c.run.reach()), straggle)
	median.DetectablePct = min(median.DetectablePct, margin/base*100)
	if median.Outcome == Fail || !above(now, base+passing) {
		return nil
	}
	f := &Figure{Value: now, Base: base, Limit: base + passing, Low: math.NaN(), High: math.NaN(), DetectablePct: margin / base * 100}

	f.Why = fmt.Sprintf("the fastest of %s took %s ms against the baseline's %s ms (%+.1f%%",
		count(len(c.run.pooled), "sample"), num(now), num(base), risePct(now, base))
	if c.last && above(now, base+margin) {
		f.Outcome = Fail
		f.Why += fmt.Sprintf(", limit %s ms)", num(f.Limit))
		return f
	}
	f.Outcome = undecided(c.last)
	f.Why += fmt.Sprintf("), and noise could explain up to %s ms", num(base+margin))
	return f
}
