package regress

import (
	"fmt"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
)

// Unsettled says why a decision against a baseline leaves the question open, if it does: it is inconclusive, or
// passes a median or a throughput in which it could not have seen twice the limit.
func (l Limits) Unsettled(d Decision) string {
	if d.Verdict == report.Inconclusive {
		return "the run is INCONCLUSIVE against its baseline"
	}
	for _, g := range d.Gates {
		key := figure.Parse(g.Metric + " " + g.Stat)
		definition := report.Define(key.Metric)
		isTypical := g.Stat == "p50" || definition.HigherIsBetter
		if d.Verdict != report.Pass || !isTypical || g.DriftPct == nil {
			continue
		}
		limitPct := signOf(definition) * risePct(ratioOf(l.Cost(key, *g.Baseline), definition), 1)
		if g.DetectablePct == nil || *g.DetectablePct > 2*limitPct {
			return fmt.Sprintf("the run passes its baseline, but could not have seen twice the limit of %s", g.Label())
		}
	}
	return ""
}
