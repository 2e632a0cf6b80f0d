// Package runner runs checks for a front end, go test or the command. It takes the
// machine's lock, expands sweeps, keeps to the time limit, shows progress, and turns what
// a check returns into a report, a golden file and the files of the output folder.
package runner

import (
	"context"
	"fmt"
	"io"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/escape"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/progress"
	"github.com/tarebench/tare/internal/ground/remark"
)

// A FrontEnd is the user's side of one run.
type FrontEnd struct {
	Name     string    // of the run, such as TestTTFT/cold
	Output   io.Writer // takes the report
	Log      io.Writer // takes word of a wait
	Progress Display

	// Paint, if set, colours a verdict.
	Paint func(v report.Verdict, text string) string

	// Command returns the command that follows some advice.
	Command func(remark.Advice) string
}

// A Result is a finished run.
type Result struct {
	Report *report.Report
	Files  []File
	Dir    string // its folder, if it has one
}

// Evaluate is Session.Run with no output folder. Calls within one process share the machine, since
// a caller that makes several at once means them to overlap.
func Evaluate(ctx context.Context, job Job, front FrontEnd) Result {
	unlock, err := processLock.acquire(ctx, job.Sharded)
	if err != nil {
		return evaluate(ctx, job.Refused(err), front)
	}
	defer unlock()
	return evaluate(ctx, job, front)
}

func evaluate(ctx context.Context, job Job, front FrontEnd) Result {
	header := job.header(front.Name)
	out := job.Run(ctx)
	return Result{Report: Conclude(header, out, front.Command), Files: out.Files}
}

func runLocked(ctx context.Context, job Job, front FrontEnd) (result Result, unlock func()) {
	unlock, err := host.Lock(ctx, job.Sharded, func() {
		fmt.Fprintln(front.Log, "waiting for another measurement on this machine to end")
	})
	if err != nil {
		return evaluate(ctx, job.Refused(err), front), func() {}
	}
	if err := MustFit(ctx, job.Estimate); err != nil {
		job = job.Refused(err)
	}
	var meter progress.Meter
	defer front.Progress(front.Name, &meter)()
	return evaluate(progress.With(ctx, &meter), job, front), unlock
}

// Refused returns a job that measures nothing, and fails with err.
func (j Job) Refused(err error) Job {
	j.Estimate = 0
	j.Run = func(context.Context) Outcome { return Outcome{Err: err} }
	return j
}

// A Status is how a run ends its test.
type Status int

// The statuses.
const (
	Passed Status = iota
	Skipped
	Failed
)

// StatusOf returns the status of a run, and unless that is Passed a line that says why.
func StatusOf(r *report.Report, strict bool) (Status, string) {
	stored := r.Baseline != nil && r.Baseline.Stored
	// These hold a server to its failures and objectives even with no baseline.
	if r.Verdict == report.Pass || r.Verdict == report.Info && (stored || r.Check == report.Serving || r.Check == report.Search) {
		return Passed, ""
	}
	message := string(r.Verdict)
	if len(r.Reasons) > 0 {
		message += ": " + escape.Line(r.Reasons[0])
	}
	switch {
	case r.Verdict == report.Fail:
		return Failed, message
	case strict:
		return Failed, message + " (a failure, because strict is set)"
	}
	return Skipped, message
}
