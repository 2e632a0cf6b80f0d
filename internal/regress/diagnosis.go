package regress

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/stats"
)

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

func (c change) String() string { return stats.Short(c.now) + " ms, against " + stats.Short(c.before) }

// explains reports whether a part grew enough to account for the growth of a whole. Near
// saturation a wait grows far more than the work behind it, so by half is always enough.
func (c change) explains(whole change) bool {
	return c.share() > 0.01 && c.share() >= min(whole.share()/2, 0.5)
}

// A growth is the evidence of where a server under load lost time, beside a baseline, a reference
// or a lighter load. What is not known is zero.
type growth struct {
	stat                string // of ttft and e2e
	ttft, e2e, perToken change
	cached              change // the share of the prompt tokens
	slowTokens          bool   // time per token is shown to be at fault
	slowFirstToken      bool   // TTFT is

	// At the same load: requests that were sent alone, and the least change of them that counts.
	alone, shortest change
	floorMS         float64

	// At a higher load: what the server says of itself, and what it refused.
	moreLoad            bool
	reading             change   // of a prompt
	waiting             *float64 // the most requests in its queue
	waitMS              float64  // in that queue, or for a slot of the client
	preemptions, kvUsed float64
	failed              report.Requests // set if too many did
}

// diagnose names the one stage that the evidence shows, in words that name no other. Slow decoding and slow
// prompts both lengthen a queue, so that is named only if neither explains the wait.
func (g growth) diagnose() Diagnosis {
	const lostShare, fullShare = 0.1, 0.95
	wait, waitName := g.ttft, report.MetricTTFT
	streams := g.ttft != change{}
	if !streams {
		wait, waitName = g.e2e, report.MetricE2E
	}
	waited := fmt.Sprintf("%s %s is %v", waitName, g.stat, wait)

	slowerTokens := g.perToken.share() > 0.01 || !g.moreLoad
	switch {
	case g.failedWith(metrics.CauseRateLimit):
		return diagnosis(report.StageRateLimit, "the server refused %d requests with http 429", g.failed.Failures[0].Count)
	case g.preemptions > 0:
		return diagnosis(report.StageCache, "the server preempted %.0f requests for want of room", g.preemptions)
	case g.kvUsed >= fullShare:
		return diagnosis(report.StageCache, "%.0f%% of it was in use", 100*g.kvUsed)
	case g.failedWith(clients.CauseTimeout, "http 503", "http 504", "http 529"):
		return diagnosis(report.StageQueue, "the server failed %d requests, most with %s", g.failed.Failed, g.failed.Failures[0].Cause)
	case len(g.failed.Failures) > 0:
		return Diagnosis{}
	case g.slowTokens && slowerTokens:
		return diagnosis(report.StageDecode, "an output token takes %v", g.perToken)
	case streams && !g.slowFirstToken && slowerTokens && g.e2e.added() > max(2*g.ttft.added(), 0):
		return diagnosis(report.StageDecode, "e2e_ms %s is %v, while the first token moved by %+.1f ms", g.stat, g.e2e, g.ttft.added())
	case wait.added() <= 0:
		return Diagnosis{}
	case -g.cached.added() > lostShare:
		return diagnosis(report.StageCache, "it serves %.0f%% of the prompt tokens, against %.0f%%", 100*g.cached.now, 100*g.cached.before)
	case g.reading.added() > wait.added()/2:
		return diagnosis(report.StagePrefill, "the server reads a prompt in %v", g.reading)
	case g.waiting != nil && *g.waiting == 0 && g.waitMS < wait.added()/2:
		return diagnosis(report.StagePrefill, "the server shows no request waiting, and %s", waited)
	case g.waiting != nil && *g.waiting > 0:
		return diagnosis(report.StageQueue, "up to %.0f requests waited, and %s", *g.waiting, waited)
	case g.moreLoad:
		return diagnosis(report.StageQueue, "%s", waited)
	case g.alone == change{}:
		return Diagnosis{}
	case !g.alone.explains(wait) || g.alone.added() <= g.floorMS/2:
		return diagnosis(report.StageQueue, "under load %s, while a request alone takes %v", waited, g.alone)
	case g.shortest.added() > g.alone.added()/2:
		return diagnosis(report.StageOverhead, "even the shortest prompt, sent alone, takes %v", g.shortest)
	}
	return diagnosis(report.StagePrefill, "a request alone takes %v, while the shortest prompt takes %v", g.alone, g.shortest)
}

// failedWith reports whether too many requests failed, most with one of some causes.
func (g growth) failedWith(causes ...string) bool {
	return len(g.failed.Failures) > 0 && slices.Contains(causes, g.failed.Failures[0].Cause)
}

// IsRateLimited reports whether some requests failed their gate, most of them with http 429.
func IsRateLimited(q report.Requests, gates []report.Gate) bool {
	return hasFailed(gates, report.TotalFailedFraction) && growth{failed: q}.failedWith(metrics.CauseRateLimit)
}

func hasFailed(gates []report.Gate, metric string) bool {
	return slices.ContainsFunc(gates, func(g report.Gate) bool { return g.Metric == metric && g.Result == report.Fail })
}

// Bottleneck names the stage that made a step of a search fail some gates, beside a lighter step.
func Bottleneck(light, step metrics.Summary, gates []report.Gate) Diagnosis {
	const stat = "p90"
	grew := func(metric string) change { return changeOf(light.Figure(metric, stat), step.Figure(metric, stat)) }
	failed := func(metric string) bool { return hasFailed(gates, metric) }
	g := growth{
		stat: stat, ttft: grew(report.MetricTTFT), e2e: grew(report.MetricE2E), perToken: cmp.Or(grew(report.MetricTPOT), grew(report.MetricITL)),
		slowTokens: failed(report.MetricTPOT) || failed(report.MetricITL), slowFirstToken: failed(report.MetricTTFT),
		moreLoad: true, reading: grew(report.MetricServerPrompt), waiting: step.Metrics[report.MetricServerWaiting].Max,
		waitMS:      step.Figure(report.MetricServerQueueWait, stat) + step.Figure(report.MetricSlotWait, stat),
		preemptions: step.Figure(report.TotalServerPreemptions, ""), kvUsed: step.Figure(report.MetricServerKVCacheUsed, "max"),
	}
	if cached := step.Totals.CachedFraction; cached != nil {
		g.cached = change{light.Figure(report.TotalCachedFraction, ""), *cached}
	}
	if failed(report.TotalFailedFraction) {
		g.failed = step.Requests
	}
	return g.diagnose()
}
