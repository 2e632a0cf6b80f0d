package search

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/stats"
)

// A Step is one load of a search, with what it came to.
type Step struct {
	Load float64
	metrics.Summary
	Pooled metrics.Pooled
	Flow   metrics.Flow
	Host   baseline.Host

	LateMS   float64 // p99 from a request being due to a worker taking it
	CutShort bool    // it could no longer pass, and ended early

	// What the search makes of it. INCONCLUSIVE means that tare could not time it.
	Verdict report.Verdict
	Why     string
	Gates   []report.Gate
	behind  bool
}

// behindShare is by how much a server may serve less than is offered, and still keep up.
const behindShare = 0.02

// lateLimitMS is the lateness of the harness up to which a step is always the server's doing.
const lateLimitMS = 10

// judge returns a step with its verdict. A step passes if it meets the objectives and the server keeps up.
func (s *Search) judge(step Step) Step {
	d := s.Limits.Objectives(step.Pooled)
	step.Verdict = report.Fail
	step.Gates = d.Gates
	excessMS := math.Inf(1) // what lateness would have to explain
	i := slices.IndexFunc(d.Gates, func(g report.Gate) bool { return g.Result == report.Fail })
	step.behind = !s.Closed && step.Flow.FallsBehind(behindShare)
	switch {
	case d.Verdict == report.Fail && (i < 0 || d.Gates[i].Stage != report.ObjectiveStage || d.Gates[i].Value == nil):
		step.Why = d.Reasons[0]
	case step.behind:
		step.Why = fmt.Sprintf("falls behind: it serves at most %s of %s requests/s", stats.Short(step.Flow.BusyPerS), stats.Short(step.Flow.OfferedPerS))
		excessMS = (step.Flow.LateMS - step.Flow.EarlyMS) / 2
	case d.Verdict == report.Fail:
		g := d.Gates[i]
		step.Why = fmt.Sprintf("%s is %s, want at most %s", g.Label(), stats.Short(*g.Value), stats.Short(*g.Limit))
		if !s.Closed && (g.Metric == report.MetricTTFT || g.Metric == report.MetricE2E) {
			excessMS = *g.Value - *g.Limit
		}
	case step.CutShort:
		step.Why = "too many requests were under way"
		excessMS = step.Figure(report.MetricE2E, "p50") / 2
	case s.Closed && len(step.Pooled.Objectives) == 0:
		step.Why = saturation(&step, s.Steps)
	}
	if step.Why == "" {
		step.Verdict = report.Pass
	}
	if s.Closed { // lateness is in no latency there, but lowers the load
		excessMS = step.Figure(report.MetricE2E, "p50") / 2
	}
	if step.LateMS > max(lateLimitMS, excessMS) && step.Requests.OK > 0 {
		step.Verdict = report.Inconclusive
		step.Why = fmt.Sprintf("tare itself was late, by %s ms at p99", stats.Short(step.LateMS))
	}
	return step
}

// saturation says why users were added in vain, if they were. A closed loop never falls behind, so it
// is over the edge when requests wait, or when more users bring hardly more throughput.
func saturation(s *Step, earlier []Step) string {
	const waitShare, gainShare = 0.15, 0.1
	lower := slices.DeleteFunc(slices.Clone(earlier), func(e Step) bool { return e.Load >= s.Load || e.Verdict != report.Pass })
	if len(lower) == 0 {
		return ""
	}
	lightest, nearest := slices.MinFunc(lower, byLoad), slices.MaxFunc(lower, byLoad)
	if wait := s.Figure(report.MetricTTFT, "mean") - lightest.Figure(report.MetricTTFT, "mean"); wait > waitShare*s.Figure(report.MetricE2E, "mean") {
		return fmt.Sprintf("requests wait %s ms longer for their first token than with %s", stats.Short(wait), ByUsers.Words(lightest.Load))
	}
	served, before := s.Figure(report.TotalRequestsPerS, ""), nearest.Figure(report.TotalRequestsPerS, "")
	if served/before-1 < gainShare*(s.Load/nearest.Load-1) {
		return fmt.Sprintf("it serves %s requests/s, and %s with %s", stats.Short(served), stats.Short(before), ByUsers.Words(nearest.Load))
	}
	return ""
}

func byLoad(a, b Step) int { return cmp.Compare(a.Load, b.Load) }

// trial returns what the edge learns from a step that was judged, and not inconclusive.
func (s *Search) trial(step *Step) Trial {
	const strain = 1.2
	t := Trial{Load: step.Load, Passed: step.Verdict == report.Pass, Idle: true}
	if len(s.Steps) > 0 {
		t.Idle = step.Figure(report.MetricE2E, "p50") < strain*s.lightest().Figure(report.MetricE2E, "p50")
	}
	if step.behind {
		t.Limit = step.Load * step.Flow.BusyPerS / step.Flow.OfferedPerS
	}
	return t
}

func (s *Search) lightest() *Step { return new(slices.MinFunc(s.Steps, byLoad)) }

// Rows returns the steps as a report shows them.
func (s *Search) Rows() (rows []report.Round) {
	for i, step := range s.Steps {
		var notes []string
		if step.Why != "" {
			notes = append(notes, step.Why)
		}
		if step.CutShort {
			notes = append(notes, "ended early")
		}
		if o, thin := step.thinObjective(); thin {
			notes = append(notes, fmt.Sprintf("%s of only %d samples", o.Stat, o.Samples))
		}
		figures := report.StepFigures(step.Metrics, step.Totals, step.Gates)
		figures[report.StepLoad] = step.Load
		label := fmt.Sprintf("%s (step %d)", s.Words(step.Load), i+1)
		rows = append(rows, report.Round{Label: label, Verdict: step.Verdict, Figures: figures, Note: strings.Join(notes, "; ")})
	}
	return rows
}

// thinObjective returns one that had too few samples for its percentile.
func (s *Step) thinObjective() (metrics.Objective, bool) {
	i := slices.IndexFunc(s.Pooled.Objectives, func(o metrics.Objective) bool { return o.IsWorst })
	if i < 0 {
		return metrics.Objective{}, false
	}
	return s.Pooled.Objectives[i], true
}
