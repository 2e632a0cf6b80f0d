// Package search finds the highest load that passes, in few steps. An [Edge] picks the loads, for
// a server and for the preflight's capacity. A [Search] takes the steps on a server, and judges them.
package search

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/workload"
)

// A Search looks for the highest load at which a server meets its objectives and keeps up. It narrows
// the edge with short steps, confirms it with a long one, and then adds a few steps for the curve.
type Search struct {
	Kind
	Edge       Edge
	StepLength time.Duration
	Percentile float64 // of the objectives; 0 if there are none
	Demand     float64
	Limits     regress.Limits
	Baseline   regress.Baseline

	Traffic *workload.Traffic
	Pace    workload.Pace // of a request alone at first, and then of the highest load that passed

	// Measure takes a step. Its errors end the search, but for two: once a step has been taken, a lack of
	// time leaves the search unfinished, and a load that the host cannot send bounds it.
	Measure  func(Plan) (Step, error)
	TimeLeft func() time.Duration

	Steps      []Step
	fromEmpty  bool    // its steps are those of a baseline that is not Steady
	old        *Search // that took such steps for this one
	unfinished string  // why it ended before it had confirmed the edge, if it did
	ceiling    string  // why no higher load could be tried, if tare itself was the limit
}

const maxSteps = 40

var errUnfinished = errors.New("the search is unfinished")

// Run takes all steps.
func (s *Search) Run() error {
	for _, stage := range []func() error{s.narrow, s.confirm, s.repeatBaseline} {
		if err := stage(); errors.Is(err, errUnfinished) {
			return nil
		} else if err != nil {
			return err
		}
	}
	err := s.drawCurve()
	if errors.Is(err, errUnfinished) { // the result stands without it
		s.unfinished, err = "", nil
	}
	return err
}

func (s *Search) leave(why string) error {
	s.unfinished = why
	return errUnfinished
}

// narrow takes short steps until a load that passes is near one that fails.
func (s *Search) narrow() error {
	for load, more := s.Edge.Next(); more; load, more = s.Edge.Next() {
		passes, fails := s.Edge.Bounds()
		purpose := Narrowing
		if passes == 0 || math.IsInf(fails, 1) {
			purpose = Scouting
		}
		step, err := s.take(load, purpose)
		if err != nil {
			return err
		}
		if step.Verdict != report.Inconclusive {
			continue
		}
		s.ceiling = fmt.Sprintf("at %s %s", s.Words(load), step.Why)
		if passes == 0 || !math.IsInf(fails, 1) {
			return s.leave(s.ceiling)
		}
		s.Edge.Max = passes
	}
	return nil
}

// confirm takes a long step at the highest load that passed, and at ever lower ones until one passes.
// If that was far under the last, it tries between them.
func (s *Search) confirm() error {
	const far, farInBlurs = 0.08, 4
	load, _ := s.Edge.Bounds()
	passes, fails := 0.0, math.Inf(1)
	for tries := 0; passes < load && load < fails; tries++ {
		step, err := s.take(load, Confirming)
		switch {
		case passes > 0 && errors.Is(err, errUnfinished):
			s.unfinished = ""
			return nil
		case err != nil:
			return err
		case passes > 0 && step.Verdict == report.Inconclusive:
			return nil
		case step.Verdict == report.Inconclusive:
			return s.leave(fmt.Sprintf("at %s %s", s.Words(load), step.Why))
		case step.Verdict == report.Pass && step.Requests.OK == 0:
			return s.leave("no request was due in the window of its long step")
		case step.Verdict == report.Pass:
			passes = load
		default:
			fails = load
		}
		if fails = min(fails, math.Nextafter(s.allowed(), math.Inf(1))); passes >= fails {
			passes = 0
		}
		switch {
		case passes == 0:
			load = s.stepDown(step, tries)
		case !math.IsInf(fails, 1) && 1-passes/fails > max(far, farInBlurs*step.blur()):
			load = s.Edge.fit(math.Sqrt(passes * fails))
		}
	}
	return nil
}

// stepDown returns where the edge now seems to be, after a long step failed that followed so many others. The
// load can fall again and cannot rise, so it aims a little high, and falls no further than chance explains.
func (s *Search) stepDown(failed *Step, tries int) float64 {
	const leastShare, mostShare, patience, hopeful, mostBlurs = 0.03, 0.5, 3, 0.6, 3
	least := min(leastShare*math.Pow(2, float64(max(tries+1-patience, 0))), mostShare)
	if passes, _ := s.Edge.Bounds(); passes == 0 || s.allowed() < failed.Load {
		return s.Edge.below(min(failed.Load, s.allowed()), leastShare)
	}
	if failed.behind && !slices.ContainsFunc(failed.Gates, func(g report.Gate) bool { return g.Result == report.Fail }) {
		return s.Edge.below(failed.Load, min(max(1-failed.Flow.ServedPerS()/failed.Flow.OfferedPerS, least), mostShare)) // to what it served
	}
	share := min(1-s.Edge.quantiles()(hopeful)/failed.Load, mostBlurs*failed.blur(), mostShare)
	return s.Edge.below(failed.Load, max(share, least))
}

// drawCurve adds steps below the result, where there is none near.
func (s *Search) drawCurve() error {
	const near = 1.12
	best := s.best()
	if _, high := s.interval(); best == nil || math.IsInf(high, 1) {
		return nil
	}
	result := best.Load
	for _, share := range []float64{0.8, 0.6, 0.35} {
		load := s.Edge.fit(share * result)
		if slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Load < load*near && load < step.Load*near }) {
			continue
		}
		if _, err := s.take(load, Drawing); err != nil {
			return err
		}
	}
	return nil
}

// repeatBaseline narrows the edge once more, up to that of a baseline which is not Steady, with steps like its own.
func (s *Search) repeatBaseline() error {
	if !s.Baseline.IsFromEmpty() || s.best() == nil {
		return nil
	}
	stored := s.result().Stored(s.Baseline.File)
	old := *s
	old.fromEmpty, old.Steps, old.ceiling = true, nil, ""
	old.Edge = Edge{Start: stored, Min: min(s.Edge.Min, stored), Max: stored, Whole: s.Edge.Whole}
	if s.Closed && s.Percentile == 0 { // such a step is judged by the lighter ones
		old.Edge.Start = old.Edge.Min
	}
	s.old = &old
	err := old.narrow()
	s.unfinished = old.unfinished
	return err
}

// take returns a step that is INCONCLUSIVE only if tare could not time it twice, or cannot send it.
func (s *Search) take(load float64, purpose Purpose) (*Step, error) {
	for try := 1; ; try++ {
		if len(s.Steps) == maxSteps {
			return nil, s.leave(fmt.Sprintf("%d steps did not settle it", maxSteps))
		}
		plan := s.plan(load, purpose)
		step, err := s.Measure(plan)
		step.Plan = plan
		switch cause := abort.Cause(err); {
		case err == nil:
			step = s.judge(step)
		case len(s.Steps) > 0 && cause == report.AbortTimeLimit, s.fromEmpty && cause == report.AbortTimeLimit:
			return nil, s.leave("its time ran out")
		case len(s.Steps) > 0 && cause == report.AbortHost:
			step.Verdict, step.Why = report.Inconclusive, err.Error()
		default:
			return nil, err
		}
		s.add(step)
		if step.Verdict != report.Inconclusive || err != nil || try == 2 {
			return &step, nil
		}
	}
}

// add works the trials out anew, since a rate limit overrules the passes that its burst allowed.
func (s *Search) add(step Step) {
	if passes, _ := s.Edge.Bounds(); step.Verdict == report.Pass && step.Load > passes && step.Requests.OK > 0 {
		s.Pace = step.pace()
	}
	s.Steps = append(s.Steps, step)
	allowed := s.allowed()
	s.Edge.Trials = nil
	for i := range s.Steps {
		if step := &s.Steps[i]; step.Verdict != report.Inconclusive {
			t := s.trial(step)
			if t.Load > allowed {
				t.Passed, t.Limit = false, allowed
			}
			s.Edge.Trials = append(s.Edge.Trials, t)
		}
	}
}

// allowed returns the load that a rate limit was last seen to let through, or infinity.
func (s *Search) allowed() float64 {
	for _, step := range slices.Backward(s.Steps) {
		if step.Flow.AllowedPerS > 0 && !s.Closed && !s.fromEmpty && step.Verdict == report.Fail {
			offered := step.Figure(report.TotalRequestsPerS, "") * float64(step.Requests.Scheduled) / float64(step.Requests.OK)
			if s.isRate() {
				offered = step.Load * s.Traffic.Turns
			}
			return step.Load * step.Flow.AllowedPerS / offered
		}
	}
	return math.Inf(1)
}

// best returns the step that the result rests on, or nil: the last long one that passed. In a search that
// had none it is the highest pass under any long one that failed.
func (s *Search) best() (best *Step) {
	bound := s.allowed()
	for i := range slices.Backward(s.Steps) {
		switch step := &s.Steps[i]; {
		case step.Purpose == Confirming && step.Verdict == report.Pass && step.Load <= s.allowed():
			return step
		case step.Purpose == Confirming && step.Verdict == report.Fail:
			bound = min(bound, math.Nextafter(step.Load, 0))
		}
	}
	for i := range s.Steps {
		if step := &s.Steps[i]; step.Verdict == report.Pass && step.Load <= bound && (best == nil || step.Load >= best.Load) {
			best = step
		}
	}
	return best
}

// firstFailure returns the last step at the lowest load that failed above some load, or nil.
func (s *Search) firstFailure(above float64) (first *Step) {
	for i := range s.Steps {
		if step := &s.Steps[i]; step.Verdict == report.Fail && step.Load > above && (first == nil || step.Load <= first.Load) {
			first = step
		}
	}
	return first
}
