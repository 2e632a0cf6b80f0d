package merge

import (
	"fmt"
	"slices"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/workload"
)

// Judge holds a pooled run, which is one round, to its objectives and its golden baseline.
func Judge(pooled *runner.Run, round metrics.LoadRound, cfg settings.Gates) {
	judge, err := pooled.OpenLoadJudge(cfg, nil)
	if err != nil {
		pooled.Err = err
		return
	}
	judge.Merged = true
	steady := pooled.Report.Steady
	if steady && judge.Baseline.IsFromEmpty() {
		judge.Unlike = &regress.Unlike{Pause: workload.UsersPause(cfg.Serving), Turns: cfg.Serving.Turns}
	}
	rounds := []metrics.LoadRound{round}
	pooled.Decision = withholdIfApart(judge.Judge(rounds, true), pooled.Report.Shards, pooled.Summary.Totals, cfg)
	pooled.AddLoadRounds(judge, rounds, regress.Profile{Figures: round.Figures}, judge.Baseline.Prompts())
	pooled.Entry.Steady = steady
}

// withholdIfApart takes back what a run cannot show because its shards did not
// begin together. The time between them lowers the throughput, and during it the
// server has only a part of the load. That excuses no latency that is too high.
func withholdIfApart(d regress.Decision, shards []report.Shard, totals report.Totals, cfg settings.Gates) regress.Decision {
	const maxPctAtPartLoad = 25
	began := func(a, b report.Shard) int { return a.BeganAt.Compare(b.BeganAt) }
	first, last := slices.MinFunc(shards, began), slices.MaxFunc(shards, began)
	apart := last.BeganAt.Sub(first.BeganAt)
	pct := 100 * apart.Seconds() / totals.DurationS
	skewed := pct > cfg.Serving.ThroughputLimitPct/2

	withhold := skewed && (cfg.Update || cfg.Reset) || pct > maxPctAtPartLoad && d.Verdict == report.Pass
	if d.Verdict == report.Fail || d.Verdict == report.Inconclusive && !withhold {
		withhold = skewed && onlyThroughputIs(d.Verdict, d.Gates)
	}
	if !withhold {
		return d
	}
	for i, g := range d.Gates {
		if g.Result == report.Fail {
			d.Gates[i].Result = report.Inconclusive
		}
	}
	d.Verdict = report.Inconclusive
	d.Reasons = []string{fmt.Sprintf("shard %d began %v after shard %d, which is %.0f%% of the run, so the server did not get the load that was asked for",
		last.Index, apart.Round(time.Millisecond), first.Index, pct)}
	d.Advice = []remark.Advice{{Why: "run the shards again, with a TARE_SHARD_START_AT that all of them can meet", NoCommand: true}}
	return d
}

func onlyThroughputIs(result report.Verdict, gates []report.Gate) bool {
	failed := slices.DeleteFunc(slices.Clone(gates), func(g report.Gate) bool { return g.Result != result })
	return len(failed) > 0 && !slices.ContainsFunc(failed, func(g report.Gate) bool { return g.Stage != regress.ThroughputStage })
}
