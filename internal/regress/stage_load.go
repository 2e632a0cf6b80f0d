package regress

import (
	"cmp"
	"slices"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
)

// A Profile is where a server's time goes under load.
type Profile struct {
	Figures map[string]float64 // the middle round's, by the names of their stored series
	baseline.Stages
	PromptsAlike bool // so that a request alone stands for the rest
}

// Profile returns that of the baseline, which is empty if there is no file.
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

// A change is one figure before and now. Both are 0 if either is not known.
type change struct{ before, now float64 }

func changeOf(before, now float64) change {
	if before <= 0 || now <= 0 {
		return change{}
	}
	return change{before, now}
}

func (c change) added() float64 { return c.now - c.before }

func (c change) share() float64 {
	if c.before == 0 {
		return 0
	}
	return c.added() / c.before
}

func (c change) String() string { return num(c.now) + " ms, against " + num(c.before) }

// NameLoadStage says where the slowdown of a judged run under load is. Slow decoding and slow
// prompts both lengthen a queue, so it is named only if neither explains the wait.
func NameLoadStage(d Decision, before, now Profile, limits LoadLimits) Decision {
	g, ok := firstSlowdown(d)
	if !ok {
		return d
	}
	figure := func(metric, stat string) change {
		return changeOf(before.figure(metric, stat), now.figure(metric, stat))
	}
	stat := cmp.Or(g.Stat, "p50")
	ttft, e2e := figure(report.MetricTTFT, stat), figure(report.MetricE2E, stat)
	perToken := cmp.Or(figure(report.MetricTPOT, "p50"), figure(report.MetricITL, "p50"))
	alone, shortest := changeOf(before.AloneMS, now.AloneMS), changeOf(before.ShortestMS, now.ShortestMS)
	// explains reports whether a part grew enough to account for the growth of a whole. Near
	// saturation a wait grows far more than the work behind it, so by half is always enough.
	explains := func(part, whole change) bool { return part.share() > 0.01 && part.share() >= min(whole.share()/2, 0.5) }

	const lostShare = 0.1
	_, perTokenFloor := limits.Of(report.Define(report.MetricTPOT))
	switch {
	case ttft == change{}: // an answer that comes whole shows no stages
	case perToken.added() > perTokenFloor/2 && explains(perToken, cmp.Or(e2e, ttft)) && (ttft.share() <= 4*perToken.share() || !explains(alone, ttft)):
		return withStage(d, "decode", "an output token takes %v", perToken)
	case e2e.added() > 2*ttft.added() && e2e.added() > 0:
		return withStage(d, "decode", "e2e_ms %s is %v, while the first token moved by %+.1f ms", stat, e2e, ttft.added())
	case ttft.added() <= 0:
	case before.CachedFraction-now.CachedFraction > lostShare:
		return withStage(d, "cache", "it serves %.0f%% of the prompt tokens, against %.0f%%", 100*now.CachedFraction, 100*before.CachedFraction)
	case alone == change{}:
		d.Notef("where the time to the first token went cannot be said, since the baseline or the run has no timing of a request alone")
	case !explains(alone, ttft) || alone.added() <= stats.Millis(limits.Floor)/2:
		return withStage(d, "queue", "under load ttft_ms %s is %v, while a request alone takes %v", stat, ttft, alone)
	case shortest.added() > alone.added()/2:
		return withStage(d, "overhead", "even the shortest prompt, sent alone, takes %v", shortest)
	default:
		return withStage(d, "prefill", "a request alone takes %v, while the shortest prompt takes %v", alone, shortest)
	}
	return d
}

// NeedsStages reports whether a judged run has a slowdown to explain, or is to be stored.
func NeedsStages(d Decision, b Baseline) bool {
	_, slower := firstSlowdown(d)
	return slower || (b.Update || b.Reset) && (d.Verdict == report.Pass || d.Verdict == report.Info)
}
