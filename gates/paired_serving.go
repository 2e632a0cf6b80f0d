package gates

import (
	"context"
	"fmt"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/remark"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/workload"
)

// roundsPerLaunch makes a launch's figures the middle of several rounds, so that one stall does
// not spoil what took minutes to start.
const roundsPerLaunch = 3

func pairedServingTask(cfg settings.Gates, own Workload) runner.Task {
	task := runner.Task{Check: report.PairedServing, Estimate: 2 * sendingTime(cfg.Serving, own),
		Run: func(ctx context.Context) runner.Outcome { return runPairedServing(ctx, cfg, own) }}
	switch {
	case !hasReference(cfg):
		task.Skip = needsReference
	case isShard(cfg):
		task.Skip = "shard.count is above 1: the two servers of a paired run take turns, from one machine"
	}
	return task
}

// A pairedRun is the paired gate under load, under way.
type pairedRun struct {
	sides   *sides
	runs    [2]*servingRun // by metrics.Side
	remarks remark.List    // of the warm-ups
}

func runPairedServing(ctx context.Context, cfg settings.Gates, own Workload) runner.Outcome {
	if err := workload.CheckResources(cfg, 1, 2); err != nil {
		return runner.Outcome{Err: err}
	}
	work, err := workload.NewServing(ctx, cfg, own, 0, 1)
	if err != nil {
		return runner.Outcome{Err: err}
	}
	defer work.Close()
	sides, err := newSides(servingOptions(cfg, work), true)
	if err != nil {
		return runner.Outcome{Err: err}
	}
	journal, err := runner.NewJournal(ctx)
	if err != nil {
		return runner.Outcome{Err: err}
	}
	run := &pairedRun{sides: sides}
	for of := range run.runs {
		run.runs[of] = newServingRun(cfg, sides, metrics.Side(of), work, journal)
	}
	out := run.gate(ctx, cfg, work)
	out.Files = append(out.Files, journal.Finish())
	return sides.finish(out, work)
}

func (run *pairedRun) gate(ctx context.Context, cfg settings.Gates, work *workload.Serving) (out runner.Outcome) {
	judge := regress.NewPairedLoad(cfg, run.sides.relaunched())
	if out.Err = workload.CheckResources(cfg, 1, len(run.runs)*judge.Most*run.roundsPerTurn()); out.Err != nil {
		return out
	}
	defer host.Settle(nil, work.Streams(), cfg.URL, cfg.Against)()
	var turns []metrics.Turn
	turns, out.Decision, out.Err = runner.PairedLoadLoop(judge, run.measure).Run(ctx)

	candidate, reference := run.runs[metrics.Candidate], run.runs[metrics.Reference]
	out.Remarks.Add(work.Remarks(), run.remarks)
	out.Summary = metrics.SummarizePair(candidate.summarize(), reference.summarize())
	out.Summary.Add(certification(cfg, out.Summary.Totals.PeakConcurrency))
	out.Rounds = metrics.TurnRows(turns, judge.Launched)
	if out.Err == nil {
		before, now := reference.profile(), candidate.profile()
		out.Decision = regress.NameLoadStage(out.Decision, before, now, cfg)
		out.Stages = regress.LoadStages(before, now, candidate.promptsAlike())
	}
	return out
}

func (run *pairedRun) roundsPerTurn() int {
	if run.sides.relaunched() {
		return roundsPerLaunch
	}
	return 1
}

// measure takes one turn of each side: a round, or under launches the middle of a few.
func (run *pairedRun) measure(ctx context.Context, n int) (metrics.Turn, error) {
	rounds := run.roundsPerTurn()
	var taken [2][]metrics.LoadRound
	err := run.sides.visit(ctx, n, func(ctx context.Context, group, cold []metrics.Side) error {
		if err := run.warmUp(ctx, cold); err != nil {
			return err
		}
		for i := range rounds {
			for _, of := range run.sides.order((n-1)*rounds + i + 1) {
				if !slices.Contains(group, of) {
					continue
				}
				round, err := run.runs[of].measureRound(ctx)
				taken[of] = append(taken[of], round)
				if err != nil {
					return fmt.Errorf("on %s: %w", run.sides.conn(of).Label, err)
				}
			}
		}
		return nil
	})
	return metrics.Turn{Candidate: metrics.MiddleRound(taken[metrics.Candidate]), Reference: metrics.MiddleRound(taken[metrics.Reference])}, err
}

func (run *pairedRun) warmUp(ctx context.Context, cold []metrics.Side) error {
	for _, of := range cold {
		side := run.runs[of]
		remarks, err := side.warmUp(ctx, side.work.Sizes)
		run.remarks.Add(remarks)
		if err != nil {
			return fmt.Errorf("on %s: %w", side.conn().Label, err)
		}
		side.timeAlone(ctx)
	}
	return nil
}
