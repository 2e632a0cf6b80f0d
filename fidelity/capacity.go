package fidelity

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/search"
	"github.com/tarebench/tare/internal/tell"
)

// sessionsPerStream is the least that a step of the search runs: one to ramp up,
// and two at full load.
const sessionsPerStream = 3

// Capacity finds, to within a tenth, the highest concurrency at which each chosen
// pathway passes the preflight. Under Update or Reset it stores that in the
// machine's golden file, and serving runs above it then warn. It skips unless
// cfg.Capacity is set.
func Capacity(t *testing.T, cfg Config) {
	t.Helper()
	if !cfg.Capacity {
		t.Skip("set capacity to find the most streams that this machine can time (TARE_CAPACITY=1)")
	}
	tell.Each(t, cfg, pathwayNames(), func(pathway string, cfg Config) tell.Job {
		first := step(cfg, pathway, cfg.Concurrency)
		return tell.Job{Check: report.Capacity, NotAsked: switchedOff(cfg, pathway), Estimate: first.estimate(),
			Run: func(ctx context.Context) tell.Outcome { return findCapacity(ctx, first) }}
	})
}

// step returns the workload of a built-in pathway at one concurrency.
func step(cfg Config, pathway string, streams int) workload {
	cfg.Concurrency, cfg.NumSessions = streams, sessionsPerStream*streams
	w, _ := newWorkload(cfg, pathway, false) // the pathway is one of clients.Pathways
	return w
}

func findCapacity(ctx context.Context, w workload) tell.Outcome {
	r := tell.Begin(report.Capacity, w.Name, w.Config)
	r.Workload, r.Server = w.shape(), "mock in its own process"
	r.Workload["limits"] = fmt.Sprintf("dispatch %v, delivery %v, pacing %v, input %v",
		w.DispatchDriftThreshold, w.DeliveryLagThreshold, w.ServerPacingThreshold, w.InputPacingThreshold)
	out := tell.Outcome{Report: r}
	golden, err := tell.OpenGolden(r, w.Common, "capacity-"+w.Name)
	if err != nil {
		tell.Abort(r, err)
		return out
	}

	var shown tell.Outcome // the highest step that passed, or else the last
	var lowestFailed int
	var unsettled string // why that step failed, if not for its load
	best, finished := search.Highest(w.Concurrency, w.CapacityMax, func(streams int) (passed, tried bool) {
		s := step(w.Config, w.Name, streams)
		if ctx.Err() != nil || !tell.Fits(ctx, s.estimate()) {
			return false, false
		}
		result := attempts(ctx, s, nil)
		for _, attempt := range result.Report.Rounds {
			attempt.Label = fmt.Sprintf("%d streams, %s", streams, attempt.Label)
			attempt.Note = cmp.Or(attempt.Note, unmade(result.Report), failedGates(result.Report))
			r.Rounds = append(r.Rounds, attempt)
		}
		if passed = result.Report.Verdict == report.Pass; !passed {
			lowestFailed = streams // the search only ever moves below a failure
			unsettled = cmp.Or(unmade(result.Report), result.Report.Rounds[len(result.Report.Rounds)-1].Note)
		}
		if passed || shown.Report == nil || shown.Report.Verdict != report.Pass {
			shown = result
		}
		return passed, true
	})
	if s := shown.Report; s != nil {
		out.Files, r.Requests, r.Totals, r.Metrics, r.Host, r.Notes = shown.Files, s.Requests, s.Totals, s.Metrics, s.Host, s.Notes
	}
	gate := report.Gate{Metric: "capacity", Unit: "count", Value: new(float64(best)), Result: report.Pass}
	switch {
	case ctx.Err() != nil:
		gate.Result = report.Fail
		tell.Abort(r, context.Cause(ctx))
	case best == 0:
		r.Verdict, r.Reasons = report.Fail, []string{"the preflight passed at no concurrency that was tried"}
		if shown.Report != nil {
			r.Reasons, r.Aborted = append(r.Reasons, shown.Report.Reasons...), shown.Report.Aborted
		}
		if unsettled != "" && !r.Aborted {
			r.Verdict, gate.Value = report.Inconclusive, nil
			r.Next = []string{tell.Rerun("run it again when the machine is quieter")}
		}
		gate.Result = r.Verdict
	default:
		r.Verdict = report.Pass
		if unsettled != "" {
			r.Warnings = append(r.Warnings, fmt.Sprintf("the capacity may be higher, since the step at %d streams settled nothing: %s", lowestFailed, unsettled))
		}
		certify(r, w, &gate, golden, finished)
	}
	r.Gates = []report.Gate{gate}
	return out
}

// unmade says why the run of r could not be made, if it could not.
func unmade(r *report.Report) string {
	if r.Aborted {
		return r.Reasons[0]
	}
	return ""
}

func certify(r *report.Report, w workload, gate *report.Gate, golden *tell.Golden, finished bool) {
	const series = "concurrency"
	best := *gate.Value
	r.Notes = append(r.Notes, fmt.Sprintf("this machine can time %.0f %s streams", best, w.Name))
	if !finished {
		r.Warnings = append(r.Warnings, "the search ran out of time, so the capacity may be higher: raise -timeout")
	} else if int(best) == w.CapacityMax {
		r.Warnings = append(r.Warnings, "the search stopped at capacity_max, so the capacity may be higher")
	}
	if golden.File != nil {
		if rounds := golden.File.Runs[0].Series[series]; len(rounds) > 0 {
			gate.Baseline, gate.DriftPct = &rounds[0][0], report.Figure(100*(best-rounds[0][0])/rounds[0][0])
		}
	}
	if w.Update || w.Reset {
		golden.Store(r, nil, map[string][][]float64{series: {{best}}})
	} else {
		r.Next = append(r.Next, tell.Rerun("to store it, so that a serving run above it warns", "capacity=1", "update=1"))
	}
}
