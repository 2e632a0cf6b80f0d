package fidelity

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/remark"
	"github.com/tarebench/tare/internal/ground/search"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
)

func init() {
	runner.Register(runner.Check{
		Kind: report.Capacity, Test: "TestCapacity", About: "the most streams that tare can time on this machine",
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
	return runner.Jobs(loaded.Preflight, pathwayNames(), func(pathway string, cfg settings.Preflight) runner.Task {
		first := step(cfg, pathway, cfg.Concurrency)
		task := runner.Task{Check: report.Capacity, Skip: switchedOff(cfg, pathway), Estimate: first.estimate(),
			Run: func(ctx context.Context) runner.Outcome {
				out := findCapacity(ctx, first, isShard(loaded))
				if loaded.Gates.URL != "" || loaded.Gates.Server.Command != "" {
					out.Remarks.Warnf(measuresTare)
				}
				return out
			}}
		if !cfg.Capacity {
			task.Skip = capacityIsOff
		}
		return task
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
	shown    runner.Outcome // the highest step that passed, or else the last

	lowestFailed int
	unsettled    string // why that step failed, if not for its load
}

func findCapacity(ctx context.Context, w workload, inShard bool) (out runner.Outcome) {
	out.Subject = runner.Subject{Server: "mock in its own process", Workload: w.shape()}
	out.Subject.Workload["limits"] = fmt.Sprintf("dispatch %v, delivery %v, pacing %v, input %v",
		w.DispatchDriftThreshold, w.DeliveryLagThreshold, w.ServerPacingThreshold, w.InputPacingThreshold)
	out.Golden, out.Err = runner.OpenGolden(w.Common, "capacity-"+w.Name, out.Subject)
	if out.Err != nil {
		return out
	}
	out.Golden.ReadOnly = inShard

	s := capacitySearch{workload: w}
	s.best, s.finished = search.Highest(w.Concurrency, w.CapacityMax, func(streams int) (passed, tried bool) { return s.try(ctx, streams) })
	out.Summary = s.shown.Summary
	out.Summary.Timeline, out.Summary.Warnings = nil, nil // they would describe one step
	if attempts := len(s.shown.Rounds); attempts > 1 {
		out.Summary.Warnf("the step that this verdict rests on took %d attempts: stalls of the host voided the others", attempts)
	}
	out.Host = s.shown.Host
	out.Files = s.shown.Files
	out.Rounds = s.rows
	out.Entry.Series = map[string]baseline.Rounds{capacitySeries: {{float64(s.best)}}}
	switch {
	case ctx.Err() != nil:
		out.Err = context.Cause(ctx)
	case s.best == 0 && s.shown.Err != nil:
		out.Err = errors.Join(errors.New(passedNowhere), s.shown.Err)
	}
	if out.Err != nil {
		out.Decision.Gates = []report.Gate{s.gate(report.Fail)}
		return out
	}
	out.Decision = s.decide(out.Golden.Baseline)
	return out
}

func (s *capacitySearch) try(ctx context.Context, streams int) (passed, tried bool) {
	w := step(s.Preflight, s.Name, streams)
	if ctx.Err() != nil || !runner.Fits(ctx, w.estimate()) {
		return false, false
	}
	out := attempts(ctx, w, nil)
	aborted := ""
	if out.Err != nil {
		aborted = out.Err.Error()
	}
	for _, row := range out.Rounds {
		row.Label = fmt.Sprintf("%d streams, %s", streams, row.Label)
		row.Note = cmp.Or(row.Note, aborted, failedGates(out.Decision.Gates))
		s.rows = append(s.rows, row)
	}
	passed = out.Verdict() == report.Pass
	if !passed {
		s.lowestFailed = streams // the search only ever moves below a failure
		s.unsettled = cmp.Or(aborted, out.Rounds[len(out.Rounds)-1].Note)
	}
	if passed || s.shown.Verdict() != report.Pass {
		s.shown = out
	}
	return passed, true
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
