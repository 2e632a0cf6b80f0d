package regress

import (
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/metrics"
)

// atFault returns the figure of the first gate on a time that has the verdict of a run which did not pass.
func (d Decision) atFault() (figure.Key, bool) {
	i := slices.IndexFunc(d.Gates, func(g report.Gate) bool {
		return g.Result == d.Verdict && (g.DriftPct != nil || g.Stage == ObjectiveStage)
	})
	if i < 0 || d.Verdict == report.Pass {
		return figure.Key{}, false
	}
	return figure.Parse(d.Gates[i].Metric), true
}

// stalls returns the gate on rare long waits that has risen most, if one did not pass.
func (d Decision) stalls() (g report.Gate, found bool) {
	for _, other := range d.Gates {
		if other.Stage == TailStage && other.Result != report.Pass && (!found || *other.DriftPct > *g.DriftPct) {
			g, found = other, true
		}
	}
	return g, found
}

// Slowest returns the requests that show best what is wrong with a run, or nil if nothing is. Rare
// stalls come first, since no figure shows which requests they were.
func (d Decision) Slowest(s metrics.Summary) []report.SlowRequest {
	key, found := d.atFault()
	if !found {
		return nil
	}
	if g, found := d.stalls(); found {
		key.Metric = g.Metric
	}
	switch key.Metric {
	case report.MetricTTFT, report.TotalSlowFraction:
		return s.Slowest[report.MetricTTFT]
	case report.MetricITL, report.TotalLongGapFraction:
		return s.Slowest[report.MetricITL]
	}
	return s.Slowest[report.MetricE2E]
}

// LengthAtFault returns the prompt length at which a run that did not pass shows that best.
func LengthAtFault(d Decision, s metrics.Summary) (length int, found bool) {
	key, found := d.atFault()
	if slowest := d.Slowest(s); key.Group.Number() == 0 && slowest != nil {
		return slowest[0].Length, true
	}
	return key.Group.Number(), found
}
