package search

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// Result returns what the search found.
func (s *Search) Result() regress.HighestLoad {
	r := regress.HighestLoad{Name: s.Total, Limits: s.Limits}
	r.Load, _ = s.Edge.Bounds()
	r.Low, r.High = s.Edge.Range()
	for _, step := range s.Steps {
		r.Hosts = append(r.Hosts, step.Host)
		if s.Closed && step.Load == r.Load && step.Verdict == report.Pass {
			name := report.TotalOutputTokensPerS
			if step.Totals.OutputTokensPerS == nil {
				name = report.TotalRequestsPerS
			}
			r.Served = map[string][]float64{name: append(r.Served[name], step.Figure(name, ""))}
		}
	}
	if len(s.Steps) > 0 {
		r.Scatter = s.lightest().scatter()
	}
	return r
}

// scatter returns how much the server's pace varied, as a share.
func (s *Step) scatter() float64 {
	metric := report.MetricTPOT
	if s.Figure(metric, "p50") == 0 {
		metric = report.MetricE2E
	}
	return (s.Figure(metric, "p90")/max(s.Figure(metric, "p50"), math.SmallestNonzeroFloat64) - 1) / 2
}

// Decide says what the search found, and holds that to the baseline.
func (s *Search) Decide() regress.Decision {
	passes, fails := s.Edge.Bounds()
	best, failed := s.at(passes, report.Pass), s.at(fails, report.Fail)
	if best == nil {
		return s.decideOnNoPass(failed)
	}
	d := s.Result().Judge(s.Baseline)
	if s.unfinished != "" && d.Verdict != report.Fail {
		d.Verdict, d.Gates[0].Result = report.Inconclusive, report.Inconclusive
		d.Reasons = []string{"the search did not finish, since " + s.unfinished}
		d.Advice = []remark.Advice{remark.Rerun("give it more time, or set search.min and search.max near the edge, and then")}
	}
	d.Gates = append(d.Gates, best.Gates...)

	remarks := s.describe(best, failed)
	var cause regress.Diagnosis
	if failed != nil {
		cause = regress.Bottleneck(s.lightest().Summary, failed.Summary, failed.Gates)
	}
	if cause.Stage != "" {
		d.Stage = cause.Stage
		remarks.Notef("at %s the bottleneck is %s: %s", s.Words(fails), cause.Stage, cause.Evidence)
	}
	remarks.Routinef("the requests and metrics of this report are those of the last step at %s", s.Words(best.Load))
	remarks.Add(d.List)
	d.List = remarks
	return d
}

// decideOnNoPass takes the step at the lowest load that failed, if one did. A search that ended early
// proves nothing, unless that step had no answer at all.
func (s *Search) decideOnNoPass(failed *Step) regress.Decision {
	d := regress.Decision{Verdict: report.Inconclusive, Gates: []report.Gate{{Metric: s.Total, Stage: "search"}}}
	why := cmp.Or(s.unfinished, s.ceiling)
	if failed == nil || why != "" && failed.Requests.OK > 0 {
		d.Reasons = []string{"no load passed before the search ended, since " + why}
	} else {
		d.Verdict = report.Fail
		d.Reasons = []string{fmt.Sprintf("no load passed, down to %s: %s", s.Words(failed.Load), failed.Why)}
		d.Gates = append(d.Gates, failed.Gates...)
		d.Advise(remark.Rerun("fix the server, or change the objectives or search.min, and then"))
	}
	d.Gates[0].Result = d.Verdict
	return d
}

func (s *Search) describe(best, failed *Step) (remarks remark.List) {
	low, high := s.Edge.Range()
	switch {
	case failed != nil && !math.IsInf(high, 1):
		remarks.Notef("the highest load is %s; noise leaves a range from %s to %s", s.Words(best.Load), stats.Short(low), stats.Short(high))
	case failed != nil:
		remarks.Notef("the highest load is %s; noise leaves a range from %s up", s.Words(best.Load), stats.Short(low))
	case s.ceiling != "":
		remarks.Warnf("the server takes at least %s; a higher load could not be judged, since %s", s.Words(best.Load), s.ceiling)
	case s.unfinished == "":
		remarks.Warnf("the server takes at least %s, and the search stopped there, at search.max", s.Words(best.Load))
	}
	if o, thin := best.thinObjective(); thin {
		remarks.Warnf("a step at %s has too few samples for a %s, only %d, so its slowest request decides: raise search.step_s", s.Words(best.Load), o.Stat, o.Samples)
	}
	const requestsInAStep = 5 // one after another
	if took := best.Figure(report.MetricE2E, "p50"); took*requestsInAStep > stats.Millis(s.StepLength) {
		remarks.Warnf("a request takes %s ms, so a step is too short to show whether a queue grows: raise search.step_s to %.0f or more",
			stats.Short(took), math.Ceil(took*requestsInAStep/1000))
	}
	return remarks
}
