package gates

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

func init() {
	register(report.Serving, gate{about: "the server under load, against objectives and the golden baseline", job: servingJob})
}

func servingJob(c Check, cfg settings.Gates) runner.Job {
	untilStart := min(max(time.Until(cfg.Shard.StartAt), 0), runner.Decade)
	job := runner.Job{Sharded: isShard(cfg), Estimate: untilStart + sendingTime(cfg.Serving, c.Workload),
		Measure: func(ctx context.Context, run *runner.Run) error { return measureServing(ctx, run, cfg, c.Workload) }}
	if (cfg.Update || cfg.Reset) && !job.Sharded {
		job.Likely = regress.BaselineRounds * job.Estimate
	}
	return job
}

// sendingTime is the least length of a round, as far as the settings alone tell it.
func sendingTime(s config.Serving, own Workload) time.Duration {
	bound := workload.Bound(s)
	switch {
	case own != nil || workload.Ends(s):
		return 0
	case bound == 0:
		return s.Rampup + s.Duration
	case s.Rate <= 0:
		return s.Rampup
	}
	seconds := min(float64((bound-1)/workload.MeanTurns(s))/s.Rate, cmp.Or(s.Duration, runner.Decade).Seconds())
	return s.Rampup + time.Duration(seconds*float64(time.Second))
}

// openLoad reads the workload of shard index of count, and readies the run to send it. It returns the
// load on each of the check's servers, none of which it has reached yet.
func openLoad(ctx context.Context, run *runner.Run, cfg settings.Gates, own Workload, index, count int) ([]*serverLoad, error) {
	work, err := workload.NewServing(ctx, cfg, own, index, count)
	if err != nil {
		return nil, err
	}
	names := target.SettingNames{Prompt: work.LengthSetting(), Answer: "serving.output_tokens"}
	options := target.Options{Settings: cfg, Pathway: cfg.Serving.Pathway, Client: work.Client, Names: names}
	if mix := settings.ModelMix(cfg.Serving); mix != nil { // the warm-up needs one
		options.Settings.Model = cmp.Or(cfg.Model, mix[0].Name)
	}
	sides, sidesErr := newSides(options, run.Report.Check.Traits().Paired)
	journal, journalErr := run.NewJournal()
	err = errors.Join(sidesErr, journalErr)
	if err == nil {
		sayAccount(ctx, work)
		err = sides.attach(ctx, run)
	}
	if err != nil {
		work.Close()
		return nil, err
	}
	loads := make([]*serverLoad, len(sides.all))
	for of := range loads {
		loads[of] = newServerLoad(cfg, sides, metrics.Side(of), work, journal)
	}
	return loads, nil
}

func measureServing(ctx context.Context, run *runner.Run, cfg settings.Gates, own Workload) error {
	place, err := newPlacement(cfg)
	if err != nil {
		return err
	}
	run.Report.Shards = place.shards() // at once, so that a shard that fails to start is still known for what it is
	if place.sharded() && cfg.GPU.Source != "" {
		return errGPUInShards
	}
	if err := workload.CheckResources(cfg, place.Count, 1); err != nil {
		return err
	}
	loads, err := openLoad(ctx, run, cfg, own, place.Index, place.Count)
	if err != nil {
		return err
	}
	l := loads[metrics.Candidate]
	defer func() { // on the work that was sent, which may be an older baseline's
		l.sides.finish(run, l.work.Key())
		l.work.Close()
	}()
	l.start = place.start
	run.Report.Steady = l.work.IsSteady()
	err = l.gate(ctx, run, place)
	run.Remarks.Add(l.work.Remarks())
	return err
}

// gate holds the candidate alone to its objectives and its baseline.
func (l *serverLoad) gate(ctx context.Context, run *runner.Run, place *placement) error {
	cfg := l.cfg
	group, err := l.sides.open(ctx, l.sides.order(1))
	if err != nil {
		return err
	}
	var judge regress.Load
	gated := l // whose rounds are held to the baseline
	loop := runner.Loop[metrics.LoadRound]{
		Measure: func(ctx context.Context, _ int) (metrics.LoadRound, error) { return l.measureRound(ctx) },
		Judge:   regress.Shard{Index: place.Index, Count: place.Count, Update: cfg.Update, Reset: cfg.Reset}.Judge,
	}
	if place.sharded() {
		l.sendAsTheBaselineDid(ctx, run)
	} else {
		err = l.openGolden(ctx, run, func() (err error) {
			judge, err = run.OpenLoadJudge(cfg, l.sides.describe(&run.Report, l.work.Key()))
			return err
		})
		loop = runner.LoadLoop(judge, func(ctx context.Context, _ int) (metrics.LoadRound, error) { return gated.measureWithHost(ctx) })
		if err := cmp.Or(err, workload.CheckResources(cfg, 1, loop.MaxRounds)); err != nil {
			return err
		}
	}
	defer host.Settle(nil, l.work.Streams(), cfg.URL)()

	err = l.sides.watch(ctx, group, func(ctx context.Context) error {
		remarks, err := l.warmUp(ctx, judge.Baseline.Prompts())
		run.Remarks.Add(remarks)
		if err == nil {
			err = place.approach(ctx)
		}
		if err == nil && judge.Baseline.IsFromEmpty() && l.work.IsSteady() {
			gated, err = l.thenFromEmpty(ctx, judge.Limits)
		}
		if err == nil && gated != nil {
			if judge.Baseline.IsOfEarlierReading() {
				gated.pool.GateAsEarlier()
			}
			_, run.Decision, err = loop.Run(ctx)
		}
		return err
	})
	if len(l.rounds) == 0 {
		return err
	}

	run.Summary = l.summarize()
	if err == nil { // else a stuck server may be why so many were in flight
		run.Summary.Add(certification(cfg, run.Summary.Totals.PeakConcurrency))
	}
	run.Summary.Add(place.remarks())
	if place.sharded() {
		run.Report.Shards = place.finished(run.Summary, l.pool.OwnP99(report.MetricReadyToSend), err == nil)
		run.Summary.Totals.CostPerMillionOutputTokens = nil // it had only a part of the server
		return err
	}
	if gated != l && err == nil {
		run.Decision = judge.WithSteadyRound(run.Decision, l.rounds[0])
	}
	if gated == nil {
		if err == nil {
			l.sides.profile(ctx, run, nil, l.roundToProfile)
		}
		return err
	}
	if gated != l {
		own := gated.summarize()
		run.Summary.Slowest = own.Slowest
		run.Summary.Unfit = run.Summary.Unfit || own.Unfit
		run.Summary.Doubts = append(run.Summary.Doubts, own.Doubts...)
	}
	if err == nil && regress.NeedsStages(run.Decision, judge.Baseline) {
		gated.timeAlone(ctx)
	}
	run.AddLoadRounds(judge, gated.rounds, gated.profile(), l.work.Sizes)
	run.Entry.Steady = l.work.IsSteady()
	if err == nil {
		l.sides.profile(ctx, run, nil, gated.roundToProfile)
	}
	return err
}

// thenFromEmpty takes one round in the steady state, for the report and the objectives. If it meets those, it
// returns the load whose rounds compare with a baseline that is not Steady.
func (l *serverLoad) thenFromEmpty(ctx context.Context, limits regress.Limits) (*serverLoad, error) {
	round, err := l.measureRound(ctx)
	if err != nil || limits.Objectives(round.Pooled).Verdict == report.Fail {
		return nil, err
	}
	l.work.FromEmpty = true
	cfg := l.cfg
	cfg.Serving.SLO = config.SLO{} // they are for the steady state
	next := newServerLoad(cfg, l.sides, l.side, l.work, l.journal)
	next.roundsBefore = 1
	return next, nil
}
