package regress

import (
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
)

// LoadLimits say how much worse a server under load may get.
type LoadLimits struct {
	LatencyPct, ThroughputPct float64
	Floor                     time.Duration // of a latency; each figure has its own share of it
	FailedFraction            float64       // of the requests, whatever the baseline had
}

// Of returns by how much a figure may get worse: a percentage, or a floor in the figure's
// own unit, whichever is more.
func (l LoadLimits) Of(d report.Definition) (pct, floor float64) {
	pct = l.LatencyPct
	if d.HigherIsBetter {
		pct = l.ThroughputPct
	}
	return pct, d.Floor * stats.Millis(l.Floor)
}

// tailFactor widens the limit of a p99. In a round of the usual size that is the slowest
// request, and its gate is for a few requests that take many times as long.
const tailFactor = 5

// ofGate returns the percentage and the floor of the gate on one statistic of a figure.
func (l LoadLimits) ofGate(d report.Definition, stat string) (pct, floor float64) {
	pct, floor = l.Of(d)
	if stat == "p99" {
		pct *= tailFactor
	}
	return pct, floor
}
