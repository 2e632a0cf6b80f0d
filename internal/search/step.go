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
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/workload"
)

// A Step is one load of a search, with what it came to.
type Step struct {
	Plan
	metrics.Summary
	Pooled metrics.Pooled
	Flow   metrics.Flow
	Host   baseline.Host
	Number int // of its round, from 1

	LateMS   float64 // p99 from a request being due to a worker taking it
	CutShort string  // why it could no longer pass, if it ended early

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

// judge returns a step with its verdict. A step passes if it meets the objectives and no wait grows.
func (s *Search) judge(step Step) Step {
	step.Verdict = report.Fail
	if step.Requests.Scheduled == 0 { // it ended in its fill, or a recording was silent
		step.Why = step.CutShort
		if step.Why == "" {
			step.Verdict = report.Pass
		}
		return step
	}
	d := s.Limits.Objectives(step.Pooled)
	step.Gates = d.Gates
	excessMS := math.Inf(1) // what lateness would have to explain
	i := slices.IndexFunc(d.Gates, func(g report.Gate) bool { return g.Result == report.Fail })
	tolerance := behindShare
	if step.FromEmpty { // its waits grow as it fills
		tolerance = metrics.ClearlyBehind * step.Flow.Turns
	}
	step.behind = !s.Closed && step.Flow.FallsBehind(tolerance)
	switch f := step.Flow; {
	case step.isRateLimited():
		step.Why = fmt.Sprintf("a rate limit refused %d of %d requests, with http 429", step.Requests.Failures[0].Count, step.Requests.Scheduled)
	case step.Pooled.Doubts != nil:
		step.Why = step.Pooled.Doubts[0]
	case d.Verdict == report.Fail && (i < 0 || d.Gates[i].Stage != report.ObjectiveStage || d.Gates[i].Value == nil):
		step.Why = d.Reasons[0]
	case d.Verdict == report.Fail:
		g := d.Gates[i]
		step.Why = fmt.Sprintf("%s is %s, want at most %s", g.Label(), stats.Short(*g.Value), stats.Short(*g.Limit))
		if !s.Closed && slices.Contains([]string{report.MetricTTFT, report.MetricE2E}, report.Define(g.Metric).Name) {
			excessMS = *g.Value - *g.Limit
		}
	case step.behind:
		step.Why = fmt.Sprintf("falls behind: a request's time grew from %s to %s ms", stats.Short(f.EarlyMS), stats.Short(f.LateMS))
		excessMS = (f.LateMS - f.EarlyMS) / 2
	case step.CutShort != "" && step.Totals.DurationS < step.Length.Seconds():
		step.Why = step.CutShort
		excessMS = step.Figure(report.MetricE2E, "p50") / 2
	case s.Closed && len(step.Pooled.Objectives) == 0:
		step.Why = s.saturation(&step)
	}
	if step.Why == "" {
		step.Verdict, step.CutShort = report.Pass, ""
	}
	late := step.LateMS > lateLimitMS && step.LateMS > excessMS
	if s.Closed { // lateness is in no latency there, but its mean lowers the load
		meanMS := step.Figure(report.MetricReadyToDispatch, "mean") + step.Figure(report.MetricDispatchToPickup, "mean")
		late = meanMS > lateLimitMS && meanMS > (step.Figure(report.MetricE2E, "p50")+stats.Millis(s.Traffic.Pause))/10
	}
	if late && step.Requests.OK > 0 {
		step.Verdict = report.Inconclusive
		step.Why = fmt.Sprintf("tare itself was late, by %s ms at p99", stats.Short(step.LateMS))
	}
	return step
}

// isRateLimited reports whether too many requests failed, most of them with http 429.
func (s *Step) isRateLimited() bool { return regress.IsRateLimited(s.Requests, s.Gates) }

// saturation says why users were added in vain, if they were. A closed loop never falls behind, so it
// is over the edge when requests wait, or when more users bring hardly more throughput.
func (s *Search) saturation(step *Step) string {
	const waitShare, gainShare = 0.15, 0.1
	lower := slices.DeleteFunc(slices.Clone(s.Steps), func(e Step) bool {
		return e.Load >= step.Load || e.Verdict != report.Pass || e.Requests.OK == 0
	})
	if len(lower) == 0 {
		return ""
	}
	lightest, nearest := slices.MinFunc(lower, byLoad), slices.MaxFunc(lower, byLoad)
	wait := step.Figure(report.MetricTTFT, "mean") - lightest.Figure(report.MetricTTFT, "mean")
	if wait > waitShare*step.Figure(report.MetricE2E, "mean") {
		return fmt.Sprintf("requests wait %s ms longer for their first token than with %s", stats.Short(wait), s.Words(lightest.Load))
	}
	// By Little's law, which the lengths that happened to come do not move as they do a count.
	pause := stats.Millis(s.Traffic.Pause)
	more, slower := step.Load/nearest.Load, (step.usualMS(s.Pace)+pause)/(nearest.usualMS(s.Pace)+pause)
	if more/slower-1 < gainShare*(more-1) {
		return fmt.Sprintf("it has %.0f%% more users than a step that passed, and each waits %.0f%% longer", 100*(more-1), 100*(slower-1))
	}
	return ""
}

// usualMS returns the mean time of a request whose answer has the mean length.
func (s *Step) usualMS(pace workload.Pace) float64 {
	if perToken := s.Figure(report.MetricTPOT, "mean"); perToken > 0 {
		return s.Figure(report.MetricTTFT, "mean") + perToken*max(pace.Tokens-1, 0)
	}
	return s.Figure(report.MetricE2E, "mean")
}

func (s *Step) pace() workload.Pace {
	first := s.Figure(report.MetricTTFT, "mean")
	return workload.Pace{First: stats.FromMillis(first), Rest: stats.FromMillis(s.Figure(report.MetricE2E, "mean") - first), Tokens: s.Answers.Tokens}
}

// blur is as in Trial. A step that ended early had failed for all the requests that it was to have.
func (s *Step) blur() float64 {
	const ofAHopelessFill = 0.05
	if s.Requests.Scheduled == 0 && s.CutShort != "" {
		return ofAHopelessFill
	}
	requests := float64(max(s.Requests.Scheduled, 1))
	if s.CutShort != "" && s.Totals.DurationS > 0 {
		requests *= max(s.Length.Seconds()/s.Totals.DurationS, 1)
	}
	return metrics.Blur(requests, s.spread)
}

func byLoad(a, b Step) int { return cmp.Compare(a.Load, b.Load) }

// trial returns what the edge learns from a step that was judged, and not inconclusive.
func (s *Search) trial(step *Step) Trial {
	const strain = 1.2
	t := Trial{Load: step.Load, Passed: step.Verdict == report.Pass, Blur: step.blur()}
	t.Idle = step.Requests.OK > 0 && step.usualMS(s.Pace) < strain*s.lightest().usualMS(s.Pace)
	if step.behind {
		t.Limit = step.Load * step.Flow.ServedPerS() / step.Flow.OfferedPerS
	}
	return t
}

// lightest returns the step of the lowest load that has figures, if any has.
func (s *Search) lightest() *Step {
	return new(slices.MinFunc(s.Steps, func(a, b Step) int { return cmp.Or(min(b.Requests.OK, 1)-min(a.Requests.OK, 1), byLoad(a, b)) }))
}

// Rows returns the steps as a report shows them.
func (s *Search) Rows() (rows []report.Round) {
	best := s.best()
	for _, step := range s.Steps {
		var notes []string
		note := func(holds bool, text string) {
			if holds {
				notes = append(notes, text)
			}
		}
		o, thin := step.thinObjective()
		note(step.Purpose == Confirming, "long run")
		note(step.Why != "", step.Why)
		note(step.CutShort != "" && step.Requests.Scheduled > 0, "ended early")
		note(step.CutShort != "" && step.Requests.Scheduled == 0, "ended early, before its window")
		overruled := step.Verdict == report.Pass && best != nil && step.Load > best.Load
		note(overruled && step.Load > s.allowed(), "only within the burst of a rate limit")
		note(overruled && step.Load <= s.allowed(), "too short to show what a long run did")
		note(step.Verdict == report.Pass && step.Requests.Scheduled == 0, "no request was due")
		note(thin, fmt.Sprintf("%s of only %d samples", o.Stat, o.Samples))
		figures := report.StepFigures(step.Metrics, step.Totals, step.Gates)
		figures[report.StepNumber] = float64(step.Number)
		figures[report.StepLoad] = step.Load
		figures[report.StepWindow] = step.Totals.DurationS
		figures[report.StepRequests] = float64(step.Requests.Scheduled)
		label := fmt.Sprintf("%s (step %d)", s.Words(step.Load), step.Number)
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
