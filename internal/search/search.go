// Package search finds the highest load that passes, in few steps. An [Edge] picks the loads, for
// a server and for the preflight's capacity. A [Search] takes the steps on a server, and judges them.
package search

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/stats"
)

// A Kind is what a search raises.
type Kind struct {
	Total  string // the name of its result
	Closed bool   // the load is a number of users
	Words  func(load float64) string

	record func(t *report.Totals, load float64)
}

// The kinds of search.
var (
	ByRate = Kind{
		Total: report.TotalMaxRatePerS, Words: func(load float64) string { return stats.Short(load) + " requests/s" },
		record: func(t *report.Totals, load float64) { t.MaxRatePerS = &load },
	}
	BySessionRate = Kind{
		Total: report.TotalMaxRatePerS, Words: func(load float64) string { return stats.Short(load) + " sessions/s" },
		record: ByRate.record,
	}
	BySpeed = Kind{
		Total: report.TotalMaxTraceSpeed, Words: func(load float64) string { return "speed " + stats.Short(load) },
		record: func(t *report.Totals, load float64) { t.MaxTraceSpeed, t.MaxRatePerS = &load, t.RatePerS },
	}
	ByUsers = Kind{
		Total: report.TotalMaxConcurrency, Closed: true, Words: func(load float64) string { return stats.Count(int(load), "user") },
		record: func(t *report.Totals, load float64) { t.MaxConcurrency = &load },
	}
)

// A Search looks for the highest load at which a server meets its objectives and keeps up.
type Search struct {
	Kind
	Edge       Edge
	StepLength time.Duration
	Limits     regress.Limits
	Baseline   regress.Baseline

	Steps      []Step
	unfinished string // why it ended before it had confirmed the edge, if it did
	ceiling    string // why no higher load could be tried, if tare itself was the limit
}

const maxSteps = 40

// Run takes steps until the edge is found. measure takes one, at a load that has been judged so many
// times before. Its errors end the search, but for two: once a step has been taken, a lack of time
// leaves the search unfinished, and a load that the host cannot send bounds it.
func (s *Search) Run(measure func(load float64, tries int) (Step, error)) error {
	untimed := map[float64]int{} // steps that tare could not time, by load
	for load, more := s.Edge.Next(); more; load, more = s.Edge.Next() {
		if len(s.Steps) == maxSteps {
			s.unfinished = fmt.Sprintf("%d steps did not settle it", maxSteps)
			return nil
		}
		passed, failed := s.Edge.votes(load)
		step, err := measure(load, passed+failed)
		step.Load = load
		switch cause := abort.Cause(err); {
		case err == nil:
			step = s.judge(step)
		case len(s.Steps) > 0 && cause == report.AbortTimeLimit:
			s.unfinished = "its time ran out"
			return nil
		case len(s.Steps) > 0 && cause == report.AbortHost:
			step.Verdict = report.Inconclusive
			step.Why = err.Error()
			untimed[load]++ // a second try would end the same
		default:
			return err
		}

		if step.Verdict == report.Inconclusive {
			untimed[load]++
		} else {
			s.Edge.Trials = append(s.Edge.Trials, s.trial(&step))
		}
		s.Steps = append(s.Steps, step)
		if step.Verdict == report.Inconclusive && untimed[load] > 1 && !s.stayBelow(&step) {
			return nil
		}
	}
	return nil
}

// stayBelow keeps the search under a load that tare could not time, and reports whether it can go on.
func (s *Search) stayBelow(step *Step) bool {
	passes, fails := s.Edge.Bounds()
	s.ceiling = fmt.Sprintf("at %s %s", s.Words(step.Load), step.Why)
	if step.Load <= passes || !math.IsInf(fails, 1) {
		s.unfinished = s.ceiling
		return false
	}
	s.Edge.Max = passes
	return passes > 0
}

// at returns the last step at a load that had the verdict, or nil.
func (s *Search) at(load float64, verdict report.Verdict) *Step {
	for i := range slices.Backward(s.Steps) {
		if s.Steps[i].Load == load && s.Steps[i].Verdict == verdict {
			return &s.Steps[i]
		}
	}
	return nil
}

// Summary returns the figures of the highest load that passed, or else of the last step.
func (s *Search) Summary() (summary metrics.Summary, passed bool) {
	passes, _ := s.Edge.Bounds()
	best := s.at(passes, report.Pass)
	if best != nil {
		summary = best.Summary
		s.record(&summary.Totals, passes)
	} else if len(s.Steps) > 0 {
		summary = s.Steps[len(s.Steps)-1].Summary
	}
	summary.Metrics = maps.Clone(summary.Metrics)
	return summary, best != nil
}
