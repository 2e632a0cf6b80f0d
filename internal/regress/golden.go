package regress

import (
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/internal/stats"
)

const (
	// A percentile passes within passNoise times the baseline's noise, and cannot fail
	// within failNoise times the jitter of either side.
	passNoise, failNoise = 4, 8

	// A full run is what the margins are sized for. Fewer rounds or smaller
	// ones are more easily covered by one burst of noise, and widen them.
	fullRounds, fullRound = 10, 12
)

// A Series is one prompt length.
type Series struct {
	// Stored holds the baseline's runs, oldest first. Stored[0] is the anchor,
	// which alone sets the level and the margin, so no later run can raise them.
	Stored [][]Round
	// Rounds are those of this run so far.
	Rounds []Round
	Host   HostChange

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
		return above(sideOf(anchor).fastest(), median+allowance(median, lim.MedianPct, stats.Millis(lim.Floor)))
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
		c := goldenSeries{base: sideOf(s.Stored[0]), run: sideOf(s.Rounds), host: s.Host, floor: stats.Millis(lim.Floor), last: last, allowed: s.Allowed}
		f := Finding{Median: c.percentile("median", 50, lim.MedianPct), P90: c.percentile("p90", 90, lim.P90Pct)}
		f.Fastest = c.fastest(&f.Median, lim.MedianPct)
		return f
	})
}

// A goldenSeries is one series, ready to judge.
type goldenSeries struct {
	base, run side
	host      HostChange
	floor     float64
	last      bool
	allowed   int
}

// shortfall returns how many times shorter than a full run this one ends up, at
// least 1. A run that has not had its last round may yet be full.
func (c goldenSeries) shortfall() float64 {
	if !c.last {
		return 1
	}
	return max(1, fullRounds/float64(max(len(c.run.rounds), c.allowed)))
}

func (c goldenSeries) scatter() float64 { return max(c.base.scatter(), c.run.scatter()) }

// percentile judges percentile p. It passes on the pooled samples, so that one
// lucky round is not enough, and fails on the typical round, so that a few bad
// ones are not.
func (c goldenSeries) percentile(name string, p int, pct float64) Figure {
	stored, rounds := c.base.inOrder(p, 100), c.run.inOrder(p, 100)
	f := Figure{Value: c.run.pooled.Percentile(p), Base: percentileWithoutMax(c.base.pooled, p), Low: slices.Min(stored), High: slices.Max(stored)}
	if c.last && len(rounds) >= minEvidence {
		f.Value = percentileWithoutMax(c.run.pooled, p)
	}
	noise := c.base.noise(p)
	f.Limit = f.Base + max(allowance(f.Base, pct, c.floor), passNoise*noise)
	jitter := max(c.base.jitter, c.run.jitter) * math.Sqrt(c.shortfall())
	u := unpaired{
		before: logs(stored, max(largest(c.base.pooled, minEvidence), f.Base)), after: logs(rounds, largest(c.run.pooled, minEvidence)),
		worst: math.Log(f.High), passing: math.Log(f.Limit / f.Base), leastMargin: math.Log1p(failNoise * jitter / f.Base), inflation: 1,
		noise: noise / f.Base, host: c.host.allowance(p, c.scatter(), pct), last: c.last, allowed: c.allowed,
	}
	if c.last {
		f.DetectablePct = 100 * math.Expm1(u.detectable(c.host.likely(p, c.scatter(), pct)))
	}
	if !above(f.Value, f.Limit) {
		return f
	}
	r := u.judge()
	f.Outcome = r.Outcome
	f.Why = fmt.Sprintf("%s %s ms against %s ms (%+.1f%%, limit %s ms) over %s%s",
		name, stats.Short(f.Value), stats.Short(f.Base), risePct(f.Value, f.Base), stats.Short(f.Limit), stats.Count(len(rounds), "round"), u.evidence(r, rounds, stored, " ms"))
	return f
}

// logs returns the costs of times, none of them taken to be longer than most. It takes
// minEvidence samples to show how slow a side gets.
func logs(times []float64, most float64) []float64 {
	costs := make([]float64, len(times))
	for i, ms := range times {
		costs[i] = math.Log(min(ms, most))
	}
	return costs
}
