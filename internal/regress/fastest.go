package regress

import (
	"fmt"
	"math"

	"github.com/tarebench/tare/internal/stats"
)

const (
	// A burst lifts even the fastest sample of a full run, by up to this share
	// of the time that it adds to a slow one. For the shortest runs the share
	// grows to maxLiftShare, since the baseline may not have seen the worst.
	liftShare, maxLiftShare = 0.07, 2

	// calmest is the percentile of the host's pressure that the fastest sample is taken to have met.
	calmest = 10
)

// fastest judges the fastest sample, and returns nil unless it adds a doubt or a failure
// to the median's. What it could catch is counted in the median's DetectablePct.
func (c goldenSeries) fastest(median *Figure, pct float64) *Figure {
	base, now := c.base.fastest(), c.run.fastest()
	allowed := allowance(base, pct, c.floor)
	if median.Outcome == Pass && !above(failNoise*c.base.noise(50), allowed) {
		return nil // a steady median speaks for itself
	}
	cost := func(addedMS float64) float64 { return math.Log1p(addedMS / base) }
	passing := max(allowed, liftShare*c.base.noiseSpread())
	f := &Figure{Outcome: More, Value: now, Base: base, Limit: base + passing, Low: math.NaN(), High: math.NaN(), DetectablePct: math.NaN()}
	noise := c.floorNoise()
	if c.last {
		usual := max(noise, c.base.fastSpread())
		threshold := c.host.forFastest(c.host.likely(calmest, c.scatter(), pct), 0).threshold(cost(max(passing, usual)))
		f.DetectablePct = 100 * math.Expm1(threshold+max(-cost(now-base), 0)+cost(usual))
		median.DetectablePct = min(median.DetectablePct, f.DetectablePct)
	}
	if median.Outcome == Fail || !above(now, f.Limit) {
		return nil
	}
	f.Why = fmt.Sprintf("the fastest of %s took %s ms against the baseline's %s ms (%+.1f%%, limit %s ms)",
		stats.Count(len(c.run.pooled), "sample"), stats.Short(now), stats.Short(base), risePct(now, base), stats.Short(f.Limit))
	if !c.last {
		return f
	}
	shiftAt := func(p int) float64 { return math.Log(c.run.pooled.Percentile(p) / c.base.pooled.Percentile(p)) }
	host := c.host.forFastest(c.host.allowance(calmest, c.scatter(), pct), cost(now-base)-min(shiftAt(50), shiftAt(90)))
	margin := max(passing, noise)
	var explained bool
	f.Outcome, explained = host.rule(cost(now-base), cost(margin), cost(passing), true)
	switch {
	case explained:
		f.Why += host.String()
	case f.Outcome != Fail:
		f.Why += fmt.Sprintf(", and noise could explain up to %s ms", stats.Short(base*math.Exp(host.threshold(cost(margin)))))
	}
	return f
}

// floorNoise returns how far noise may have lifted the run's fastest sample. Fast samples crowd
// together at a server's true floor. If they spread, the floor may lie as far again below the fastest.
// Where the host's state is known, it accounts for half of that.
func (c goldenSeries) floorNoise() float64 {
	share := min(liftShare*c.shortfall()*c.shortfall(), maxLiftShare) * max(1, fullRound/float64(len(c.run.rounds[0])))
	spread := c.run.fastSpread()
	if c.host.known() {
		spread /= 2
	}
	return max(share*max(c.base.noiseSpread(), c.run.noiseSpread()), spread)
}
