package regress

import (
	"cmp"
	"slices"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// A Profile is where a server's time goes under load.
type Profile struct {
	Figures map[string]float64 // the middle round's, by the names of their stored series
	baseline.Stages
	PromptsAlike bool // so that a request alone stands for the rest
}

// Profile returns where the time went in the baseline. It is empty if there is no file.
func (b Baseline) Profile() (p Profile) {
	if b.File == nil {
		return p
	}
	p = Profile{Figures: map[string]float64{}, Stages: b.File.Runs[0].Stages}
	for name := range b.File.Runs[0].Series {
		p.Figures[name] = stats.Of(slices.Concat(b.File.History(name)[0]...)).Percentile(50)
	}
	return p
}

// figure is 0 if p does not have it.
func (p Profile) figure(metric, stat string) float64 {
	for _, series := range report.Define(metric).Stored {
		if series.Stat == stat {
			return p.Figures[series.Name]
		}
	}
	return 0
}

// NameLoadStage says where the slowdown of a judged run under load is.
func NameLoadStage(d Decision, before, now Profile, limits Limits) Decision {
	failed, ok := firstSlowdown(d)
	if !ok || failed.Metric == report.MetricSlotRelease {
		return d
	}
	model := figure.Parse(failed.Metric).Group
	if model.IsNamed() { // the requests alone were not its own
		before.Stages, now.Stages = baseline.Stages{}, baseline.Stages{}
	}
	grew := func(metric, stat string) change {
		name := figure.Key{Metric: metric, Group: model, Stat: stat}.String()
		return changeOf(before.Figures[name], now.Figures[name])
	}
	stat := cmp.Or(failed.Stat, "p50")
	g := growth{
		stat: stat, ttft: grew(report.MetricTTFT, stat), e2e: grew(report.MetricE2E, stat),
		perToken: cmp.Or(grew(report.MetricTPOT, "p50"), grew(report.MetricITL, "p50")),
		alone:    changeOf(before.AloneMS, now.AloneMS), shortest: changeOf(before.ShortestMS, now.ShortestMS),
		cached: change{before.CachedFraction, now.CachedFraction}, floorMS: stats.Millis(limits.Floor),
	}
	if g.ttft == (change{}) { // an answer that comes whole shows no stages
		return d
	}
	perTokenFloor := limits.Of(figure.Key{Metric: report.MetricTPOT, Stat: "p50"}).Amount
	g.slowTokens = g.perToken.added() > perTokenFloor/2 && g.perToken.explains(cmp.Or(g.e2e, g.ttft)) &&
		(g.ttft.share() <= 4*g.perToken.share() || !g.alone.explains(g.ttft))
	cause := g.diagnose()
	if cause.Stage == "" && g.ttft.added() > 0 && !model.IsNamed() {
		d.Notef("where the time to the first token went cannot be said, since the baseline or the run has no timing of a request alone")
	}
	return d.with(cause)
}

// NeedsStages reports whether a judged run has a slowdown to explain, or is to be stored.
func NeedsStages(d Decision, b Baseline) bool {
	_, slower := firstSlowdown(d)
	return slower || (b.Update || b.Reset) && (d.Verdict == report.Pass || d.Verdict == report.Info)
}
