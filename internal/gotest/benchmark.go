package gotest

import (
	"testing"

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
		for unit, v := range r.BenchMetrics() {
			sums[unit] += v
		}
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
