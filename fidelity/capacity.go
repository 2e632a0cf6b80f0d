package fidelity

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/search"
	"github.com/tarebench/tare/internal/settings"
)

func init() {
	runner.Register(runner.Check{
		Kind: report.Capacity, About: "the most streams that tare can time on this machine",
		Subtests: pathwayNames(), Default: true, Switch: "capacity", Jobs: capacityJobs,
	})
}

const (
	capacityIsOff = "set capacity to find the most streams that this machine can time (TARE_CAPACITY=1); " + measuresTare
	measuresTare  = "this measures tare against its own mock, and not your server: for that, set search.by to rate or concurrency, and run TestSearch (tare run search)"

	// sessionsPerStream is the least that a step of the search runs: one to ramp up,
	// and two at full load.
	sessionsPerStream = 3

	capacitySeries = "concurrency" // in a golden file
)

func capacityJobs(loaded settings.Loaded) ([]runner.Job, error) {
	return runner.Jobs(loaded.Preflight, pathwayNames(), func(pathway string, cfg settings.Preflight) runner.Job {
		first := step(cfg, pathway, cfg.Concurrency)
		job := runner.Job{Check: report.Capacity, Subtest: pathway, Skip: switchedOff(cfg, pathway), Estimate: first.estimate()}
		job.Measure = func(ctx context.Context, run *runner.Run) error {
			if loaded.Gates.URL != "" || loaded.Gates.Server.Command != "" {
				run.Remarks.Warnf(measuresTare)
			}
			return findCapacity(ctx, run, first, isShard(loaded))
		}
		if !cfg.Capacity {
			job.Skip = capacityIsOff
		}
		return job
	})
}

// step returns the workload of a built-in pathway at one concurrency.
func step(cfg settings.Preflight, pathway string, streams int) workload {
	cfg.Concurrency = streams
	cfg.Rate = 0 // a capacity is that of a closed loop
	cfg.NumSessions = sessionsPerStream * streams
	w, _ := newWorkload(cfg, pathway, false) // the pathway is one of clients.Pathways
	return w
}

// A capacitySearch holds what the steps of a search showed.
type capacitySearch struct {
	workload
	best     int
	finished bool
	rows     []report.Round
	shown    *runner.Run // the highest step that passed, or else the last

	lowestFailed int
	unsettled    string // why that step failed, if not for its load
}

func findCapacity(ctx context.Context, run *runner.Run, w workload, inShard bool) error {
	run.Report.Server = "mock in its own process"
	run.Report.Workload = w.shape()
	run.Report.Workload["limits"] = fmt.Sprintf("dispatch %v, delivery %v, pacing %v, input %v",
		w.DispatchDriftThreshold, w.DeliveryLagThreshold, w.ServerPacingThreshold, w.InputPacingThreshold)
	stored, err := run.OpenGolden("capacity-"+w.Name, nil)
	if err != nil {
		return err
	}
	run.Golden.ReadOnly = inShard

	s := capacitySearch{workload: w, shown: new(runner.Run)}
	s.run(ctx)
	run.Summary = s.shown.Summary
	run.Summary.Timeline, run.Summary.Warnings = nil, nil // they would describe one step
	if attempts := len(s.shown.Report.Rounds); attempts > 1 {
		run.Summary.Warnf("the step that this verdict rests on took %d attempts: stalls of the host voided the others", attempts)
	}
	run.Report.Host = s.shown.Report.Host
	run.Files = s.shown.Files
	run.Report.Rounds = s.rows
	run.Entry.Series = map[string]baseline.Rounds{capacitySeries: {{float64(s.best)}}}
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case s.best == 0 && s.shown.Err != nil:
		err = errors.Join(errors.New(passedNowhere), s.shown.Err)
	}
	if err != nil {
		run.Decision.Gates = []report.Gate{s.gate(report.Fail)}
		return err
	}
	run.Decision = s.decide(stored)
	return err
}

// run takes steps until the edge is found, or the time is up.
func (s *capacitySearch) run(ctx context.Context) {
	edge := search.Edge{Start: float64(s.Concurrency), Min: 1, Max: float64(s.CapacityMax), Whole: true, Rough: true}
	for streams, more := edge.Next(); more; streams, more = edge.Next() {
		w := step(s.Preflight, s.Name, int(streams))
		if ctx.Err() != nil || !runner.Fits(ctx, w.estimate()) {
			return
		}
		edge.Trials = append(edge.Trials, search.Trial{Load: streams, Passed: s.try(ctx, w)})
	}
	s.finished = true
}

func (s *capacitySearch) try(ctx context.Context, w workload) (passed bool) {
	streams := w.Concurrency
	out := attempts(ctx, w, nil)
	aborted := ""
	if out.Err != nil {
		aborted = out.Err.Error()
	}
	for _, row := range out.Report.Rounds {
		row.Label = fmt.Sprintf("%d streams, %s", streams, row.Label)
		row.Note = cmp.Or(row.Note, aborted, failedGates(out.Decision.Gates))
		s.rows = append(s.rows, row)
	}
	passed = out.Verdict() == report.Pass
	if passed {
		s.best = streams // the search only ever moves above a pass
	} else {
		s.lowestFailed = streams // and below a failure
		s.unsettled = cmp.Or(aborted, out.Report.Rounds[len(out.Report.Rounds)-1].Note)
	}
	if passed || s.shown.Verdict() != report.Pass {
		s.shown = out
	}
	return passed
}

const passedNowhere = "the preflight passed at no concurrency that was tried"

func (s *capacitySearch) gate(result report.Verdict) report.Gate {
	return report.Gate{Metric: report.TotalCapacity, Unit: "count", Value: new(float64(s.best)), Result: result}
}

func (s *capacitySearch) decide(b regress.Baseline) regress.Decision {
	if s.best == 0 {
		return s.decideOnNoPass()
	}
	d := regress.Decision{Verdict: report.Pass}
	d.Notef("this machine can time %d %s streams", s.best, s.Name)
	if s.unsettled != "" {
		d.Warnf("the capacity may be higher, since the step at %d streams settled nothing: %s", s.lowestFailed, s.unsettled)
	}
	switch {
	case !s.finished:
		d.Warnf("the search ran out of time, so the capacity may be higher: raise the timeout")
	case s.best == s.CapacityMax:
		d.Warnf("the search stopped at capacity_max, so the capacity may be higher")
	}
	if !b.Update && !b.Reset {
		d.Advise(remark.Rerun("to store it, so that a serving run above it warns", remark.On("capacity"), remark.On("update")))
	}
	gate := s.gate(report.Pass)
	if b.File != nil && len(b.File.Runs[0].Series[capacitySeries]) > 0 {
		stored := b.File.Runs[0].Series[capacitySeries][0][0]
		gate.Baseline = &stored
		gate.DriftPct = report.Figure(100 * (float64(s.best) - stored) / stored)
	}
	d.Gates = []report.Gate{gate}
	return d
}

func (s *capacitySearch) decideOnNoPass() regress.Decision {
	d := regress.Decision{Verdict: report.Fail, Reasons: append([]string{passedNowhere}, s.shown.Decision.Reasons...)}
	gate := s.gate(report.Fail)
	if s.unsettled != "" {
		d.Verdict = report.Inconclusive
		d.Advise(remark.Rerun("run it again when the machine is quieter"))
		gate.Result = report.Inconclusive
		gate.Value = nil
	}
	d.Gates = []report.Gate{gate}
	return d
}
