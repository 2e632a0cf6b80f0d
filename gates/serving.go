package gates

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

func servingTask(cfg settings.Gates) runner.Task {
	return runner.Task{Check: report.Serving, Sharded: isShard(cfg), Estimate: servingEstimate(cfg),
		Run: func(ctx context.Context) runner.Outcome { return runServing(ctx, cfg) }}
}

// servingEstimate is the part of a run's length that does not depend on the server.
func servingEstimate(cfg settings.Gates) time.Duration {
	const decade = 10 * 365 * 24 * time.Hour // keeps an absurd workload from overflowing
	wait := min(max(time.Until(cfg.Shard.StartAt), 0), decade)
	if cfg.Serving.Rate <= 0 {
		return wait
	}
	seconds := min(float64(cfg.Serving.NumRequests-1)/cfg.Serving.Rate, decade.Seconds())
	return wait + time.Duration(seconds*float64(time.Second))
}

// A servingRun is the gate under load, under way.
type servingRun struct {
	cfg     settings.Gates
	conn    *target.Conn
	work    *workload.Serving
	place   *placement
	records [][]clients.Record // by round
	pool    *metrics.Load      // of all of them
	failed  atomic.Int64       // requests, in all rounds
}

func runServing(ctx context.Context, cfg settings.Gates) (out runner.Outcome) {
	run := &servingRun{cfg: cfg}
	out.Subject.Server = cfg.Secrets().SafeURL(cfg.URL)
	run.place, out.Err = newPlacement(cfg)
	if out.Err != nil {
		return out
	}
	// A shard is marked at once, so that one that fails to start is still known for what it is.
	out.Shards = run.place.shards()
	out.Err = workload.CheckResources(cfg, run.place.Count, 1)
	if out.Err != nil {
		return out
	}
	run.work, out.Err = workload.NewServing(cfg, run.place.Index, run.place.Count)
	if out.Err != nil {
		return out
	}
	run.conn, out.Err = target.New(cfg.URL, target.Options{
		Settings: cfg, Pathway: cfg.Serving.Pathway, Client: run.work.Client,
		Names: target.SettingNames{Prompt: run.work.LengthSetting(), Answer: "serving.output_tokens"},
	}).Open(ctx)
	if out.Err != nil {
		return out
	}
	defer run.conn.Close()
	out.Subject, out.Remarks = describe(cfg, run.work, run.conn)
	out.Remarks.Add(run.work.FileRemarks)
	judge := regress.Load{Settings: cfg}
	if !run.place.sharded() {
		judge, out.Golden, out.Err = runner.OpenLoadJudge(cfg, out.Subject)
		out.Err = cmp.Or(out.Err, workload.CheckResources(cfg, 1, judge.MaxRounds()))
		if out.Err != nil {
			return out
		}
	}

	defer host.Settle(nil, cmp.Or(run.work.Share.Slots, run.work.Requests()), cfg.URL)()
	warmUpRemarks, err := run.warmUp(ctx, judge.Baseline)
	out.Remarks.Add(warmUpRemarks)
	if err == nil {
		err = run.place.approach(ctx)
	}
	out.Err = err
	if out.Err != nil {
		return out
	}
	loop := runner.LoadLoop(judge, run.measure)
	if run.place.sharded() {
		loop.Judge = regress.Shard{Index: run.place.Index, Count: run.place.Count, Common: cfg.Common}.Judge
	}
	var rounds []metrics.LoadRound
	rounds, out.Decision, out.Err = loop.Run(ctx)
	out.Summary = rounds[len(rounds)-1].Pooled
	out.Summary.Add(run.hints(), run.work.Remarks(run.records), certification(cfg, out.Summary.Totals.PeakConcurrency), run.place.remarks())
	out.Entry = judge.Entry(rounds, run.work.Sizes)
	out.Files = []runner.File{runner.RequestsOf(metrics.LoadLines(run.records))}
	if run.place.sharded() {
		out.Shards = run.place.finished(out.Summary, run.pool.OwnP99(report.MetricReadyToSend), out.Err == nil)
	} else {
		out.Rounds = metrics.LoadRows(rounds)
	}
	return out
}
