package metrics

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

// driftRemarks sets the last quarter of a timed round beside the first.
func driftRemarks(round []served, streams bool, cfg settings.Gates) (remarks remark.List) {
	const minRequests = 16
	if len(round) < minRequests {
		return remarks
	}
	byDue := func(a, b served) int { return cmp.Compare(a.due, b.due) }
	first, last := slices.MinFunc(round, byDue).due, slices.MaxFunc(round, byDue).due
	quarter := last.Sub(first) / 4
	var changes, worse []string
	for _, figure := range []struct {
		metric string
		of     func(served) float64
	}{
		{report.MetricTTFT, func(r served) float64 { return stats.Millis(r.ttft) }},
		{report.MetricTPOT, func(r served) float64 { return float64(r.tpotMS) }},
		{report.MetricE2E, func(r served) float64 { return stats.Millis(r.e2e) }},
	} {
		var early, late []float64
		for _, r := range round {
			switch v := figure.of(r); {
			case v > 0 && r.due.Sub(first) <= quarter:
				early = append(early, v)
			case v > 0 && last.Sub(r.due) <= quarter:
				late = append(late, v)
			}
		}
		before, after := stats.Of(early), stats.Of(late)
		if len(before) == 0 || len(after) == 0 || !streams && figure.metric != report.MetricE2E {
			continue
		}
		from, to := before.Percentile(50), after.Percentile(50)
		changes = append(changes, fmt.Sprintf("%s p50 from %.3f to %.3f (%+.1f%%)", figure.metric, from, to, 100*(to-from)/from))
		floor := report.Define(figure.metric).Floor * stats.Millis(cfg.TTFT.NoiseFloor)
		if to > before.Percentile(90) && to-from > max(from*cfg.Serving.LatencyLimitPct/100, floor) {
			worse = append(worse, figure.metric)
		}
	}
	if changes != nil {
		remarks.Notef("drift from the first quarter of the round to the last: %s", strings.Join(changes, ", "))
	}
	// Only work that is alike all along can show a server that changes.
	s := cfg.Serving
	if worse != nil && s.TraceFile == "" && s.RequestsFile == "" && !slices.ContainsFunc(round, func(r served) bool { return r.later }) {
		remarks.Warnf("the server got slower as the run went on, in %s: see the drift, and the timeline in the page", strings.Join(worse, " and "))
	}
	return remarks
}
