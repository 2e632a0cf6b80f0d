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
// With no URL the gates measure an embedded mock engine. All of them skip under -short.
package gates

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/tell"
)

// Config holds the settings of the gates. Start from Settings or Defaults;
// docs/settings.md lists the fields.
type Config = settings.Gates

// Defaults returns the default settings.
func Defaults() Config { return settings.Defaults[Config]() }

// Settings returns the defaults, overridden by the YAML file, the TARE_ variables
// and the -tare flags, in that order. It fails t if any of them is wrong.
func Settings(t testing.TB) Config {
	t.Helper()
	return tell.Settings[Config](t)
}

// TTFT holds the median and p90 of each prompt length to the golden baseline, in
// the subtests cold and warm.
func TTFT(t *testing.T, cfg Config) {
	t.Helper()
	coldAndWarm(t, cfg, report.TTFT)
}

// LongPrompt is TTFT for one very long prompt. It skips unless cfg.Long.Profile is set.
func LongPrompt(t *testing.T, cfg Config) {
	t.Helper()
	coldAndWarm(t, cfg, report.Long)
}

// Paired holds the TTFT of cfg.URL to that of cfg.Against, request by request, and
// needs no baseline. It skips unless cfg.Against is set.
func Paired(t *testing.T, cfg Config) {
	t.Helper()
	coldAndWarm(t, cfg, report.Paired)
}

// Serving puts the server under load, and holds it to its failures, its objectives
// and the golden baseline.
func Serving(t *testing.T, cfg Config) {
	t.Helper()
	_, shards, _ := cfg.Shard.Place() // Each and Run report these errors
	if variants, _ := settings.Sweep(cfg); shards > 1 && variants != nil {
		t.Fatal("sweep cannot be used with shards, which have one common start: run and merge each combination on its own")
	}
	tell.Each(t, cfg, []string{""}, func(_ string, cfg Config) tell.Job { return job(Check{Kind: report.Serving}, cfg) })
}

func coldAndWarm(t *testing.T, cfg Config, kind report.Check) {
	t.Helper()
	tell.Each(t, cfg, []string{"cold", "warm"}, func(name string, cfg Config) tell.Job {
		return job(Check{Kind: kind, Warm: name == "warm"}, cfg)
	})
}

func job(c Check, cfg Config) tell.Job {
	_, shards, _ := cfg.Shard.Place() // Run reports the error
	j := tell.Job{Check: c.Kind, Shared: shards > 1, Run: func(ctx context.Context) tell.Outcome {
		result := Run(ctx, c, cfg)
		return tell.Outcome{Report: result.Report, Files: []tell.File{{Name: tell.RequestsFile, Write: result.WriteRequests}}}
	}}
	switch {
	case c.Kind == report.Serving:
		j.Estimate = servingEstimate(cfg)
	case c.Kind == report.Long && cfg.Long.Profile == "":
		j.NotAsked = "set long.profile to dense or moe to gate long prompts (TARE_LONG_PROFILE=dense)"
	case c.Kind == report.Paired && cfg.Against == "":
		j.NotAsked = "set against to the URL of a reference server for a paired run (TARE_AGAINST)"
	case shards > 1:
		j.NotAsked = "shard.count is above 1: this gate sends one request at a time, from one machine"
	}
	return j
}

// A Check names one gate.
type Check struct {
	Kind report.Check // report.TTFT, report.Long, report.Paired or report.Serving
	Warm bool         // prime the cache before each sample; not for Serving
}

func (c Check) String() string {
	switch {
	case c.Kind == report.Serving:
		return string(c.Kind)
	case c.Warm:
		return string(c.Kind) + "-warm"
	}
	return string(c.Kind) + "-cold"
}

// A Result is the outcome of a gate.
type Result struct {
	Report *report.Report

	write func(io.Writer) error
}

// WriteRequests writes requests.jsonl: a line for each measured request, with every stamp.
func (r Result) WriteRequests(w io.Writer) error {
	if r.write == nil {
		return nil
	}
	return r.write(w)
}

// Run measures and judges one gate without a testing.T. It reads the golden
// baseline, and writes it under Update or Reset. A run that cannot be made, or that
// ctx ends, has the verdict FAIL and keeps what was measured.
func Run(ctx context.Context, c Check, cfg Config) Result {
	r := tell.Begin(c.Kind, c.String(), cfg)
	result := Result{Report: r}
	err := settings.Validate(cfg)
	if err == nil {
		switch c.Kind {
		case report.Serving:
			result.write, err = runServing(ctx, r, cfg)
		case report.TTFT, report.Long, report.Paired:
			result.write, err = runLatency(ctx, r, newLatencyGate(c, cfg))
		default:
			err = fmt.Errorf("%q is not a gate", c.Kind)
		}
	}
	if err != nil {
		tell.Abort(r, err)
	}
	return result
}
