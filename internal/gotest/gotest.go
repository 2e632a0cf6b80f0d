// Package gotest is the front end for go test: it runs jobs as subtests, and maps their
// reports to testing.T.
package gotest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// session holds all runs of this test binary.
var session runner.Session

// Main runs the tests, and ends their output with the summary of all runs.
func Main(m *testing.M) (status int) {
	status = m.Run()
	session.WriteSummary(os.Stdout, report.Terminal{})
	return status
}

// Settings loads the settings, or fails t with all that is wrong with them.
func Settings(t testing.TB) settings.Loaded {
	t.Helper()
	NeverCache()
	loaded, err := settings.LoadInTest()
	Require(t, err)
	return loaded
}

// Require ends t if there is an error.
func Require(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(escape.Lines(err.Error()))
	}
}

// Run runs the jobs that plan returns, each in a subtest for its own and for its sweep's
// name. It skips under -short.
func Run(t *testing.T, plan func() ([]runner.Job, error)) {
	t.Helper()
	NeverCache()
	if testing.Short() {
		t.Skip("-short: the result depends on a quiet machine")
	}
	jobs, err := plan()
	Require(t, err)
	ctx, cancel := withTimeLimit(t)
	jobs = runner.RefuseUnlessAllFit(ctx, jobs, func(job runner.Job) bool { return selected(job.NameUnder(t.Name())) })
	cancel()

	var swept []*report.Report
	defer func() {
		fmt.Fprint(t.Output(), runner.SweepTable(swept))
		if err := session.Flush(); err != nil {
			t.Error(escape.Lines(err.Error()))
		}
	}()
	for _, group := range bySubtest(jobs) {
		within(t, group[0].Subtest, func(t *testing.T) {
			t.Helper()
			unswept := t.Name()
			for _, job := range group {
				within(t, job.Variant, func(t *testing.T) {
					t.Helper()
					r := &publish(t, job, unswept, false).Report
					if job.Variant != "" {
						swept = append(swept, r)
					}
					conclude(t, r, job.Common.Strict)
				})
			}
		})
	}
}

func bySubtest(jobs []runner.Job) (groups [][]runner.Job) {
	for len(jobs) > 0 {
		end := slices.IndexFunc(jobs, func(job runner.Job) bool { return job.Subtest != jobs[0].Subtest })
		if end < 0 {
			end = len(jobs)
		}
		groups = append(groups, jobs[:end])
		jobs = jobs[end:]
	}
	return groups
}

// within runs f in a subtest, or in t itself if name is empty.
func within(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	if name == "" {
		f(t)
	} else {
		t.Run(name, f)
	}
}

func conclude(t *testing.T, r *report.Report, strict bool) {
	t.Helper()
	switch status, why := runner.StatusOf(r, strict); status {
	case runner.Failed:
		t.Fatal(why)
	case runner.Skipped:
		t.Skip(why)
	}
}

// Assert runs one job in t, and marks t as failed where the job's own test would fail. If t fails
// for another cause, so does the run, in the end.
func Assert(t testing.TB, job runner.Job) *report.Report {
	t.Helper()
	NeverCache()
	run := publish(t, job, t.Name(), true)
	r := run.Report // the test's own copy
	if status, why := runner.StatusOf(&r, job.Common.Strict); status == runner.Failed {
		failedByAGate.Store(t, true)
		t.Error(why)
	}
	t.Cleanup(func() {
		failure := ""
		if _, explained := failedByAGate.Load(t); (t.Failed() || isPanicking()) && !explained {
			failure = fmt.Sprintf("the test failed for a cause of its own, which its output has; the gate alone gave %s", run.Report.Verdict)
		}
		if err := session.Amend(run, failure); err != nil {
			t.Error(escape.Lines(err.Error()))
		}
		annotate(t, run)
	})
	return &r
}

// isPanicking is for a cleanup, which runs before package testing marks a test that panics as failed.
func isPanicking() bool { return bytes.Contains(debug.Stack(), []byte("\npanic(")) }

// failedByAGate holds the tests whose failure one of their reports already shows.
var failedByAGate sync.Map

// interrupted is set for good by a signal, so that later checks do not start.
var interrupted atomic.Bool

// publish runs one job, shows its report and writes its files. Its advice runs the named
// test again. It leaves the verdict to the caller.
func publish(t testing.TB, job runner.Job, test string, amends bool) *runner.Run {
	t.Helper()
	if job.Skip != "" {
		t.Skip(job.Skip)
	}
	if interrupted.Load() {
		t.Skip("not started: the run was interrupted")
	}
	ctx, cancel := withTimeLimit(t)
	defer cancel()
	ctx, stopSignals := runner.WithSignals(ctx)
	front := runner.FrontEnd{Name: cmp.Or(t.Name(), string(job.Check)), Output: t.Output(), Log: t.Output(),
		Progress: display(t.Output(), job.Common.Verbose), Command: command(job, test), Amends: amends}
	run, err := session.Run(ctx, job, front)
	if interruption := stopSignals(); interruption != nil {
		interrupted.Store(true)
		t.Error(interruption) // it may have come after the verdict
	}
	if run == nil {
		Require(t, err)
	}
	if err != nil {
		t.Error(escape.Lines(err.Error()))
	}
	if !amends {
		annotate(t, run)
	}
	return run
}

// withTimeLimit ends before go test's time limit, which would panic.
func withTimeLimit(t testing.TB) (context.Context, context.CancelFunc) {
	if t, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		if deadline, ok := t.Deadline(); ok {
			return runner.WithTimeLimit(context.Background(), deadline, runner.TimeLimit{Name: "go test's time limit", Setter: "-timeout"})
		}
	}
	return context.WithCancel(context.Background())
}

// annotate publishes the verdict and headline figures, which gotestsum turns into
// JUnit properties.
func annotate(t testing.TB, run *runner.Run) {
	r := &run.Report
	t.Attr("verdict", string(r.Verdict))
	t.Attr("requests.ok", strconv.Itoa(r.Requests.OK))
	t.Attr("requests.failed", strconv.Itoa(r.Requests.Failed))
	if traits := r.Check.Traits(); traits.OfHarness && !traits.FindsLoad {
		t.Attr("attempts", strconv.Itoa(len(r.Rounds)))
	}
	t.Attr("warnings", strconv.Itoa(len(r.Warnings)))
	for _, f := range runner.Headline(r) {
		t.Attr(strings.ReplaceAll(f.Label, " ", "."), strconv.FormatFloat(f.Value, 'g', 6, 64))
	}
	t.Attr("report", escape.Line(run.Folder))
}
