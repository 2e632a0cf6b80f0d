package merge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/serving"
)

// Inherited names the settings of the verdict. They come from the shards, unless
// the merge is given them.
var Inherited = []string{
	"serving.slo.ttft_ms", "serving.slo.itl_ms", "serving.slo.e2e_ms", "serving.max_failed_fraction",
	"serving.latency_limit_pct", "serving.throughput_limit_pct", "ttft.noise_floor_ms",
	"lifecycle_drift_warn_threshold_ms", "strict", "require_baseline", "target",
}

// Own names the settings that never come from the shards: a node's paths mean
// nothing here, and only the merge's caller may change a golden file.
var Own = []string{"update", "reset", "baseline_dir"}

// measured names the settings of the work that pooling depends on.
var measured = []string{"serving.pathway", "serving.num_requests", "serving.concurrency", "serving.rate", "serving.output_tokens"}

// Settings returns the settings to pool and judge by. given holds the merge's
// values, by name, for any of Inherited and Own.
func (run *Run) Settings(given map[string]string) (settings.Gates, error) {
	cfg, first := settings.Defaults[settings.Gates](), run.shards[0]
	var errs []error
	for _, name := range slices.Concat(measured, Inherited) {
		if _, ok := given[name]; ok {
			continue
		}
		value := first.report.Settings[name]
		if err := settings.Set(&cfg, name, value); err != nil {
			errs = append(errs, fmt.Errorf("%v is damaged: %w", first, err))
		}
		i := slices.IndexFunc(run.shards, func(s shard) bool { return s.report.Settings[name] != value })
		if i > 0 && slices.Contains(Inherited, name) { // the workloads are known to be equal
			errs = append(errs, fmt.Errorf("%s is %q in %v, and %q in %v: give the merge a value, as in %s",
				name, value, first, run.shards[i].report.Settings[name], run.shards[i], settings.Env(name)))
		}
	}
	for name, value := range given {
		errs = append(errs, settings.Set(&cfg, name, value))
	}
	return cfg, errors.Join(errs...)
}

// Pool reads every request, and returns the pooled report, not yet judged. Its
// error names each shard whose requests.jsonl is not what the shard measured.
func (run *Run) Pool(ctx context.Context, cfg settings.Gates) (*report.Report, error) {
	chunks := 0
	for _, s := range run.shards {
		chunks += s.chunks()
	}
	pool := serving.NewFigures(cfg, chunks)
	var errs []error
	for _, s := range run.shards {
		if errs = append(errs, s.addTo(ctx, pool, cfg)); ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	r := run.describe(cfg)
	pool.Fill(r)
	r.Rounds = []report.Round{serving.Round(1, r)}
	r.Notes = append(r.Notes, run.carried(r.Notes, func(r *report.Report) []string { return r.Notes })...)
	r.Notes = append(r.Notes, fmt.Sprintf("pooled from the samples of %d shards; the duration, rates and concurrency rest on their wall clocks, and no latency does", len(run.shards)))
	r.Warnings = append(r.Warnings, run.carried(r.Warnings, func(r *report.Report) []string { return r.Warnings })...)
	run.warnIfApart(r)
	return r, nil
}

// describe returns a report with all that is known before the lines are read.
func (run *Run) describe(cfg settings.Gates) *report.Report {
	first := run.shards[0].report
	r := &report.Report{
		Schema: report.Schema, Definitions: sample.Definitions, Percentiles: sample.Rule,
		Name: first.Name, Check: report.Serving, Clock: first.Clock, Commit: first.Commit,
		Workload: map[string]string{}, Settings: map[string]string{},
		Server:  run.distinct(", ", func(s shard) string { return s.report.Server }),
		Machine: run.distinct("+", func(s shard) string { return s.Machine }),
		// In a folder that holds the shards too, this makes the pooled run the newest.
		Time: slices.MaxFunc(run.shards, byBeginning).BeganAt,
	}
	maps.Copy(r.Workload, first.Workload)
	maps.Copy(r.Settings, first.Settings)
	r.Settings["shard.index"] = ""
	values := settings.Values(cfg)
	for _, name := range slices.Concat(Inherited, Own) {
		r.Settings[name] = values[name]
	}
	if cfg.Target != "" {
		r.Machine = cfg.Target
		if first.Settings["url"] != "" { // the embedded engine never stands for a target
			delete(r.Workload, "host")
		}
	}
	for _, s := range run.shards {
		s.BeganNS += int64(s.offset)
		r.Shards = append(r.Shards, s.Shard)
	}
	return r
}

func (run *Run) distinct(separator string, of func(shard) string) string {
	seen := map[string]bool{}
	for _, s := range run.shards {
		seen[of(s)] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(seen)), separator)
}

// carried returns the shards' remarks that the pool has not made itself, each once,
// after the shards that made it. The pool may well dilute one shard's trouble.
func (run *Run) carried(made []string, of func(*report.Report) []string) (remarks []string) {
	by := map[string][]int{}
	for _, s := range run.shards {
		for _, text := range of(s.report) {
			if by[text] == nil && !slices.Contains(made, text) {
				remarks = append(remarks, text)
			}
			by[text] = append(by[text], s.Index)
		}
	}
	for i, text := range remarks {
		if who := name(by[text]); !strings.HasPrefix(text, who+" ") {
			remarks[i] = who + ": " + text
		}
	}
	return remarks
}

// warnIfApart warns when the server cannot have had the whole load at any moment.
func (run *Run) warnIfApart(r *report.Report) {
	last := slices.MaxFunc(run.shards, byBeginning)
	for _, s := range run.shards {
		if took := s.report.Totals.DurationS; took > 0 && last.BeganAt.Sub(s.BeganAt).Seconds() > took {
			r.Warnings = append(r.Warnings, fmt.Sprintf("shard %d began later than shard %d's whole run lasted, so the server did not have the whole load at once, "+
				"and the rates count the time between them", last.Index, s.Index))
			return
		}
	}
}
