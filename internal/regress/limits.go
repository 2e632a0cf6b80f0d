package regress

import (
	"cmp"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/ground/settings"
)

// TTFTLimits returns the limits of a gate that sends one request at a time.
func TTFTLimits(cfg settings.Gates, check report.Check, warm bool) Limits {
	if check != report.Long {
		return Limits{MedianPct: cfg.TTFT.MedianLimitPct, P90Pct: cfg.TTFT.P90LimitPct, Floor: cfg.TTFT.NoiseFloor}
	}
	unset := 5.0
	if warm {
		unset = 25 // warm TTFT of a long prompt is short, and spreads widely
	}
	return Limits{MedianPct: *cmp.Or(cfg.Long.MedianLimitPct, &unset), P90Pct: *cmp.Or(cfg.Long.P90LimitPct, &unset), Floor: cfg.TTFT.NoiseFloor}
}

// tailFactor widens the limit of a p99. In a round of the usual size that is the slowest
// request, and its gate is for a few requests that take many times as long.
const tailFactor = 5

// gateLimit is LoadLimit for the gate on one statistic of a figure.
func gateLimit(cfg settings.Gates, d report.Definition, stat string) (pct, floor float64) {
	pct, floor = LoadLimit(cfg, d)
	if stat == "p99" {
		pct *= tailFactor
	}
	return pct, floor
}

// LoadLimit returns by how much a figure under load may get worse: a percentage, or a
// floor in the figure's own unit, whichever is more.
func LoadLimit(cfg settings.Gates, d report.Definition) (pct, floor float64) {
	pct = cfg.Serving.LatencyLimitPct
	if d.HigherIsBetter {
		pct = cfg.Serving.ThroughputLimitPct
	}
	return pct, d.Floor * sample.Millis(cfg.TTFT.NoiseFloor)
}
