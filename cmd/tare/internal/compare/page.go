package compare

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/stats"
)

// WritePage writes the page that an output folder has, with BEFORE as the baseline. It links
// to each run's Dir.
func (r *Result) WritePage(w io.Writer) error {
	var comparisons []report.Comparison
	for _, check := range r.Checks {
		comparisons = append(comparisons, report.Comparison{Result: check.asReport(), Runs: slices.Concat(check.before, check.after)})
	}
	return report.WriteComparison(w, comparisons)
}

// WriteMarkdown writes the conclusion, and the summary that a run has for each test.
func (r *Result) WriteMarkdown(w io.Writer) error {
	found := r.findings()
	_, conclusion := found.conclusion()
	if _, err := fmt.Fprintf(w, "\n## tare compare\n\n%s\n", escape.Line(conclusion)); err != nil {
		return err
	}
	for _, check := range r.Checks {
		if err := check.asReport().WriteMarkdown(w); err != nil {
			return err
		}
	}
	return nil
}

// asReport returns the comparison as one run, whose figures are the medians of the runs after.
func (check *Check) asReport() *report.Report {
	r := &report.Report{Name: check.Name, Notes: check.Notes}
	check.addVerdict(r)
	newest := check.newest
	if len(check.after) > 0 {
		newest = check.after[len(check.after)-1]
	}
	r.Check, r.Time = newest.Check, newest.Time
	r.Definitions, r.Percentiles, r.Workload = newest.Definitions, newest.Percentiles, newest.Workload
	r.Server, r.ServerVersion, r.Machine, r.Clock = newest.Server, newest.ServerVersion, newest.Machine, newest.Clock
	r.Commit = cmp.Or(revisions(check.after), newest.Commit)
	if len(check.after) == 0 {
		return r
	}
	r.Metrics = medianMetrics(check.after)
	for _, run := range check.after {
		r.Requests.Scheduled += run.Requests.Scheduled
		r.Requests.OK += run.Requests.OK
		r.Requests.Failed += run.Requests.Failed
	}
	if len(check.Refusals) > 0 {
		return r
	}
	r.Totals.OutputTokensPerS = medianOf(check.after, func(run *report.Report) *float64 { return run.Totals.OutputTokensPerS })
	r.Totals.RequestsPerS = medianOf(check.after, func(run *report.Report) *float64 { return run.Totals.RequestsPerS })
	r.Baseline = &report.Baseline{Path: "BEFORE", Found: true, Commit: revisions(check.before), RecordedAt: check.before[0].Time, Rounds: check.Before}
	r.Stages = check.stages(r)
	for _, c := range check.Changes {
		if c.rule.role != background {
			g := c.asGate()
			g.Reason = check.finding(c)
			r.Gates = append(r.Gates, g)
		}
	}
	return r
}

func (check *Check) addVerdict(r *report.Report) {
	var found findings
	found.add(*check)
	found.refused = check.Refusals
	verdict, conclusion := found.conclusion()
	r.Verdict = verdict
	switch r.Verdict {
	case report.Fail:
		r.Reasons = slices.Concat(found.failing, found.regressions)
		r.Warnings = found.open
	case report.Inconclusive:
		r.Reasons = slices.Concat([]string{conclusion}, found.refused, found.few, found.open)
	default:
		r.Warnings = found.open
	}
	r.Notes = slices.Concat(r.Notes, found.better, found.worse)
}

func (c *Change) asGate() report.Gate {
	stat, isRatio := strings.CutSuffix(c.Stat, ofRatios)
	g := report.Gate{
		Metric: c.Metric, Stat: stat, Unit: report.Define(c.Metric).Unit, Result: report.Pass,
		Value: report.Figure(stats.Median(c.After)), Baseline: report.Figure(stats.Median(c.Before)), DriftPct: report.Figure(100 * (c.ratio() - 1)),
		LowPct: c.lowPct, HighPct: c.highPct, Improved: c.Reading == Better,
	}
	if isRatio {
		g.Unit = "ratio"
	}
	if len(c.Before) > 0 {
		g.Band = &report.Band{Low: slices.Min(c.Before), High: slices.Max(c.Before)}
	}
	tolerated := c.least()
	if c.rule.higher {
		tolerated = -tolerated
	}
	g.Limit = report.Figure(stats.Median(c.Before) + tolerated)
	switch {
	case c.Regression:
		g.Result = report.Fail
	case c.Reading == Inconclusive:
		g.Result = report.Inconclusive
	}
	return g
}

// stages returns the medians of the runs' own stages or, for runs with none, of those that the server and the harness timed.
func (check *Check) stages(after *report.Report) (stages []report.Stage) {
	add := func(name string, figure func(*report.Report) *float64) {
		if now := medianOf(check.after, figure); now != nil {
			stages = append(stages, report.Stage{Name: name, MS: *now, BeforeMS: medianOf(check.before, figure)})
		}
	}
	for _, stage := range check.after[len(check.after)-1].Stages {
		add(stage.Name, func(run *report.Report) *float64 {
			if i := slices.IndexFunc(run.Stages, func(s report.Stage) bool { return s.Name == stage.Name }); i >= 0 {
				return &run.Stages[i].MS
			}
			return nil
		})
	}
	if slices.ContainsFunc(stages, func(s report.Stage) bool { return s.BeforeMS != nil }) {
		return stages
	}
	stages = nil
	for _, name := range after.StageMetrics() {
		add(after.MetricLabel(name), func(run *report.Report) *float64 { return run.Metrics[name].P50 })
	}
	return stages
}

// medianOf returns the median of a figure over the runs that have it, or nil.
func medianOf(runs []*report.Report, figure func(*report.Report) *float64) *float64 {
	var found []float64
	for _, run := range runs {
		if v := figure(run); v != nil {
			found = append(found, *v)
		}
	}
	return report.Figure(stats.Median(found))
}

func medianMetrics(runs []*report.Report) map[string]report.Metric {
	metrics := map[string]report.Metric{}
	for name := range runs[len(runs)-1].Metrics {
		stat := func(stat string) *float64 {
			return medianOf(runs, func(run *report.Report) *float64 { return run.Metrics[name].Stat(stat) })
		}
		m := report.Metric{Mean: stat("mean"), Min: stat("min"), P50: stat("p50"), P90: stat("p90"), P95: stat("p95"), P99: stat("p99"), Max: stat("max")}
		for _, run := range runs {
			m.N += run.Metrics[name].N
		}
		metrics[name] = m
	}
	return metrics
}

func revisions(runs []*report.Report) string {
	var found []string
	for _, r := range runs {
		if r.Commit != "" && !slices.Contains(found, r.Commit) {
			found = append(found, r.Commit)
		}
	}
	if found == nil {
		return ""
	}
	return list(found)
}
