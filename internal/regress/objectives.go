package regress

import (
	"fmt"
	"math"
	"strconv"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

var mendFailures = remark.Rerun("see the warnings, and each request in requests.jsonl; fix the server or the settings, and then")

// Objectives applies the gates that need no baseline.
func (l Limits) Objectives(s metrics.Pooled) Decision {
	d := Decision{Verdict: report.Pass}
	q := s.Requests
	if q.Scheduled == 0 {
		d.fail("the workload gave no request to measure")
		return d
	}
	failures := report.Gate{Metric: report.TotalFailedFraction, Unit: "fraction", Stage: "failures",
		Value: new(failedShare(q)), Limit: &l.FailedFraction}
	if len(q.Failures) > 0 {
		failures.Detail = fmt.Sprintf("%d of %d requests failed, most often with %s", q.Failed, q.Scheduled, q.Failures[0].Example)
	}
	if q.Unsent > 0 && q.Failed > 0 {
		failures.Detail += fmt.Sprintf("; %d more were not sent", q.Unsent)
	}
	d.addCeiling(failures, "serving.max_failed_fraction")
	if q.OK+q.Cancelled == 0 && d.Verdict == report.Pass {
		d.fail("no request completed; " + failures.Detail)
	}
	for _, model := range s.Models {
		d.addModelFailures(model, l.FailedFraction)
	}
	d.addDropped(s.Dropped, q.Scheduled, l.FailedFraction)
	for _, o := range s.Objectives {
		g := report.Gate{Metric: o.Group.Of(o.Metric), Stat: o.Stat, Unit: "ms", Stage: ObjectiveStage, Value: o.Value, Limit: new(stats.Millis(o.Limit))}
		d.addCeiling(g, "serving.slo."+o.Metric)
		if o.IsWorst {
			d.Warnf("%s is the worst of only %d samples, so one slow request decides it: raise serving.num_requests", g.Label(), o.Samples)
		}
		if o.Metric == report.MetricITL {
			d.Notef("serving.slo.itl_ms is held against the %s of all gaps between chunks, but goodput holds each request's mean gap to it, "+
				"so the two can disagree; for an objective on each request's speed, use serving.slo.tpot_ms", o.Stat)
		}
	}
	return d
}

// failedShare is of the requests whose clients stayed. One that was never sent counts as failed.
func failedShare(q report.Requests) float64 {
	stayed := q.Scheduled - q.Cancelled
	return float64(stayed-q.OK) / float64(max(stayed, 1))
}

// addModelFailures keeps a rare model that always fails from hiding in the whole run's share. Its requests are
// fewer, so its limit is wider by what chance does to so many.
func (d *Decision) addModelFailures(model metrics.ModelRequests, mayFail float64) {
	if model.Failed == 0 {
		return
	}
	const deviations = 3
	limit := mayFail + deviations*math.Sqrt(mayFail*(1-mayFail)/float64(model.Scheduled))
	d.addCeiling(report.Gate{
		Metric: model.Of(report.TotalFailedFraction), Unit: "fraction", Stage: "failures", Value: new(failedShare(model.Requests)), Limit: &limit,
		Detail: fmt.Sprintf("%d of its %d requests failed, most often with %s; the limit is serving.max_failed_fraction, widened by what chance does to so few", model.Failed, model.Scheduled, model.Failures[0].Example),
	}, "")
}

// addDropped fails a run in which the server dropped more requests than may fail. tare
// resent them, so they are not among the failures. One, or one in a hundred, can be a close
// that crossed a request.
func (d *Decision) addDropped(dropped, requests int, mayFail float64) {
	if dropped == 0 {
		return
	}
	const byChance = 0.01
	d.addCeiling(report.Gate{
		Metric: report.TotalDroppedFraction, Unit: "fraction", Stage: "failures",
		Value: new(float64(dropped) / float64(requests)), Limit: new(max(mayFail, byChance, 1/float64(requests))),
		Detail: fmt.Sprintf("the server reset the connection of %d of %d requests, which were resent, and stale connections do not explain that", dropped, requests),
	}, "")
}

// addCeiling adds a gate whose value may not exceed its limit, which a setting may give.
func (d *Decision) addCeiling(g report.Gate, setting string) {
	g.Result = report.Pass
	g.Blames = "server"
	if g.Value == nil || *g.Value > *g.Limit {
		g.Result = report.Fail
		got := "has no samples"
		if g.Value != nil {
			got = "is " + decimal(*g.Value)
		}
		reason := fmt.Sprintf("%s %s, want at most %s", g.Label(), got, decimal(*g.Limit))
		if setting != "" {
			reason += " (" + setting + ")"
		}
		if g.Detail != "" {
			reason += "; " + g.Detail
		}
		g.Reason = reason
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
