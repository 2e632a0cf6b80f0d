package gates

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/workload"
)

// roundsPerLaunch makes a launch's figures the middle of several rounds, so that one stall does
// not spoil what took minutes to start.
const roundsPerLaunch = 3

func init() {
	register(report.PairedServing, gate{about: "the server under load, in turns with a second one; needs against_revision, against or server.against_command", job: pairedServingJob})
}

func pairedServingJob(c Check, cfg settings.Gates) runner.Job {
	job := runner.Job{Estimate: 2 * sendingTime(cfg.Serving, c.Workload),
		Measure: func(ctx context.Context, run *runner.Run) error {
			return measurePairedServing(ctx, run, cfg, c.Workload)
		}}
	job.Likely = runner.UsualTurns * job.Estimate
	if cfg.Server.Command != "" || cfg.Server.AgainstCommand != "" {
		job.Likely *= roundsPerLaunch
	}
	switch {
	case !hasReference(cfg):
		job.Skip = needsReference
	case isShard(cfg):
		job.Skip = "shard.count is above 1: the two servers of a paired run take turns, from one machine"
	}
	return job
}

// A pairedRun is the paired gate under load, under way.
type pairedRun struct {
	sides   *sides
	loads   []*serverLoad // by metrics.Side
	remarks remark.List   // of the warm-ups
}

func measurePairedServing(ctx context.Context, run *runner.Run, cfg settings.Gates, own Workload) error {
	loads, err := openLoad(ctx, run, cfg, own, 0, 1)
	if err != nil {
		return err
	}
	candidate, reference := loads[metrics.Candidate], loads[metrics.Reference]
	work := candidate.work
	defer work.Close()
	run.Report.Steady = work.IsSteady()
	p := &pairedRun{sides: candidate.sides, loads: loads}
	defer p.sides.finish(run, work.Key())

	if p.sides.relaunched() {
		candidate.perLaunch, reference.perLaunch = p.roundsPerTurn(), p.roundsPerTurn()
	}
	judge := runner.PairedLoadJudge(cfg, p.sides.relaunched())
	judge.Turns, err = run.BoundTurns(judge.Turns)
	if err := cmp.Or(err, workload.CheckResources(cfg, 1, len(loads)*judge.Most*p.roundsPerTurn())); err != nil {
		return err
	}
	defer p.sides.settle(work.Streams())()

	turns, decision, err := runner.PairedLoadLoop(judge, p.measure).Run(ctx)
	run.Remarks.Add(work.Remarks(), p.remarks)
	run.Summary = metrics.SummarizePair(candidate.summarize(), reference.summarize())
	run.Summary.Add(certification(cfg, run.Summary.Totals.PeakConcurrency))
	run.Report.Rounds = metrics.TurnRows(turns, judge.Launched)
	if err != nil {
		return err
	}
	before, now := reference.profile(), candidate.profile()
	run.Decision = regress.NameLoadStage(decision, before, now, judge.Limits)
	run.Report.Stages = regress.LoadStages(before, now)
	p.sides.profile(ctx, run, p.warmUp, candidate.roundToProfile)
	return nil
}

func (p *pairedRun) roundsPerTurn() int {
	if p.sides.relaunched() {
		return max(roundsPerLaunch, regress.RoundsForALaunch(p.loads[metrics.Candidate].work.Requests()))
	}
	return 1
}

// measure takes one turn of each side: a round, or under launches the middle of a few.
func (p *pairedRun) measure(ctx context.Context, n int) (metrics.Turn, error) {
	rounds := p.roundsPerTurn()
	var taken [2][]metrics.LoadRound
	err := p.sides.visit(ctx, n, func(ctx context.Context, group, cold []metrics.Side) error {
		if err := p.warmUp(ctx, cold); err != nil {
			return err
		}
		for i := range rounds {
			for _, of := range p.sides.order((n-1)*rounds + i + 1) {
				if !slices.Contains(group, of) {
					continue
				}
				round, err := p.loads[of].measureRound(ctx)
				taken[of] = append(taken[of], round)
				if err != nil {
					return fmt.Errorf("on %s: %w", p.sides.conn(of).Label, err)
				}
			}
		}
		return nil
	})
	return metrics.Turn{Candidate: metrics.MiddleRound(taken[metrics.Candidate]), Reference: metrics.MiddleRound(taken[metrics.Reference])}, err
}

func (p *pairedRun) warmUp(ctx context.Context, cold []metrics.Side) error {
	for _, of := range cold {
		side := p.loads[of]
		remarks, err := side.warmUp(ctx, side.work.Sizes)
		p.remarks.Add(remarks)
		if err != nil {
			return fmt.Errorf("on %s: %w", side.conn().Label, err)
		}
		side.timeAlone(ctx)
	}
	return nil
}
