package regress

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/search"
)

// A Step is one load of a search, with what it came to.
type Step struct {
	Load     float64
	Closed   bool // the load is a number of users
	Summary  metrics.Summary
	Standing metrics.Standing
	Flow     metrics.Flow
	Host     baseline.Host

	LateMS   float64 // p99 from a request being due to a worker taking it
	CutShort bool    // it was hopeless, and ended early

	// What JudgeStep makes of it. INCONCLUSIVE means that tare could not time it.
	Verdict report.Verdict
	Why     string
	Gates   []report.Gate
	behind  bool
}

func (s *Step) figure(metric, stat string) float64 {
	if v := report.Define(metric).Value(s.Summary.Metrics, s.Summary.Totals, stat); v != nil {
		return *v
	}
	return 0
}

// lateLimitMS is the lateness of the harness up to which a step is always the server's doing.
const lateLimitMS = 10

// JudgeStep returns s with its verdict. A step passes if it meets the objectives and the server keeps up.
func (j Search) JudgeStep(s Step, earlier []Step) Step {
	d := j.Limits.Objectives(s.Standing)
	s.Verdict, s.Gates = report.Fail, d.Gates
	excessMS := math.Inf(1) // what lateness would have to explain
	i := slices.IndexFunc(d.Gates, func(g report.Gate) bool { return g.Result == report.Fail })
	switch s.behind = !s.Closed && s.Flow.FallsBehind(); {
	case d.Verdict == report.Fail && (i < 0 || d.Gates[i].Stage != ObjectiveStage || d.Gates[i].Value == nil):
		s.Why = d.Reasons[0]
	case s.behind:
		s.Why = fmt.Sprintf("falls behind: it serves at most %s of %s requests/s", num(s.Flow.BusyPerS), num(s.Flow.OfferedPerS))
		excessMS = (s.Flow.LateMS - s.Flow.EarlyMS) / 2
	case d.Verdict == report.Fail:
		g := d.Gates[i]
		s.Why = fmt.Sprintf("%s is %s, want at most %s", g.Label(), num(*g.Value), num(*g.Limit))
		if !s.Closed && (g.Metric == report.MetricTTFT || g.Metric == report.MetricE2E) {
			excessMS = *g.Value - *g.Limit
		}
	case s.CutShort:
		s.Why = "falls behind: too many requests were under way"
		excessMS = s.figure(report.MetricE2E, "p50") / 2
	case s.Closed && len(s.Standing.Objectives) == 0:
		s.Why = saturation(&s, earlier)
	}
	if s.Why == "" {
		s.Verdict = report.Pass
	}
	if s.Closed { // lateness is in no latency there, but lowers the load
		excessMS = s.figure(report.MetricE2E, "p50") / 2
	}
	if s.LateMS > max(lateLimitMS, excessMS) && s.Summary.Requests.OK > 0 {
		s.Verdict = report.Inconclusive
		s.Why = fmt.Sprintf("tare itself was late, by %s ms at p99", num(s.LateMS))
	}
	return s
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
	if wait := s.figure(report.MetricTTFT, "mean") - lightest.figure(report.MetricTTFT, "mean"); wait > waitShare*s.figure(report.MetricE2E, "mean") {
		return fmt.Sprintf("requests wait %s ms longer for their first token than with %s users", num(wait), num(lightest.Load))
	}
	served, before := s.figure(report.TotalRequestsPerS, ""), nearest.figure(report.TotalRequestsPerS, "")
	if served/before-1 < gainShare*(s.Load/nearest.Load-1) {
		return fmt.Sprintf("it serves %s requests/s, and %s with %s users", num(served), num(before), num(nearest.Load))
	}
	return ""
}

func byLoad(a, b Step) int { return cmp.Compare(a.Load, b.Load) }

// Trial returns what the search learns from a step that was judged, and not inconclusive.
func (s *Step) Trial(earlier []Step) search.Trial {
	const strain = 1.2
	t := search.Trial{Load: s.Load, Passed: s.Verdict == report.Pass, Idle: true}
	if len(earlier) > 0 {
		lightest := slices.MinFunc(earlier, byLoad)
		t.Idle = s.figure(report.MetricE2E, "p50") < strain*lightest.figure(report.MetricE2E, "p50")
	}
	if s.behind {
		t.Limit = s.Load * s.Flow.BusyPerS / s.Flow.OfferedPerS
	}
	return t
}

// Row returns step n, from 1, as a report shows it.
func (j Search) Row(s *Step, n int) report.Round {
	row := report.Round{
		Label: fmt.Sprintf("%s (step %d)", j.Words(s.Load), n), Verdict: s.Verdict,
		Figures: report.StepFigures(s.Summary.Metrics, s.Summary.Totals, s.Gates),
	}
	row.Figures[report.StepLoad] = s.Load
	notes := []string{s.Why}
	if s.CutShort {
		notes = append(notes, "ended early")
	}
	if o, thin := s.thinObjective(); thin {
		notes = append(notes, fmt.Sprintf("%s of only %d samples", o.Stat, o.Samples))
	}
	row.Note = strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
	return row
}

// thinObjective returns one that had too few samples for its percentile.
func (s *Step) thinObjective() (metrics.Objective, bool) {
	i := slices.IndexFunc(s.Standing.Objectives, func(o metrics.Objective) bool { return o.IsWorst })
	if i < 0 {
		return metrics.Objective{}, false
	}
	return s.Standing.Objectives[i], true
}

// gaveWay names the one stage that made a step fail, beside the lightest step. Its sentence uses no other stage's word.
func gaveWay(s, light *Step) string {
	const lostShare, fullShare = 0.1, 0.95
	grew := func(metric string) change { return changeOf(light.figure(metric, "p90"), s.figure(metric, "p90")) }
	ttft, e2e, reading := grew(report.MetricTTFT), grew(report.MetricE2E), grew(report.MetricServerPrompt)
	failed := func(metric string) bool {
		return slices.ContainsFunc(s.Gates, func(g report.Gate) bool { return g.Metric == metric && g.Result == report.Fail })
	}
	waiting := s.Summary.Metrics[report.MetricServerWaiting].Max
	cached, cachedBefore := s.figure(report.TotalCachedFraction, ""), light.figure(report.TotalCachedFraction, "")
	switch {
	case s.figure(report.TotalServerPreemptions, "") > 0:
		return fmt.Sprintf("the cache gave way: the server preempted %.0f requests for want of room", s.figure(report.TotalServerPreemptions, ""))
	case s.figure(report.MetricServerKVCacheUsed, "max") >= fullShare:
		return fmt.Sprintf("the cache gave way: %.0f%% of it was in use", 100*s.figure(report.MetricServerKVCacheUsed, "max"))
	case s.Summary.Totals.CachedFraction != nil && cachedBefore-cached > lostShare:
		return fmt.Sprintf("the cache gave way: it served %.0f%% of the prompt tokens, against %.0f%%", 100*cached, 100*cachedBefore)
	case failed(report.TotalFailedFraction) && len(s.Summary.Requests.Failures) > 0:
		return fmt.Sprintf("the queue gave way: the server failed %d requests, most with %s", s.Summary.Requests.Failed, s.Summary.Requests.Failures[0].Cause)
	case s.Summary.Metrics[report.MetricTTFT].N == 0 && waiting != nil && *waiting == 0:
		return fmt.Sprintf("prefill gave way: the server shows no request waiting, and e2e_ms p90 is %v", e2e)
	case s.Summary.Metrics[report.MetricTTFT].N == 0:
		return fmt.Sprintf("the queue gave way: e2e_ms p90 is %v", e2e)
	case failed(report.MetricTPOT), failed(report.MetricITL), !failed(report.MetricTTFT) && e2e.added() > 2*ttft.added():
		return fmt.Sprintf("decode gave way: an output token takes %v", cmp.Or(grew(report.MetricTPOT), grew(report.MetricITL)))
	case reading.added() > ttft.added()/2:
		return fmt.Sprintf("prefill gave way: the server reads a prompt in %v", reading)
	case waiting != nil && *waiting == 0 && s.figure(report.MetricServerQueueWait, "p90") < ttft.added()/2 && s.figure(report.MetricSlotWait, "p90") == 0:
		return fmt.Sprintf("prefill gave way: the server shows no request waiting, and ttft_ms p90 is %v", ttft)
	case waiting != nil:
		return fmt.Sprintf("the queue gave way: up to %.0f requests waited, and ttft_ms p90 is %v", *waiting, ttft)
	}
	return fmt.Sprintf("the queue gave way: ttft_ms p90 is %v", ttft)
}
