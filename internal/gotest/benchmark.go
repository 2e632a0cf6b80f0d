package gotest

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"golang.org/x/perf/benchfmt"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/runner"
)

// Benchmark runs job in each iteration of b, and reports the mean of each figure that
// bench.txt would have. It returns the last report.
func Benchmark(b *testing.B, job runner.Job) (r *report.Report) {
	b.Helper()
	sums := map[string]float64{}
	for b.Loop() {
		r = &runner.Evaluate(b.Context(), job, string(job.Check)).Report
		if status, why := runner.StatusOf(r, false); status == runner.Failed {
			b.Fatal(why)
		}
		Require(b, addFigures(sums, r))
	}
	for _, warning := range r.Warnings {
		b.Log("warning: " + escape.Line(warning))
	}
	b.ReportMetric(0, "ns/op") // which leaves it out
	for unit, sum := range sums {
		b.ReportMetric(sum/float64(b.N), unit)
	}
	return r
}

// addFigures adds each figure of r to the sum of its unit. A benchmark has one line, so a
// prompt length opens the unit, as in 256-ttft-p50-sec.
func addFigures(sums map[string]float64, r *report.Report) error {
	var text bytes.Buffer
	err := r.WriteBench(&text)
	lines := benchfmt.NewReader(&text, r.Name)
	for lines.Scan() {
		line, ok := lines.Result().(*benchfmt.Result)
		if !ok {
			continue
		}
		prefix := ""
		if _, length, ok := strings.Cut(line.Name.String(), "/length="); ok {
			prefix = length + "-"
		}
		for _, v := range line.Values {
			sums[prefix+v.Unit] += v.Value
		}
	}
	return errors.Join(err, lines.Err())
}
