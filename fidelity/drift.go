package fidelity

import (
	"maps"
	"slices"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
)

// A rise of a p99 is clear when it is past both of these. Small p99s double from
// one run to the next for no reason.
const (
	clearRiseFactor = 1.5
	clearRiseMS     = 1
)

// smallestStored is the resolution of a golden file, in milliseconds.
const smallestStored = 0.001

func p99Series(metric string) string { return metric + " p99" }

// p99s returns what a preflight stores.
func p99s(s metrics.Summary) map[string]baseline.Rounds {
	series := map[string]baseline.Rounds{}
	for name, m := range s.Metrics {
		if m.P99 != nil {
			series[p99Series(name)] = baseline.Rounds{{max(*m.P99, smallestStored)}}
		}
	}
	return series
}

// withDrift compares each p99 with that of the run that began the golden file, so
// that updates cannot hide a slow rise. It leaves the verdict alone.
func withDrift(s metrics.Summary, d regress.Decision, b regress.Baseline) (metrics.Summary, regress.Decision) {
	if b.File == nil {
		if len(b.Differences) > 0 {
			d.Routinef("no drift is shown: %s", b.Missing())
		}
		return s, d
	}
	s.Metrics = maps.Clone(s.Metrics)
	d.Gates = slices.Clone(d.Gates)
	for _, name := range slices.Sorted(maps.Keys(s.Metrics)) {
		m, rounds := s.Metrics[name], b.File.Runs[0].Series[p99Series(name)]
		if m.P99 == nil || len(rounds) == 0 {
			continue
		}
		base := rounds[0][0]
		m.DriftPct = report.Figure(100 * (*m.P99 - base) / base)
		s.Metrics[name] = m
		if i := slices.IndexFunc(d.Gates, func(g report.Gate) bool { return g.Metric == name }); i >= 0 {
			d.Gates[i].Baseline = &base
			d.Gates[i].DriftPct = m.DriftPct
		}
		if *m.P99 > clearRiseFactor*base && *m.P99 > base+clearRiseMS {
			d.Warnf("%s p99 rose from %.3f ms in the baseline to %.3f ms", name, base, *m.P99)
		}
	}
	return s, d
}
