package regress

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tarebench/tare/internal/stats"
)

// The chances, at one look, that pairs lean one way by luck alone. A run has one
// last look but many before it, so those need more to fail. So does a tail,
// whose evidence is a handful of pairs that one burst can make.
const (
	passChance   = 0.05
	failChance   = 0.002
	strictChance = 0.0001
)

// A Pair holds two samples that were taken back to back, in random order.
type Pair struct{ Candidate, Reference time.Duration }

// PairedRounds holds the pairs of one prompt length, round by round.
type PairedRounds = [][]Pair

// Paired holds a candidate to a reference by the ratio within each pair, from
// which noise that strikes both has dropped out. It has a series for
// each prompt length. Call it after each round, until the outcome is
// not More; last says that there will be no further round.
//
// A Finding holds the median and p90 of the ratios. It takes 5 pairs to pass
// and 9 to fail. A tail alone takes 14 slow pairs to fail.
func Paired(series []PairedRounds, lim Limits, last bool) (Outcome, []Finding) {
	return judgeEach(series, func(rounds PairedRounds) Finding {
		ratios, reference, ok := ratiosOf(rounds)
		if !ok {
			return Finding{Median: missing("run"), P90: missing("run")}
		}
		floor := stats.Millis(lim.Floor) / reference
		p := pairing{ratios: ratios, last: last, mayFail: last || len(rounds) > 1}
		return Finding{
			Median: p.median(1 + allowance(1, lim.MedianPct, floor)),
			P90:    p.tail(1 + allowance(1, lim.P90Pct, floor)),
		}
	})
}

// ratiosOf returns the ratio of every pair and the reference's median in
// milliseconds, or false if any data is missing.
func ratiosOf(rounds PairedRounds) (ratios stats.Set, reference float64, ok bool) {
	var references []time.Duration
	for _, round := range rounds {
		if len(round) == 0 {
			return nil, 0, false
		}
		for _, p := range round {
			if p.Candidate <= 0 || p.Reference <= 0 {
				return nil, 0, false
			}
			ratios = append(ratios, float64(p.Candidate)/float64(p.Reference))
			references = append(references, p.Reference)
		}
	}
	return stats.Of(ratios), stats.OfDurations(references).Percentile(50), len(ratios) > 0
}

// A pairing is one prompt length, ready to judge.
type pairing struct {
	ratios  stats.Set
	last    bool
	mayFail bool // a first round is confirmed by a second, if there is time
}

// median judges the median ratio by its order-statistic interval.
func (p pairing) median(limit float64) Figure {
	n := len(p.ratios)
	lowRank, highRank := stats.SignTestRank(n, failChance), stats.SignTestRank(n, passChance)
	f := Figure{
		Value: p.ratios.Percentile(50), Base: 1, Limit: limit, DetectablePct: math.NaN(),
		Low: p.ratios[max(lowRank, 0)], High: p.ratios[n-1-max(highRank, 0)],
	}
	if lowRank >= 0 {
		f.DetectablePct = risePct(limit*max(f.High, 1)/f.Low, 1)
	}
	if highRank >= 0 && !above(f.High, limit) {
		return f
	}
	f.Outcome = undecided(p.last)
	f.Why = fmt.Sprintf("median ratio %s (interval %s to %s, limit %s) over %s",
		stats.Short(f.Value), stats.Short(f.Low), stats.Short(f.High), stats.Short(limit), stats.Count(n, "pair"))
	switch {
	case lowRank < 0:
		f.Why += ", too few to be sure"
	case p.last && above(f.Low, limit), p.mayFail && p.surelyAbove(limit):
		f.Outcome = Fail
	}
	return f
}

// surelyAbove reports whether the median ratio is above limit at strictChance.
func (p pairing) surelyAbove(limit float64) bool {
	rank := stats.SignTestRank(len(p.ratios), strictChance)
	return rank >= 0 && above(p.ratios[rank], limit)
}

// tail judges p90 of the ratios. Noise strikes either side of a pair alike, so
// the pairs in which the reference was slow show how many slow ones to expect.
func (p pairing) tail(limit float64) Figure {
	n := len(p.ratios)
	f := Figure{Value: p.ratios.Percentile(90), Base: 1, Low: p.ratios.Percentile(10), High: p.ratios[n-1], DetectablePct: math.NaN()}
	// A shift of all pairs is the median's to judge, and must not read as a tail.
	centre := min(max(1, p.ratios.Percentile(50)), limit)
	mirror := func(ratio float64) float64 { return centre * centre / ratio }
	// One stall of the reference must not excuse a tail, so the lowest is passed over.
	f.Limit = max(limit, mirror(max(p.ratios.Percentile(5), p.ratios[min(1, n-1)])))
	if stats.SignTestRank(n, strictChance) >= 0 {
		f.DetectablePct = risePct(f.Limit*max(f.High, 1)/f.Low, 1)
	}
	if !above(f.Value, f.Limit) {
		return f
	}
	slow := n - slices.IndexFunc(p.ratios, func(r float64) bool { return above(r, f.Limit) })
	fast := slices.IndexFunc(p.ratios, func(r float64) bool { return !above(mirror(r), f.Limit) })
	f.Outcome = undecided(p.last)
	if p.mayFail && fast <= stats.SignTestRank(slow+fast, strictChance) {
		f.Outcome = Fail
	}
	f.Why = fmt.Sprintf("p90 ratio %s (limit %s): of %s, %d lay above the limit and %d as far below",
		stats.Short(f.Value), stats.Short(f.Limit), stats.Count(n, "pair"), slow, fast)
	return f
}
