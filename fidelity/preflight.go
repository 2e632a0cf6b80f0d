package fidelity

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
)

func init() {
	runner.Register(runner.Check{
		Kind: report.Preflight, Test: "TestPreflight", About: "tare's own timing on this machine, against mocks",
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
	header := m.header
	header.Check = report.Preflight
	header.Name = m.Pathway
	out, _ := outcomeOf(m)
	return runner.Report(header, out, runner.InWords)
}

// outcomeOf also reports whether stalls of the host voided the run.
func outcomeOf(m *Measurement) (out runner.Outcome, void bool) {
	w, err := newWorkload(settings.Preflight(m.Config), m.Pathway, m.OwnClient)
	if err != nil {
		return runner.Outcome{Err: err}, false
	}
	out = runner.Outcome{Subject: runner.Subject{Server: w.server(), Workload: w.key()}, Err: m.Err}
	if m.Err != nil && len(m.Client) == 0 {
		return out, false
	}
	j := judge(w, m)
	out.Summary = j.Summary
	out.Decision = j.Decision
	out.Host = j.host
	return out, j.void
}

func preflightJobs(loaded settings.Loaded) ([]runner.Job, error) {
	return runner.Jobs(loaded.Preflight, pathwayNames(), func(pathway string, cfg settings.Preflight) runner.Task {
		task := preflightTask(cfg, pathway, nil, isShard(loaded))
		task.Skip = switchedOff(cfg, pathway)
		return task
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

func preflightTask(cfg settings.Preflight, pathway string, newClient NewClient, inShard bool) runner.Task {
	w, err := newWorkload(cfg, pathway, newClient != nil)
	return runner.Task{Check: report.Preflight, Estimate: w.estimate(), Run: func(ctx context.Context) runner.Outcome {
		if err != nil {
			return runner.Outcome{Err: err}
		}
		subject := runner.Subject{Workload: w.key()}
		golden, err := runner.OpenGolden(cfg.Common, "preflight-"+pathway, subject)
		if err != nil {
			return runner.Outcome{Subject: subject, Golden: golden, Err: err}
		}
		golden.ReadOnly = inShard
		out := attempts(ctx, w, newClient)
		out.Summary, out.Decision = withDrift(out.Summary, out.Decision, golden.Baseline)
		out.Golden = golden
		out.Entry = regress.Entry{Series: p99s(out.Summary)}
		return out
	}}
}

// attempts measures and judges w. It does so again only after a run that stalls of
// the host are shown to have voided, and the outcome lists every attempt.
func attempts(ctx context.Context, w workload, newClient NewClient) runner.Outcome {
	var rows []report.Round
	var files []runner.File
	for n := 1; ; n++ {
		m := Measure(ctx, Config(w.Preflight), w.Name, newClient)
		out, void := outcomeOf(m)
		row := report.Round{Label: fmt.Sprintf("attempt %d", n), Verdict: out.Verdict()}
		if void {
			row.Note = "voided by stalls of the host: " + failedGates(out.Decision.Gates)
		}
		rows = append(rows, row)
		if !void || n >= w.MaxAttempts || !runner.Fits(ctx, w.estimate()) {
			if n > 1 {
				out.Decision.Warnf("this verdict took %d attempts: stalls of the host voided the %d before, whose files are kept", n, n-1)
			}
			out.Rounds = rows
			out.Files = slices.Concat(files, []runner.File{{Name: runner.RequestsFile, Write: m.WriteRequests}})
			return out
		}
		name := fmt.Sprintf("void-attempt-%d", n)
		files = append(files, runner.File{Name: name + ".jsonl", Write: m.WriteRequests},
			runner.File{Name: name + ".txt", Write: runner.Report(m.header, out, runner.InWords).WriteText})
	}
}
