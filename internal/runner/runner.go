// Package runner runs checks for a front end, go test or the command. It takes the
// machine's lock, expands sweeps, keeps to the time limit, shows progress, and turns what
// a check returns into a report, a golden file and the files of the output folder.
package runner

import (
	"context"
	"io"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/target"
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

	// SharesLaunch lets a launch pass from the batch before to this one, and on to the next. Call StopKept in the end.
	SharesLaunch bool

	// Amends says that the caller may yet fail the run, and will call Session.Amend.
	Amends bool
}

// Evaluate is Session.Run with no output folder and no front end. Calls within one process share the machine, since
// a caller that makes several at once means them to overlap.
func Evaluate(ctx context.Context, job Job, name string) *Run {
	unlock, err := processLock.acquire(ctx, job.Sharded)
	if err != nil {
		job = job.Refused(err)
	} else {
		defer unlock()
	}
	run := job.Begin(name)
	run.seat = &seat{job: job, name: name, servers: target.NewServers()}
	run.measure(ctx, job)
	if err := run.seat.servers.Stop(ctx, io.Discard); err != nil {
		run.failToStop(err)
	}
	run.Conclude(InWords)
	return run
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
	if r.Verdict == report.Pass || r.Verdict == report.Info && (stored || r.Check.Traits().UnderLoad) {
		return Passed, ""
	}
	message := string(r.Verdict)
	if r.AbortCause == report.AbortInterrupted {
		message += " (interrupted)"
	}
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
