package fidelity

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

func init() {
	runner.Register(runner.Check{
		Kind: report.Preflight, About: "tare's own timing on this machine, against mocks",
		Subtests: pathwayNames(), Jobs: preflightJobs,
	})
}

// Judge holds m to the limits of its Config. It reads no clock and does no I/O.
//
// A gate passes if its p99 is below its limit, and fails with no samples. If the
// mock missed its own schedule, the verdict is SERVER_AT_CAPACITY. Otherwise a
// failed gate gives FAIL, or INCONCLUSIVE when stalls of the host account for it.
// No sample is ever dropped from a figure.
func Judge(m *Measurement) *report.Report {
	run, _ := judged(m)
	return run.Draft(runner.InWords)
}

// judged returns m as a run of its own, and reports whether stalls of the host voided it.
func judged(m *Measurement) (run *runner.Run, void bool) {
	run = &runner.Run{Report: m.header, Err: m.Err}
	run.Report.Check = report.Preflight
	run.Report.Name = m.Pathway
	run.Report.Subtest = m.Pathway
	w, err := newWorkload(settings.Preflight(m.Config), m.Pathway, m.OwnClient)
	if err != nil {
		run.Err = err
		return run, false
	}
	run.Report.Server = w.server()
	run.Report.Workload = w.key()
	if m.Err != nil && len(m.Client) == 0 {
		return run, false
	}
	j := judge(w, m)
	run.Summary = j.Summary
	run.Decision = j.Decision
	run.Report.Host = j.host
	return run, j.void
}

func preflightJobs(loaded settings.Loaded) ([]runner.Job, error) {
	return runner.Jobs(loaded.Preflight, pathwayNames(), func(pathway string, cfg settings.Preflight) runner.Job {
		job := preflightJob(cfg, pathway, nil, isShard(loaded))
		job.Subtest = pathway
		job.Skip = switchedOff(cfg, pathway)
		return job
	})
}

func isShard(loaded settings.Loaded) bool {
	_, count, _ := loaded.Gates.Shard.Place() // the gate under load reports a wrong place
	return count > 1
}

func pathwayNames() (names []string) {
	for _, p := range clients.Pathways() {
		names = append(names, p.Name)
	}
	return names
}

// switchedOff names the setting that leaves the pathway out, if one does.
func switchedOff(cfg settings.Preflight, pathway string) string {
	for field, value := range reflect.ValueOf(cfg).Fields() {
		if field.Tag.Get("pathway") == pathway && !value.Bool() {
			return field.Tag.Get("tare") + " is false"
		}
	}
	return ""
}

func preflightJob(cfg settings.Preflight, pathway string, newClient NewClient, inShard bool) runner.Job {
	w, err := newWorkload(cfg, pathway, newClient != nil)
	job := runner.Job{Check: report.Preflight, Estimate: w.estimate()}
	if err != nil {
		return job.Refused(err)
	}
	job.Measure = func(ctx context.Context, run *runner.Run) error {
		run.Report.Server = w.server()
		run.Report.Workload = w.key()
		stored, err := run.OpenGolden("preflight-"+pathway, nil)
		if err != nil {
			return err
		}
		run.Golden.ReadOnly = inShard
		last := attempts(ctx, w, newClient)
		run.Summary, run.Decision = withDrift(last.Summary, last.Decision, stored)
		run.Report.Host = last.Report.Host
		run.Report.Rounds = last.Report.Rounds
		run.Files = last.Files
		run.Entry = regress.Entry{Series: p99s(run.Summary)}
		return last.Err
	}
	return job
}

// attempts measures and judges w. It does so again only after a run that stalls of
// the host are shown to have voided, and returns the last attempt, which lists them all.
func attempts(ctx context.Context, w workload, newClient NewClient) *runner.Run {
	var rows []report.Round
	var files []runner.File
	for n := 1; ; n++ {
		m := Measure(ctx, Config(w.Preflight), w.Name, newClient)
		run, void := judged(m)
		row := report.Round{Label: fmt.Sprintf("attempt %d", n), Verdict: run.Verdict()}
		if void {
			row.Note = "voided by stalls of the host: " + failedGates(run.Decision.Gates)
		}
		rows = append(rows, row)
		if !void || n >= w.MaxAttempts || !runner.Fits(ctx, w.estimate()) {
			if n > 1 {
				run.Decision.Warnf("this verdict took %d attempts: stalls of the host voided the %d before, whose files are kept", n, n-1)
			}
			run.Report.Rounds = rows
			run.Files = slices.Concat(files, []runner.File{{Name: runner.RequestsFile, Write: m.WriteRequests}})
			return run
		}
		name := fmt.Sprintf("void-attempt-%d", n)
		files = append(files, runner.File{Name: name + ".jsonl", Write: m.WriteRequests},
			runner.File{Name: name + ".txt", Write: run.Draft(runner.InWords).WriteText})
	}
}
