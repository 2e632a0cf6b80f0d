package gates

import (
	"errors"
	"testing"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/gotest"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// Settings returns the defaults, overridden by the YAML file, the TARE_ variables
// and the -tare flags, in that order. It fails t if any of them is wrong.
func Settings(t testing.TB) Config {
	t.Helper()
	return Config(gotest.Settings(t).Gates)
}

// TTFT holds the median and p90 of each prompt length to the golden baseline, in
// the subtests cold and warm. Like the tests below, it skips under -short.
func TTFT(t *testing.T, cfg Config) {
	t.Helper()
	test(t, report.TTFT, cfg)
}

// LongPrompt is TTFT for one very long prompt. It skips unless cfg.Long.Profile is set.
func LongPrompt(t *testing.T, cfg Config) {
	t.Helper()
	test(t, report.Long, cfg)
}

// Paired holds the TTFT of cfg.URL to that of cfg.Against, request by request, and
// needs no baseline. It skips unless cfg.Against, cfg.AgainstRevision or cfg.Server.AgainstCommand is set.
func Paired(t *testing.T, cfg Config) {
	t.Helper()
	test(t, report.Paired, cfg)
}

// Serving puts the server under load, and holds it to its failures, its objectives
// and the golden baseline.
func Serving(t *testing.T, cfg Config) {
	t.Helper()
	test(t, report.Serving, cfg)
}

// PairedServing puts two servers under the same load in turns, and holds the first to the
// second. It needs no baseline, and skips as Paired does.
func PairedServing(t *testing.T, cfg Config) {
	t.Helper()
	test(t, report.PairedServing, cfg)
}

// Search finds the highest rate or concurrency at which the server meets its objectives and keeps
// up, and holds that to the golden baseline. It skips unless cfg.Search.By is set.
func Search(t *testing.T, cfg Config) {
	t.Helper()
	test(t, report.Search, cfg)
}

func test(t *testing.T, kind report.Check, cfg Config) {
	t.Helper()
	gotest.Run(t, func() ([]runner.Job, error) { return jobs(kind, settings.Gates(cfg)) })
}

// Assert runs one gate in t, shows its report, writes its files and returns the report,
// so that the test can go on to assertions of its own.
//
// It marks t as failed for the verdict FAIL, and under cfg.Strict wherever the gate's own
// test would skip. If t fails for a cause of its own, the run's files and the summary say FAIL
// too; they cannot see a failure of t's parent, or of a cleanup that was registered earlier. A figure that was
// not measured is nil, as all are when the server is down. It never skips t, under -short either. A sweep is an error,
// and so are several scenarios. Give each row of a table-driven test its own cfg.Scenario, and so its own baseline.
func Assert(t testing.TB, c Check, cfg Config) *report.Report {
	t.Helper()
	return gotest.Assert(t, c.singleJob(cfg))
}

// Benchmark runs one gate in each iteration of b, and reports the mean of its headline
// figures in place of ns/op, for benchstat. It returns the last report.
//
// An iteration is one round. No golden baseline is read or written, and no file, since
// benchstat does the comparing. b fails for a run that cannot be made, and for one that
// breaks a limit that needs no baseline, such as that on failed requests.
func Benchmark(b *testing.B, c Check, cfg Config) *report.Report {
	b.Helper()
	cfg.BaselineDir = b.TempDir()
	cfg.Update, cfg.Reset, cfg.RequireBaseline = false, false, false
	return gotest.Benchmark(b, c.singleJob(cfg))
}

func (c Check) singleJob(cfg Config) runner.Job {
	job, one := c.job(cfg)
	if variants, _ := settings.Sweep(one); variants != nil { // job has reported a wrong one
		return job.Refused(errors.New("sweep is set, and this is one run with one report: set each value in a subtest of its own"))
	}
	return job
}
