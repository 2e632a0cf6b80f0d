package fidelity

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/tell"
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
func p99s(r *report.Report) map[string][][]float64 {
	series := map[string][][]float64{}
	for name, m := range r.Metrics {
		if m.P99 != nil {
			series[p99Series(name)] = [][]float64{{max(*m.P99, smallestStored)}}
		}
	}
	return series
}

// showDrift compares each p99 with that of the run that began the golden file, so
// that updates cannot hide a slow rise. It leaves the verdict alone.
func showDrift(r *report.Report, golden *tell.Golden) {
	if golden.File == nil {
		if len(golden.Differences) > 0 {
			r.Notes = append(r.Notes, "no drift is shown: "+golden.Missing())
		}
		return
	}
	for _, name := range slices.Sorted(maps.Keys(r.Metrics)) {
		m, rounds := r.Metrics[name], golden.File.Runs[0].Series[p99Series(name)]
		if m.P99 == nil || len(rounds) == 0 {
			continue
		}
		base := rounds[0][0]
		m.DriftPct = report.Figure(100 * (*m.P99 - base) / base)
		r.Metrics[name] = m
		if i := slices.IndexFunc(r.Gates, func(g report.Gate) bool { return g.Metric == name }); i >= 0 {
			r.Gates[i].Baseline, r.Gates[i].DriftPct = &base, m.DriftPct
		}
		if *m.P99 > clearRiseFactor*base && *m.P99 > base+clearRiseMS {
			r.Warnings = append(r.Warnings, fmt.Sprintf("%s p99 rose from %.3f ms in the baseline to %.3f ms", name, base, *m.P99))
		}
	}
}
