package gates

import (
	"cmp"
	"context"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

func servingTask(cfg settings.Gates, own Workload) runner.Task {
	untilStart := min(max(time.Until(cfg.Shard.StartAt), 0), decade)
	return runner.Task{Check: report.Serving, Sharded: isShard(cfg), Estimate: untilStart + sendingTime(cfg.Serving, own),
		Run: func(ctx context.Context) runner.Outcome { return runServing(ctx, cfg, own) }}
}

const decade = 10 * 365 * 24 * time.Hour // keeps an absurd workload from overflowing

// sendingTime is the least length of a round, as far as the settings alone tell it.
func sendingTime(s config.Serving, own Workload) time.Duration {
	bound := workload.Bound(s)
	switch {
	case own != nil || s.TraceFile != "" || s.RequestsFile != "":
		return 0
	case bound == 0:
		return s.Rampup + s.Duration
	case s.Rate <= 0:
		return s.Rampup
	}
	seconds := min(float64((bound-1)/s.Turns)/s.Rate, cmp.Or(s.Duration, decade).Seconds())
	return s.Rampup + time.Duration(seconds*float64(time.Second))
}

func servingOptions(cfg settings.Gates, work *workload.Serving) target.Options {
	return target.Options{
		Settings: cfg, Pathway: cfg.Serving.Pathway, Client: work.Client,
		Names: target.SettingNames{Prompt: work.LengthSetting(), Answer: "serving.output_tokens"},
	}
}

func runServing(ctx context.Context, cfg settings.Gates, own Workload) runner.Outcome {
	place, err := newPlacement(cfg)
	if err != nil {
		return runner.Outcome{Err: err}
	}
	// A shard is marked at once, so that one that fails to start is still known for what it is.
	if err := workload.CheckResources(cfg, place.Count, 1); err != nil {
		return runner.Outcome{Shards: place.shards(), Err: err}
	}
	work, err := workload.NewServing(ctx, cfg, own, place.Index, place.Count)
	if err != nil {
		return runner.Outcome{Shards: place.shards(), Err: err}
	}
	defer work.Close()
	journal, err := runner.NewJournal(ctx)
	if err != nil {
		return runner.Outcome{Shards: place.shards(), Err: err}
	}
	sides, _ := newSides(servingOptions(cfg, work), false) // only a pair can lack a side
	run := newServingRun(cfg, sides, metrics.Candidate, work, journal)
	run.start = place.start
	out := run.gate(ctx, place)
	out.Remarks.Add(work.Remarks())
	out.Files = append(out.Files, journal.Finish())
	return sides.finish(out, work)
}

// gate holds the candidate alone to its objectives and its baseline.
func (run *servingRun) gate(ctx context.Context, place *placement) (out runner.Outcome) {
	cfg := run.cfg
	out.Shards = place.shards()
	group, err := run.sides.open(ctx, run.sides.order(1))
	if err != nil {
		out.Err = err
		return out
	}
	judge := regress.Load{Settings: cfg}
	if !place.sharded() {
		judge, out.Golden, out.Err = runner.OpenLoadJudge(cfg, run.sides.subject(run.work))
		out.Err = cmp.Or(out.Err, workload.CheckResources(cfg, 1, judge.MaxRounds()))
		if out.Err != nil {
			return out
		}
	}
	loop := runner.LoadLoop(judge, func(ctx context.Context, _ int) (metrics.LoadRound, error) { return run.measureWithHost(ctx) })
	if place.sharded() {
		loop.Measure = func(ctx context.Context, _ int) (metrics.LoadRound, error) { return run.measureRound(ctx) }
		loop.Judge = regress.Shard{Index: place.Index, Count: place.Count, Common: cfg.Common}.Judge
	}

	defer host.Settle(nil, run.work.Streams(), cfg.URL)()
	out.Err = run.sides.watch(ctx, group, func(ctx context.Context) error {
		remarks, err := run.warmUp(ctx, judge.Baseline.Prompts())
		out.Remarks.Add(remarks)
		if err == nil {
			err = place.approach(ctx)
		}
		if err == nil {
			_, out.Decision, err = loop.Run(ctx)
		}
		return err
	})
	if len(run.rounds) == 0 {
		return out
	}
	out.Summary = run.summarize()
	out.Summary.Add(certification(cfg, out.Summary.Totals.PeakConcurrency), place.remarks())
	if place.sharded() {
		out.Shards = place.finished(out.Summary, run.pool.OwnP99(report.MetricReadyToSend), out.Err == nil)
		return out
	}
	out.Rounds = metrics.LoadRows(run.rounds)
	if out.Err == nil && regress.NeedsStages(out.Decision, judge.Baseline) {
		run.timeAlone(ctx)
	}
	before, now := judge.Baseline.Profile(), run.profile()
	out.Decision = regress.NameLoadStage(out.Decision, before, now, cfg)
	out.Stages = regress.LoadStages(before, now, run.promptsAlike())
	out.Entry = judge.Entry(run.rounds, run.work.Sizes)
	out.Entry.Stages = now.Stages
	return out
}
