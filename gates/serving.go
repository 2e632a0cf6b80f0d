package gates

import (
	"cmp"
	"context"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/remark"
	"github.com/tarebench/tare/internal/ground/secret"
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
}

func runServing(ctx context.Context, cfg settings.Gates) (out runner.Outcome) {
	run := &servingRun{cfg: cfg}
	out.Subject.Server = secret.SafeURL(cfg.URL)
	run.place, out.Err = newPlacement(cfg)
	if out.Err != nil {
		return out
	}
	// A shard is marked at once, so that one that fails to start is still known for what it is.
	out.Shards = run.place.shards()
	run.work, out.Err = workload.NewServing(cfg, run.place.Index, run.place.Count)
	if out.Err != nil {
		return out
	}
	run.conn, out.Err = target.New(cfg.URL, target.Options{Settings: cfg, Pathway: cfg.Serving.Pathway, Client: run.work.Client}).Open(ctx)
	if out.Err != nil {
		return out
	}
	defer run.conn.Close()
	out.Subject, out.Remarks = describe(cfg, run.work, run.conn)
	judge := regress.Load{Settings: cfg}
	if !run.place.sharded() {
		judge, out.Golden, out.Err = runner.OpenLoadJudge(cfg, out.Subject)
		if out.Err != nil {
			return out
		}
	}

	defer host.Settle(nil, cmp.Or(run.work.Share.Slots, run.work.Requests()))()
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
	out.Entry = runner.Entry{Prompts: run.work.Sizes, Series: judge.Series(rounds), Improved: judge.Improved}
	out.Files = []runner.File{runner.RequestsOf(metrics.LoadLines(run.records))}
	if run.place.sharded() {
		out.Shards = run.place.finished(out.Summary, run.pool.OwnP99(report.MetricReadyToSend), out.Err == nil)
	} else {
		out.Rounds = metrics.LoadRows(rounds)
	}
	return out
}

// warmUp outlasts a failure that may pass. How often a server fails is for the measured
// requests to show.
func (run *servingRun) warmUp(ctx context.Context, b regress.Baseline) (remarks remark.List, err error) {
	err = run.work.WarmUp(retry(probeOf(ctx, run.conn, run.work.LengthSetting())), b.Prompts())
	if target.IsTransient(err) {
		remarks.Warnf("%v", err)
		return remarks, nil
	}
	return remarks, err
}

func retry(probe workload.Probe) workload.Probe {
	const tries = 3
	return func(prompt string) (tokens int, err error) {
		for range tries {
			tokens, err = probe(prompt)
			if !target.IsTransient(err) {
				break
			}
		}
		return tokens, err
	}
}

func (run *servingRun) measure(ctx context.Context, n int) (metrics.LoadRound, error) {
	round := runner.Round{Common: run.cfg.Common, Client: run.conn, Workload: run.work, Number: n}
	if n == 1 {
		round.Start = run.place.start
	}
	records, err := round.Measure(ctx)
	run.records = append(run.records, records)
	run.pool = metrics.PoolRounds(run.cfg, run.work.Requests(), run.records...)
	pooled := run.pool.Summary()
	own := pooled
	if n > 1 {
		own = metrics.PoolRounds(run.cfg, run.work.Requests(), records).Summary()
	}
	return metrics.LoadRound{Figures: own.StoredFigures(), Pooled: pooled}, cmp.Or(err, run.work.CheckRead(records))
}

// hints says, for each cause of failure, which setting may fix it.
func (run *servingRun) hints() (remarks remark.List) {
	seen := map[string]bool{}
	for _, records := range run.records {
		for i := range records {
			rec := &records[i]
			if rec.OK() || seen[rec.Cause] {
				continue
			}
			seen[rec.Cause] = true
			hint := target.Hint(rec, run.work.LengthSetting()+" and serving.output_tokens")
			if rec.Cause == clients.CauseNoOutput && run.work.SendsTone() {
				hint = "; a tone has no words to transcribe: set serving.audio_file"
			}
			if hint != "" {
				remarks.Warnf("%s%s", rec.Cause, hint)
			}
		}
	}
	return remarks
}
