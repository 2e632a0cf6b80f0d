// Package gotest is the front end for go test: it runs jobs as subtests, and maps their
// reports to testing.T.
package gotest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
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
	"github.com/tarebench/tare/internal/testcache"
)

// session holds all runs of this test binary.
var session runner.Session

// underMain says that something will stop a server that outlives its test.
var underMain bool

// sharesLaunch does not hold for a row of a table-driven test that has a command of its own, since
// such rows often change the server in ways that tare cannot see.
func sharesLaunch(t testing.TB) bool {
	if !underMain {
		return false
	}
	if !strings.Contains(t.Name(), "/") {
		return true
	}
	loaded, _ := settings.LoadInTest() // wrong settings have no command
	return loaded.Gates.Server.Command != ""
}

// Main runs the tests, and ends their output with the summary of all runs. A server that one test has started may serve the next.
func Main(m *testing.M) (status int) {
	underMain = true
	status = m.Run()
	if err := runner.StopKept(os.Stdout); err != nil {
		fmt.Println("FAIL:", escape.Lines(err.Error()))
		status = max(status, 1)
	}
	session.WriteSummary(os.Stdout, report.Terminal{})
	return status
}

// Settings loads the settings, or fails t with all that is wrong with them.
func Settings(t testing.TB) settings.Loaded {
	t.Helper()
	testcache.Never()
	loaded, err := settings.LoadInTest()
	Require(t, err)
	for _, warning := range loaded.Warnings {
		t.Log("warning: " + escape.Line(warning))
	}
	return loaded
}

// Require ends t if there is an error.
func Require(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(escape.Lines(err.Error()))
	}
}

// Run runs the jobs that plan returns, each in a subtest for its own name, its scenario's and its
// sweep's. It skips under -short.
func Run(t *testing.T, plan func() ([]runner.Job, error)) {
	t.Helper()
	testcache.Never()
	if testing.Short() {
		t.Skip("-short: the result depends on a quiet machine")
	}
	jobs, err := plan()
	Require(t, err)
	ctx, stop := watched(t)
	defer stop()
	isSelected := func(job runner.Job) bool { return selected(job.NameUnder(t.Name())) }
	jobs = runner.RefuseUnlessAllFit(ctx, jobs, isSelected)
	batch, shares := session.NewBatch(ctx), sharesLaunch(t)
	var numbers []int
	for _, job := range jobs {
		numbers = append(numbers, batch.Add(job, job.NameUnder(t.Name()), isSelected(job)))
	}
	defer func() {
		rankings, err := batch.Finish(frontEnd(t, jobs[0], t.Name()))
		fmt.Fprint(t.Output(), rankings)
		if err != nil {
			t.Error(escape.Lines(err.Error()))
		}
	}()
	nest(t, jobs, numbers, 0, func(t *testing.T, n int) {
		t.Helper()
		job := jobs[n]
		if job.Skip != "" {
			t.Skip(job.Skip)
		}
		if !batch.HasBegun(n) {
			skipIfInterrupted(ctx, t)
		}
		unswept := t.Name()
		if job.Variant != "" {
			parts := strings.Split(t.Name(), "/")
			unswept = strings.Join(parts[:len(parts)-1-strings.Count(job.Variant, "/")], "/")
		}
		front := frontEnd(t, job, unswept)
		front.SharesLaunch = shares
		run, err := batch.Run(n, front)
		requireRun(t, run, err)
		annotate(t, run)
		conclude(t, &run.Report, job.Common.Strict)
	})
}

// nest runs each of the numbered jobs in the subtests of its Path, from a depth on.
func nest(t *testing.T, jobs []runner.Job, numbers []int, depth int, run func(t *testing.T, n int)) {
	t.Helper()
	if depth == len(jobs[numbers[0]].Path()) {
		run(t, numbers[0])
		return
	}
	for len(numbers) > 0 {
		name := jobs[numbers[0]].Path()[depth]
		end := 1
		for end < len(numbers) && jobs[numbers[end]].Path()[depth] == name {
			end++
		}
		within(t, name, func(t *testing.T) {
			t.Helper()
			nest(t, jobs, numbers[:end], depth+1, run)
		})
		numbers = numbers[end:]
	}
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
	testcache.Never()
	ctx, stop := watched(t)
	defer stop()
	skipIfInterrupted(ctx, t)
	front := frontEnd(t, job, t.Name())
	front.Name, front.Amends, front.SharesLaunch = job.NamedFor(front.Name), true, sharesLaunch(t)
	run, err := session.Run(ctx, job, front)
	requireRun(t, run, err)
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

// watched returns a context that the time limit or a signal ends. stop fails t for a signal, which may have come after the verdict.
func watched(t testing.TB) (_ context.Context, stop func()) {
	ctx, cancel := withTimeLimit(t)
	ctx, stopSignals := runner.WithSignals(ctx)
	return ctx, func() {
		t.Helper()
		if interruption := stopSignals(); interruption != nil {
			interrupted.Store(true)
			t.Error(interruption)
		}
		cancel()
	}
}

func skipIfInterrupted(ctx context.Context, t testing.TB) {
	t.Helper()
	if interrupted.Load() || errors.Is(ctx.Err(), context.Canceled) {
		t.Skip("not started: the run was interrupted")
	}
}

// frontEnd shows a job in t. Its advice runs the named test again.
func frontEnd(t testing.TB, job runner.Job, test string) runner.FrontEnd {
	return runner.FrontEnd{Name: cmp.Or(t.Name(), string(job.Check)), Output: t.Output(), Log: t.Output(),
		Progress: display(t.Output(), job.Common.Verbose), Command: command(job, test)}
}

// requireRun fails t for an error, and ends it if there is no run.
func requireRun(t testing.TB, run *runner.Run, err error) {
	t.Helper()
	if run == nil {
		Require(t, err)
	}
	if err != nil {
		t.Error(escape.Lines(err.Error()))
	}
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
