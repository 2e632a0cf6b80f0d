// Package tell runs checks as tests, and maps their reports to testing.T and to files.
package tell

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/escape"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/progress"
	"github.com/tarebench/tare/internal/ground/settings"
)

// A Job is one run of one check.
type Job struct {
	Check    report.Check
	NotAsked string        // if set, the test skips with this message and no report
	Estimate time.Duration // the least time that it takes, as far as that is known ahead
	Shared   bool          // it is a shard, and shares the machine with its fellows
	Run      func(context.Context) Outcome
}

// An Outcome is what a Job leaves behind.
type Outcome struct {
	Report *report.Report
	Files  []File // requests.jsonl, and any others
	Repeat bool   // bench.txt has a sample of this measurement already
}

// A File goes in the run's folder.
type File struct {
	Name  string
	Write func(io.Writer) error
}

// RequestsFile is in every run's folder.
const RequestsFile = "requests.jsonl"

// Settings loads the settings, or fails t with all that is wrong with them.
func Settings[C settings.Config](t testing.TB) C {
	t.Helper()
	NeverCache()
	cfg, err := settings.Load[C]()
	stopAt(t, err)
	return cfg
}

func stopAt(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(lines(strings.Split(err.Error(), "\n")))
	}
}

func lines(texts []string) string {
	clean := make([]string, len(texts))
	for i, text := range texts {
		clean[i] = escape.Line(text)
	}
	return strings.Join(clean, "\n")
}

// Each runs a job for each name, as a subtest, and under that for each
// combination of cfg's sweep. An empty name runs in t itself.
func Each[C settings.Config](t *testing.T, cfg C, names []string, job func(name string, cfg C) Job) {
	t.Helper()
	NeverCache()
	if testing.Short() {
		t.Skip("-short: the result depends on a quiet machine")
	}
	stopAt(t, settings.Validate(cfg))
	variants, err := settings.Sweep(cfg)
	stopAt(t, err)
	var swept []*report.Report
	if variants == nil {
		variants = []settings.Variant[C]{{Config: cfg}}
	} else {
		defer func() { fmt.Fprint(t.Output(), sweepTable(swept)) }()
	}

	var total time.Duration
	for _, name := range names {
		for _, v := range variants {
			if j := job(name, v.Config); j.NotAsked == "" && selected(strings.ReplaceAll(t.Name()+"/"+name+"/"+v.Name, "//", "/")) {
				total += j.Estimate
			}
		}
	}
	ctx, stop := testContext(t)
	tooLong := MustFit(ctx, total)
	stop()

	for _, name := range names {
		within(t, name, func(t *testing.T) {
			t.Helper()
			for _, v := range variants {
				again := repeat{test: t.Name(), unswept: settings.Values(cfg), values: settings.Values(v.Config)}
				within(t, v.Name, func(t *testing.T) {
					t.Helper()
					r := run(t, v.Config, job(name, v.Config), tooLong, again)
					swept = append(swept, r)
					conclude(t, r, common(v.Config).Strict)
				})
			}
		})
	}
}

func within(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	if name == "" {
		f(t)
	} else {
		t.Run(name, f)
	}
}

// run measures, unless there is a refusal, and publishes the report either way.
func run[C settings.Config](t *testing.T, cfg C, job Job, refusal error, again repeat) *report.Report {
	t.Helper()
	if job.NotAsked != "" {
		t.Skip(job.NotAsked)
	}
	if interrupted.Load() {
		t.Skip("not started: the run was interrupted")
	}
	ctx, stop := testContext(t)
	defer stop()
	outputDir := settings.Path(common(cfg).OutputDir)
	dir, err := NewFolder(outputDir, t.Name())
	stopAt(t, err)

	var out Outcome
	if refusal == nil {
		var unlock func()
		unlock, refusal = host.Lock(ctx, job.Shared, func() {
			fmt.Fprintln(t.Output(), "waiting for another measurement on this machine to end")
		})
		if refusal == nil {
			defer unlock() // after the files are written, which is work too
			refusal = MustFit(ctx, job.Estimate)
		}
	}
	if refusal != nil {
		out.Report = Abort(Begin(job.Check, "", cfg), refusal)
	} else {
		var meter progress.Meter
		stopShowing := showProgress(t, &meter)
		out = job.Run(progress.With(ctx, &meter))
		stopShowing()
	}

	r := out.Report
	r.Name = t.Name()
	if r.Verdict != report.Pass && r.Verdict != report.Info && len(r.Next) == 0 {
		r.Next = []string{Rerun("when that is mended")}
	}
	for i := range r.Next {
		r.Next[i] = again.in(r.Next[i])
	}
	if err := Publish(outputDir, dir, out, t.Output()); err != nil {
		t.Errorf("the results could not all be written: %s", escape.Line(err.Error()))
	}
	annotate(t, r, dir)
	return r
}

// conclude ends t as the verdict asks.
func conclude(t *testing.T, r *report.Report, strict bool) {
	t.Helper()
	stored := r.Baseline != nil && r.Baseline.Stored
	// Serving holds a run to its failures and objectives even with no baseline.
	if r.Verdict == report.Pass || r.Verdict == report.Info && (stored || r.Check == report.Serving) {
		return
	}
	message := string(r.Verdict)
	if len(r.Reasons) > 0 {
		message += ": " + escape.Line(r.Reasons[0])
	}
	switch {
	case r.Verdict == report.Fail:
		t.Fatal(message)
	case strict:
		t.Fatal(message + " (a failure, because strict is set)")
	}
	t.Skip(message)
}
