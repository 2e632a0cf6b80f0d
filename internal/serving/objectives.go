package serving

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/ground/settings"
)

// Objectives adds the gates that need no baseline to r, and reports whether they pass.
func Objectives(r *report.Report, cfg settings.Gates) (met bool) {
	met = true
	add := func(g report.Gate, setting string) {
		g.Result, g.Blames = report.Pass, "server"
		if g.Value == nil || *g.Value > *g.Limit {
			g.Result, met = report.Fail, false
			got := "has no samples"
			if g.Value != nil {
				got = "is " + decimal(*g.Value)
			}
			r.Reasons = append(r.Reasons, strings.TrimSuffix(fmt.Sprintf("%s %s, want at most %s (%s); %s", g.Label(), got, decimal(*g.Limit), setting, g.Detail), "; "))
		}
		r.Gates = append(r.Gates, g)
	}
	q := r.Requests
	failures := report.Gate{Metric: "failed_fraction", Unit: "fraction", Stage: "failures",
		Value: report.Figure(float64(q.Scheduled-q.OK) / float64(q.Scheduled)), Limit: &cfg.Serving.MaxFailedFraction}
	if len(q.Failures) > 0 {
		failures.Detail = fmt.Sprintf("%d of %d requests failed, most often with %s", q.Failed, q.Scheduled, q.Failures[0].Example)
	}
	add(failures, "serving.max_failed_fraction")
	if q.OK == 0 && met {
		met, r.Reasons = false, append(r.Reasons, "no request completed; "+failures.Detail)
	}
	slo := cfg.Serving.SLO
	for _, o := range []struct {
		metric string
		limit  time.Duration
	}{{TTFT, slo.TTFT}, {ITL, slo.ITL}, {E2E, slo.E2E}} {
		if o.limit > 0 {
			add(report.Gate{Metric: o.metric, Stat: "p99", Unit: "ms", Stage: "objective",
				Value: r.Metrics[o.metric].P99, Limit: new(sample.Millis(o.limit))}, "serving.slo."+o.metric)
		}
	}
	return met
}

// decimal prints v to six places at most, with no exponent.
func decimal(v float64) string { return strconv.FormatFloat(math.Round(v*1e6)/1e6, 'f', -1, 64) }
