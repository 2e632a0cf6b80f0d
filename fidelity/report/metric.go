package report

import (
	"math"
	"slices"

	"github.com/tarebench/tare/internal/stats"
)

// A Metric summarises the pooled samples of one quantity. With N of 0, every
// figure is nil.
type Metric struct {
	N      int      `json:"n"`
	Mean   *float64 `json:"mean"`
	Min    *float64 `json:"min"`
	P50    *float64 `json:"p50"`
	P90    *float64 `json:"p90"`
	P95    *float64 `json:"p95"`
	P99    *float64 `json:"p99"`
	Max    *float64 `json:"max"`
	Jitter *float64 `json:"jitter"` // population standard deviation

	// DriftPct is the change of P99 from the golden file, in a preflight.
	DriftPct *float64 `json:"drift_pct,omitempty"`

	// Curve holds the value at each of CurvePermille, for plots.
	Curve []float64 `json:"curve,omitempty"`
}

var curvePermille = []int{0, 100, 250, 500, 750, 900, 950, 980, 990, 995, 999, 1000}

// CurvePermille returns the quantiles of Metric.Curve, in thousandths.
func CurvePermille() []int { return slices.Clone(curvePermille) }

// Summarize returns the Metric of values, which it sorts in place.
func Summarize(values []float64) Metric {
	s := stats.Of(values)
	if len(s) == 0 {
		return Metric{}
	}
	m := Metric{
		N: len(s), Mean: Figure(s.Mean()), Jitter: Figure(s.Jitter()),
		Min: Figure(s[0]), Max: Figure(s[len(s)-1]),
		P50: Figure(s.Percentile(50)), P90: Figure(s.Percentile(90)), P95: Figure(s.Percentile(95)), P99: Figure(s.Percentile(99)),
	}
	for _, q := range curvePermille {
		m.Curve = append(m.Curve, s.Quantile(q, 1000))
	}
	return m
}

// Stat returns the figure that JSON calls name, such as "p99", or nil.
func (m Metric) Stat(name string) *float64 {
	switch name {
	case "mean":
		return m.Mean
	case "min":
		return m.Min
	case "p50":
		return m.P50
	case "p90":
		return m.P90
	case "p95":
		return m.P95
	case "p99":
		return m.P99
	case "max":
		return m.Max
	}
	return nil
}

// Figure returns a pointer to v, or nil if v is NaN or infinite.
func Figure(v float64) *float64 {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return nil
	}
	return &v
}
