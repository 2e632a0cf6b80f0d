package regress

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/metrics"
)

// judgeObjectives applies the gates that need no baseline.
func judgeObjectives(s metrics.Summary, cfg config.Serving) Decision {
	d := Decision{Verdict: report.Pass}
	q := s.Requests
	failures := report.Gate{Metric: report.TotalFailedFraction, Unit: "fraction", Stage: "failures",
		Value: report.Figure(float64(q.Scheduled-q.OK) / float64(q.Scheduled)), Limit: &cfg.MaxFailedFraction}
	if len(q.Failures) > 0 {
		failures.Detail = fmt.Sprintf("%d of %d requests failed, most often with %s", q.Failed, q.Scheduled, q.Failures[0].Example)
	}
	d.addCeiling(failures, "serving.max_failed_fraction")
	if q.OK == 0 && d.Verdict == report.Pass {
		d.fail("no request completed; " + failures.Detail)
	}
	for _, o := range []struct {
		metric string
		limit  time.Duration
	}{{report.MetricTTFT, cfg.SLO.TTFT}, {report.MetricITL, cfg.SLO.ITL}, {report.MetricE2E, cfg.SLO.E2E}} {
		if o.limit > 0 {
			d.addCeiling(report.Gate{Metric: o.metric, Stat: "p99", Unit: "ms", Stage: ObjectiveStage,
				Value: s.Metrics[o.metric].P99, Limit: new(sample.Millis(o.limit))}, "serving.slo."+o.metric)
		}
	}
	return d
}

// addCeiling adds a gate whose value may not exceed its limit, which setting gives.
func (d *Decision) addCeiling(g report.Gate, setting string) {
	g.Result = report.Pass
	g.Blames = "server"
	if g.Value == nil || *g.Value > *g.Limit {
		g.Result = report.Fail
		got := "has no samples"
		if g.Value != nil {
			got = "is " + decimal(*g.Value)
		}
		reason := fmt.Sprintf("%s %s, want at most %s (%s)", g.Label(), got, decimal(*g.Limit), setting)
		if g.Detail != "" {
			reason += "; " + g.Detail
		}
		d.fail(reason)
	}
	d.Gates = append(d.Gates, g)
}

func (d *Decision) fail(reason string) {
	d.Verdict = report.Fail
	d.Reasons = append(d.Reasons, reason)
}

// decimal prints v to six places at most, with no exponent.
func decimal(v float64) string { return strconv.FormatFloat(math.Round(v*1e6)/1e6, 'f', -1, 64) }
