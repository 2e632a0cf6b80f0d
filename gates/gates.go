// Package gates judges an inference server: its time to first token (TTFT) with a
// cold and a warm cache, on long prompts, against a second server, and under load.
//
// TTFT runs from just before the request is written, on an open connection, to the
// arrival of the first generated output. Under an arrival rate it runs from when the
// request was due.
//
// A gate measures in rounds, and learns the noise from the rounds of its golden
// baseline. A clear pass costs one round, and a suspicion takes more. When noise
// still hides the answer, the verdict is INCONCLUSIVE and the test skips.
//
// [TTFT], [Serving], [LongPrompt], [Paired], [PairedServing] and [Search] are whole tests. [Assert]
// runs one gate and returns its report for assertions of your own, [Benchmark] reports its figures to
// benchstat, and [Run] needs no testing.T.
//
// With no URL the gates measure an embedded mock engine.
package gates

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// A Check names one gate.
type Check struct {
	Kind report.Check // report.TTFT, report.Long, report.Paired, report.Serving, report.PairedServing or report.Search
	Warm bool         // prime the cache before each sample; not under load

	// Workload, if set, takes the place of the one that the settings describe. It is for the gates under load.
	Workload Workload
}

// A Workload is traffic of your own making.
type Workload interface {
	// Key holds everything that changes the work. It is part of a baseline's name, and is shown in
	// reports, so it must hold no secret.
	Key() map[string]string

	// Schedule returns the sessions of a round, from 1. Every round must be the same work, in text
	// that no cache has seen. It is called again for each server of a paired run, and by every shard.
	//
	// A schedule with neither OpenLoop nor Concurrency gets its load from serving.concurrency and
	// serving.rate, and one with no Duration gets serving.duration_s. A search needs all three unset, and sessions
	// enough for a step. Its hooks and its Timeout are not used.
	Schedule(round int) load.Schedule
}

func (c Check) String() string {
	if c.subtest() == "" {
		return string(c.Kind)
	}
	return string(c.Kind) + "-" + c.subtest()
}

// A Result is the outcome of a gate.
type Result struct {
	Report *report.Report

	requests func(io.Writer) error
}

// WriteRequests writes requests.jsonl: a line for each measured request, with every stamp.
func (r Result) WriteRequests(w io.Writer) error {
	if r.requests == nil {
		return nil
	}
	return r.requests(w)
}

// Run measures and judges one gate without a testing.T. It reads the golden
// baseline, and writes it under Update or Reset. A run that cannot be made, or that
// ctx ends, has the verdict FAIL and keeps what was measured. It waits for a measurement
// of another process on this machine to end.
func Run(ctx context.Context, c Check, cfg Config) Result {
	job, _ := c.job(cfg)
	run := runner.Evaluate(ctx, job, job.NamedFor(c.String()))
	i := slices.IndexFunc(run.Files, func(f runner.File) bool { return f.Name == runner.RequestsFile })
	if i < 0 {
		return Result{Report: &run.Report}
	}
	return Result{Report: &run.Report, requests: run.Files[i].Write}
}

// job returns the one job of c, and the settings of its scenario. It never skips: one that is not turned on fails.
func (c Check) job(cfg Config) (runner.Job, settings.Gates) {
	one, err := oneScenario(settings.Gates(cfg))
	job := runner.Configured(c.jobWith(one), one)
	job.Skip = ""
	if err != nil {
		return job.Refused(err), one
	}
	return job, one
}

// oneScenario returns the settings of the scenario that is chosen or, with an error, those that it was given.
func oneScenario(cfg settings.Gates) (settings.Gates, error) {
	scenarios, err := validScenarios(cfg)
	switch {
	case err != nil:
		return cfg, err
	case len(scenarios) > 1:
		return cfg, errors.New("scenarios is set, and this is one run with one report: set scenario to one of them, or clear Config.Scenarios")
	}
	return scenarios[0], nil
}
