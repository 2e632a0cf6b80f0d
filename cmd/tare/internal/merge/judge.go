package merge

import (
	"fmt"
	"slices"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/serving"
	"github.com/tarebench/tare/internal/tell"
)

// Judge holds a pooled report to its objectives and its golden baseline, and
// stores it there if cfg asks for that.
func Judge(r *report.Report, cfg settings.Gates) {
	golden, err := serving.OpenGolden(r, cfg)
	if err != nil {
		tell.Abort(r, err, tell.Rerun("when that is mended"))
		return
	}
	serving.Judge(r, cfg, golden, true)
	withholdIfApart(r, cfg)
	if cfg.Update && golden.File != nil && slices.ContainsFunc(golden.File.Runs, func(stored baseline.Run) bool {
		return stored.RecordedAt.Sub(r.Time).Abs() < time.Second
	}) {
		r.Notes = append(r.Notes, "not stored again: this run is already in the baseline")
		return
	}
	serving.Store(r, cfg, golden, golden.Prompts())
}

// withholdIfApart takes back what a run cannot show because its shards did not
// begin together. The time between them lowers the throughput, and during it the
// server has only a part of the load. That excuses no latency that is too high.
func withholdIfApart(r *report.Report, cfg settings.Gates) {
	const mostPctAtPartLoad = 25
	began := func(a, b report.Shard) int { return a.BeganAt.Compare(b.BeganAt) }
	first, last := slices.MinFunc(r.Shards, began), slices.MaxFunc(r.Shards, began)
	apart := last.BeganAt.Sub(first.BeganAt)
	pct := 100 * apart.Seconds() / r.Totals.DurationS
	skewed, partLoad := pct > cfg.Serving.ThroughputLimitPct/2, pct > mostPctAtPartLoad

	var throughput, other bool // which gates failed
	for _, g := range r.Gates {
		if g.Result == report.Fail {
			throughput, other = throughput || g.Stage == serving.Throughput, other || g.Stage != serving.Throughput
		}
	}
	switch {
	case r.Verdict == report.Fail && (other || !throughput || !skewed):
		return
	case r.Verdict == report.Fail, skewed && (cfg.Update || cfg.Reset), partLoad && r.Verdict == report.Pass:
	default:
		return
	}
	for i, g := range r.Gates {
		if g.Result == report.Fail {
			r.Gates[i].Result = report.Inconclusive
		}
	}
	r.Verdict = report.Inconclusive
	r.Reasons = []string{fmt.Sprintf("shard %d began %v after shard %d, which is %.0f%% of the run, so the server did not get the load that was asked for",
		last.Index, apart.Round(time.Millisecond), first.Index, pct)}
	r.Next = []string{"run the shards again, with a TARE_SHARD_START_AT that all of them can meet"}
}
