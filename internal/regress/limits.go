package regress

import (
	"math"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// Limits say how much worse a server may get.
type Limits struct {
	MedianPct, P90Pct, ThroughputPct float64
	Floor                            time.Duration // of a latency; each figure has its own share of it
	FailedFraction                   float64       // of the requests, whatever the baseline had

	Own figure.Limits // of single figures, in place of the above
}

// Of returns the limit of a figure.
func (l Limits) Of(key figure.Key) figure.Limit {
	if own, found := l.Own.Find(key); found {
		return own
	}
	d := report.Define(key.Metric)
	limit := figure.Limit{Pct: l.MedianPct, Amount: d.Floor * stats.Millis(l.Floor)}
	switch {
	case d.Unit == "fraction":
		limit.Pct = slowPoints
	case d.HigherIsBetter:
		limit.Pct = l.ThroughputPct
	case key.Stat == "p90":
		limit.Pct = l.P90Pct
	case key.Stat == "p99":
		limit.Pct = tailFactor * l.P90Pct
	}
	return limit
}

// Cost returns the highest cost that is within the limit of a figure, which had the value before.
func (l Limits) Cost(key figure.Key, before float64) float64 {
	d, limit := report.Define(key.Metric), l.Of(key)
	allowed := max(limit.Pct/100, limit.Amount/before)
	return costOf(max(1+signOf(d)*allowed, math.SmallestNonzeroFloat64), d)
}
