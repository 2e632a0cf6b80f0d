package regress

import (
	"fmt"
	"slices"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/stats"
)

// A wait is a kind of time that a request under load can spend too much of.
type wait struct {
	metric string // a key of LoadRound.Waits
	gate   string
	slow   string // a format, for the time that is too long
}

var waits = []wait{
	{report.MetricTTFT, report.TotalSlowFraction, "waited over %s ms for a first token (ttft_ms)"},
	{report.MetricE2E, report.TotalSlowFraction, "took over %s ms (e2e_ms)"},
	{report.MetricITL, report.TotalLongGapFraction, "had a gap of over %s ms between chunks (itl_ms)"},
}

// tailSeries names, in a golden file, the p99 of each round's waits. The series that is named as the gate has the share of slow ones.
func (w wait) tailSeries() string { return w.metric + " tail" }

// in returns the waits of each round, or nil unless all have some.
func (w wait) in(rounds []metrics.LoadRound) (s samples) {
	for _, round := range rounds {
		if len(round.Waits[w.metric]) == 0 {
			return nil
		}
		s = append(s, round.Waits[w.metric])
	}
	return s
}

func (w wait) tail(now samples, beyond float64) tail {
	return tail{name: w.gate, slow: fmt.Sprintf(w.slow, stats.Short(beyond)), now: tailRounds(now, beyond)}
}

// tailSeries returns what a golden file keeps of the slow waits of some rounds.
func (l Limits) tailSeries(rounds []metrics.LoadRound) map[string]baseline.Rounds {
	stored := map[string]baseline.Rounds{}
	for _, w := range waits {
		if s := w.in(rounds); s != nil {
			p99s := s.byRound("p99")
			stored[w.tailSeries()] = asRounds(p99s)
			for _, round := range tailRounds(s, l.slowBeyond(figure.Key{Metric: w.metric}, p99s, 0)) {
				stored[w.gate] = append(stored[w.gate], []float64{round.slow / round.requests})
			}
		}
	}
	return stored
}

// tails sets the chosen waits of a run beside the baseline's. A file from before tails were stored has the
// p99 of some, which then stands for one slow request.
func (j Load) tails(rounds []metrics.LoadRound, chosen func(report.Definition) bool, look Look) (tails []tail) {
	anchor := j.anchor()
	for _, w := range waits {
		now, p99s, shares := w.in(rounds), slices.Concat(anchor.Series[w.tailSeries()]...), slices.Concat(anchor.Series[w.gate]...)
		if p99s == nil {
			p99s = slices.Concat(anchor.Series[w.metric+" p99"]...)
		}
		if now == nil || !measured(p99s) || !chosen(report.Define(w.metric)) {
			continue
		}
		key, usual := figure.Key{Metric: w.metric, Stat: "p99"}, middle(p99s, report.Definition{})
		noise := series{key: key, now: usual, before: usual, stored: p99s, rounds: p99s, host: hostChangeOf(anchor.Host, loadHosts(rounds))}
		_, explained := noise.estimate(0, look)
		beyond := j.Limits.slowBeyond(key, p99s, explained)
		t := w.tail(now, beyond)
		for i, p99 := range p99s {
			round := tailRound{requests: float64(len(now[0])), marked: p99 > beyond}
			if round.marked {
				round.slow = 1
			}
			if round.marked && i < len(shares) {
				round.slow = max(shares[i]*round.requests, 1)
			}
			t.before = append(t.before, round)
		}
		tails = append(tails, t)
	}
	return tails
}

// tails sets the candidate's waits beside the reference's. Gaps compare only between like chunks.
func (j PairedLoad) tails(candidate, reference []metrics.LoadRound, unlike bool) (tails []tail) {
	for _, w := range waits {
		now, before := w.in(candidate), w.in(reference)
		if now == nil || before == nil || unlike && w.metric == report.MetricITL {
			continue
		}
		beyond := j.Limits.slowBeyond(figure.Key{Metric: w.metric}, before.byRound("p99"), 0)
		t := w.tail(now, beyond)
		t.before = tailRounds(before, beyond)
		t.paired = true
		tails = append(tails, t)
	}
	return tails
}
