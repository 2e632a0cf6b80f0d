package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// Inherited names the settings of the verdict. They come from the shards, unless
// the merge is given them.
var Inherited = []string{
	"serving.slo.ttft_ms", "serving.slo.tpot_ms", "serving.slo.itl_ms", "serving.slo.e2e_ms", "serving.slo.percentile", "serving.max_failed_fraction",
	"serving.latency_limit_pct", "serving.throughput_limit_pct", "ttft.noise_floor_ms", "limits",
	"lifecycle_drift_warn_threshold_ms", "strict", "require_baseline", "target", "cost_per_hour",
}

// Own names the settings that never come from the shards: a node's paths mean
// nothing here, and only the merge's caller may change a golden file.
var Own = []string{"update", "reset", "baseline_dir", "verbose"}

// measured names the settings of the work that pooling depends on.
var measured = []string{
	"serving.pathway", "serving.num_requests", "serving.concurrency", "serving.rate", "serving.output_tokens", "serving.duration_s", "serving.trace_file",
	"serving.think_s", "serving.turns", "serving.batch_size", "serving.stream", "serving.cancel_fraction", "group_by_header",
}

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

// Pool reads every request, and returns the pooled run, not yet judged, and its round. Its
// error names each shard whose requests.jsonl is not what the shard measured.
func (run *Run) Pool(ctx context.Context, cfg settings.Gates) (*runner.Run, metrics.LoadRound, error) {
	pool := metrics.NewLoad(cfg)
	if judge, _ := run.begin(cfg).OpenLoadJudge(cfg, nil); judge.Baseline.IsOfEarlierReading() { // Judge reports its error
		pool.GateAsEarlier()
	}
	var errs []error
	for _, s := range run.shards {
		errs = append(errs, s.addTo(ctx, pool, cfg))
		if ctx.Err() != nil {
			return nil, metrics.LoadRound{}, context.Cause(ctx)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, metrics.LoadRound{}, err
	}
	run.setWindow(pool)
	round := pool.EndRound(0)
	summary := pool.Summary()
	summary.Add(remark.List{
		Notes:    run.carried(summary.Notes, func(r *report.Report) []string { return r.Notes }),
		Warnings: run.carried(summary.Warnings, warningsOf),
		Doubts:   run.carried(summary.Doubts, func(r *report.Report) []string { return r.Doubts }),
	}, run.overlapRemarks())
	summary.Routinef("pooled from the samples of %d shards; the duration, rates and concurrency rest on their wall clocks, and no latency does", len(run.shards))

	pooled := run.begin(cfg)
	pooled.Summary = summary
	pooled.Files = run.Files()
	for _, s := range run.shards {
		s.BeganNS += int64(s.offset)
		pooled.Report.Shards = append(pooled.Report.Shards, s.Shard)
	}
	return pooled, round, nil
}

// setWindow gives the pool the time in which the windows of all shards were open or, if there was none, any.
func (run *Run) setWindow(pool *metrics.Load) {
	var opened, closed []clients.Stamp
	for _, s := range run.shards {
		if from, to := s.window(); to != 0 {
			opened, closed = append(opened, from), append(closed, to)
		}
	}
	if len(opened) < len(run.shards) {
		return
	}
	from, to := slices.Max(opened), slices.Min(closed)
	if from >= to {
		from, to = slices.Min(opened), slices.Max(closed)
	}
	pool.Window(from, to, time.Duration(run.shards[0].report.Window.OpensS*float64(time.Second)))
}

// begin returns a run with the shards' names and settings, and those of the merge laid over them.
func (run *Run) begin(cfg settings.Gates) *runner.Run {
	first := run.shards[0].report
	pooled := runner.Configured(runner.Job{Check: report.Serving}, cfg).Begin(first.Name)
	r := &pooled.Report
	r.Clock, r.Commit, r.Steady, r.Scenario = first.Clock, first.Commit, first.Steady, first.Scenario
	r.Time = slices.MaxFunc(run.shards, byBeginning).BeganAt // in a folder that holds the shards too, it is then the newest

	own := r.Settings
	r.Settings = map[string]string{}
	maps.Copy(r.Settings, first.Settings)
	r.Settings["shard.index"] = ""
	for _, name := range slices.Concat(Inherited, Own) {
		r.Settings[name] = own[name]
	}

	r.Server = run.distinct(", ", func(s shard) string { return s.report.Server })
	r.Machine = cmp.Or(cfg.Target, run.distinct("+", func(s shard) string { return s.Machine }))
	r.Workload = maps.Clone(first.Workload)
	if cfg.Target != "" && first.Settings["url"] != "" { // the embedded engine never stands for a target
		delete(r.Workload, "host")
	}
	return pooled
}

func (run *Run) distinct(separator string, of func(shard) string) string {
	seen := map[string]bool{}
	for _, s := range run.shards {
		seen[of(s)] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(seen)), separator)
}

// warningsOf leaves out the doubts, which a shard has among its warnings.
func warningsOf(r *report.Report) []string {
	return slices.DeleteFunc(slices.Clone(r.Warnings), func(w string) bool { return slices.Contains(r.Doubts, w) })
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

// overlapRemarks warns when the server cannot have had the whole load at any moment.
func (run *Run) overlapRemarks() (remarks remark.List) {
	last := slices.MaxFunc(run.shards, byBeginning)
	for _, s := range run.shards {
		if took := s.report.Totals.DurationS; took > 0 && last.BeganAt.Sub(s.BeganAt).Seconds() > took {
			remarks.Warnf("shard %d began later than shard %d's whole run lasted, so the server did not have the whole load at once, "+
				"and the rates count the time between them", last.Index, s.Index)
			break
		}
	}
	return remarks
}
