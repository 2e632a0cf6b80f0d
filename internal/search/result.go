package search

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// interval returns that of the edge, as short numbers that hold the result. Both are 0 if there is none.
func (s *Search) interval() (low, high float64) {
	best := s.best()
	if best == nil {
		return 0, 0
	}
	low, high = s.Edge.Interval()
	if allowed := s.allowed(); !math.IsInf(allowed, 1) { // the steps show how much its burst forgives, and not the limit
		high = allowed * (1 + behindShare)
	}
	short := func(load float64) float64 {
		if s.Edge.Whole {
			return math.Floor(load)
		}
		return stats.Round(load, loadDigits)
	}
	return min(max(short(low), s.Edge.unit()), best.Load), max(short(high), best.Load)
}

// Summary returns the figures of the result's step, or else of the last one.
func (s *Search) Summary() (summary metrics.Summary, passed bool) {
	best := s.best()
	if best == nil {
		if len(s.Steps) > 0 {
			summary = s.Steps[len(s.Steps)-1].Summary
			summary.Totals.CostPerMillionOutputTokens = nil
		}
		return summary, false
	}
	summary = best.Summary
	summary.Metrics = maps.Clone(summary.Metrics)
	t := &summary.Totals
	s.record(t, best.Load)
	low, high := s.interval()
	t.MaxRequestsPerS, t.MaxLoadLow, t.MaxLoadHigh = t.RequestsPerS, &low, report.Figure(high)
	if s.Demand > 0 {
		t.Replicas = new(s.replicas(best.Load))
	}
	return summary, true
}

func (s *Search) replicas(load float64) float64 { return max(math.Ceil(s.Demand/load-1e-9), 1) }

// result returns what the search found.
func (s *Search) result() regress.HighestLoad {
	r := regress.HighestLoad{Name: s.Total, Unit: s.Unit, Limits: s.Limits, Steady: !s.fromEmpty}
	best := s.best()
	if best == nil {
		return r
	}
	r.Load, r.Scatter = best.Load, s.lightest().scatter()
	r.Low, r.High = s.interval()
	if s.fromEmpty { // the rule of its baseline took the nearest steps
		_, fails := s.Edge.Bounds()
		r.Low, r.High = r.Load, min(fails, r.Load*Resolution)
	}
	name := report.TotalOutputTokensPerS
	if best.Totals.OutputTokensPerS == nil {
		name = report.TotalRequestsPerS
	}
	if s.Closed || !s.fromEmpty {
		r.Served = map[string][]float64{name: {best.Figure(name, "")}}
	}
	r.Blur = best.blur()
	for _, step := range s.Steps {
		r.Hosts = append(r.Hosts, step.Host)
	}
	return r
}

// SeriesNames returns the series that a golden file must hold.
func (s *Search) SeriesNames() []string { return s.result().SeriesNames() }

// Entry returns what the golden file keeps of the search.
func (s *Search) Entry(prompts map[string]baseline.Prompt) regress.Entry {
	return cmp.Or(s.old, s).result().Entry(prompts)
}

// scatter returns how much the server's pace varied, as a share.
func (s *Step) scatter() float64 {
	metric := report.MetricTPOT
	if s.Figure(metric, "p50") == 0 {
		metric = report.MetricE2E
	}
	return max(s.Figure(metric, "p90")/max(s.Figure(metric, "p50"), math.SmallestNonzeroFloat64)-1, 0) / 2
}

// Decide says what the search found, and holds that to the baseline.
func (s *Search) Decide() regress.Decision {
	best := s.best()
	if best == nil {
		return s.decideOnNoPass()
	}
	var d regress.Decision
	if s.Baseline.IsFromEmpty() {
		d = s.decideFromEmpty()
	} else {
		d = s.result().Judge(s.Baseline)
	}
	if s.unfinished != "" && d.Verdict != report.Fail {
		d.Verdict, d.Gates[0].Result = report.Inconclusive, report.Inconclusive
		d.Reasons = []string{"the search did not finish, since " + s.unfinished}
		d.Advice = []remark.Advice{remark.Rerun("give it more time, or set search.min and search.max near the edge, and then")}
	}
	d.Gates = append(d.Gates, best.Gates...)

	remarks := s.describe(best)
	if failed := s.firstFailure(best.Load); failed != nil && failed.Pooled.Doubts != nil && !failed.isRateLimited() {
		remarks.Notef("at %s %s", s.Words(failed.Load), failed.Pooled.Doubts[0])
	} else if failed != nil {
		cause := regress.Bottleneck(s.lightest().Summary, failed.Summary, failed.Gates)
		if d.Stage = cause.Stage; d.Stage != "" {
			name := map[string]string{report.StageRateLimit: "a rate limit"}[cause.Stage]
			remarks.Notef("at %s the bottleneck is %s: %s", s.Words(failed.Load), cmp.Or(name, cause.Stage), cause.Evidence)
		}
	}
	remarks.Add(s.worth(best))
	remarks.Routinef("the requests and metrics of this report are those of step %d, at %s", best.Number, s.Words(best.Load))
	remarks.Add(d.List)
	d.List = remarks
	return d
}

// decideFromEmpty opens with the result of the steady state, and takes its verdict from the steps that were like the baseline's.
func (s *Search) decideFromEmpty() regress.Decision {
	own := s.result().Judge(regress.Baseline{}).Gates[0]
	var d regress.Decision
	switch {
	case s.old == nil: // the search is unfinished
	case s.old.best() == nil:
		d = s.old.decideOnNoPass()
	default:
		d = s.old.result().Judge(s.Baseline)
	}
	if s.old != nil {
		d.Gates[0].Stat = report.FromEmpty
		d.Add(regress.FromEmptyRemarks("steps"))
	}
	own.Result = d.Verdict
	d.Gates = slices.Insert(d.Gates, 0, own)
	return d
}

// decideOnNoPass takes the step at the lowest load that failed, if one did. A search that ended early
// proves nothing, unless that step had no answer at all.
func (s *Search) decideOnNoPass() regress.Decision {
	d := regress.Decision{Verdict: report.Inconclusive, Gates: []report.Gate{{Metric: s.Total, Unit: s.Unit, Stage: "search"}}}
	failed, why := s.firstFailure(0), cmp.Or(s.unfinished, s.ceiling)
	if failed == nil || why != "" && (failed.Requests.OK > 0 || failed.Requests.Failed == 0) {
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

// describe gives the result, and what it means for the demand.
func (s *Search) describe(best *Step) (remarks remark.List) {
	low, high := s.interval()
	bounded := !math.IsInf(high, 1)
	switch {
	case bounded:
		remarks.Notef("the highest load is %s, with a 90%% interval from %s to %s", s.Words(best.Load), stats.Short(low), stats.Short(high))
	case s.ceiling != "":
		remarks.Warnf("the server takes at least %s; a higher load could not be judged, since %s", s.Words(best.Load), s.ceiling)
	case s.unfinished == "":
		remarks.Warnf("the server takes at least %s, and the search stopped there, at search.max", s.Words(best.Load))
	}
	if s.Demand == 0 {
		return remarks
	}
	replicas := stats.Count(int(s.replicas(best.Load)), "replica")
	if fewest, most := s.replicas(high), s.replicas(low); !bounded {
		replicas = "at most " + replicas
	} else if fewest < most {
		replicas += fmt.Sprintf(" (%.0f to %.0f, by the interval)", fewest, most)
	}
	remarks.Notef("a demand of %s takes %s, if the load is spread evenly and none is spare", s.Words(s.Demand), replicas)
	return remarks
}

// worth warns of a result that rests on too little, and says what would settle it.
func (s *Search) worth(best *Step) (remarks remark.List) {
	const wide, wanted = 1.25, 1.1 // ratios of the interval's ends
	if o, thin := best.thinObjective(); thin {
		remarks.Warnf("the step at %s has too few samples for a %s, only %d, so its slowest request decides: raise search.step_s", s.Words(best.Load), o.Stat, o.Samples)
	}
	if low, high := s.interval(); high-s.Edge.unit() > wide*low && !math.IsInf(high, 1) {
		longer := math.Pow(math.Log(high/low)/math.Log(wanted), 2)
		step := time.Duration(longer * float64(s.window(best.Load, Narrowing)))
		remarks.Warnf("the interval is wide, from %d requests in %v: to narrow it to about 5%% each way takes a long run of %v, with search.step_s %.0f",
			best.Requests.Scheduled, best.Length.Round(time.Second), (ConfirmTimes * step).Round(time.Second), math.Ceil(step.Seconds()))
	}
	for _, step := range s.Steps {
		if step.Verdict == report.Fail && step.Load*stray < best.Load {
			remarks.Warnf("step %d failed at only %s (%s), so the server or its host is not steady", step.Number, s.Words(step.Load), step.Why)
		}
	}
	if slow, quick := s.changeOfPace(); slow != nil {
		remarks.Warnf("the server's speed changed during the search, so the result may not hold for long: a token took %s ms in step %d, and %s in step %d with no less load; is its host shared?",
			stats.Short(slow.perToken()), slow.Number, stats.Short(quick.perToken()), quick.Number)
	}
	return remarks
}

// changeOfPace returns two steps of which the one with no more load had far slower tokens, or nil.
func (s *Search) changeOfPace() (slow, quick *Step) {
	const fewest = 8 // requests
	worst := regress.Gross
	for i := range s.Steps {
		for k := range s.Steps {
			a, b := &s.Steps[i], &s.Steps[k]
			alike := a.Load <= b.Load && min(a.Requests.OK, b.Requests.OK) >= fewest && b.perToken() > 0 && a.Flow.OfferedPerS <= 1.1*b.Flow.OfferedPerS
			if alike && !a.behind && a.perToken()/b.perToken() > worst {
				slow, quick, worst = a, b, a.perToken()/b.perToken()
			}
		}
	}
	return slow, quick
}

func (s *Step) perToken() float64 { return s.Figure(report.MetricTPOT, "p50") }
