package regress

import (
	"cmp"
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
	{report.MetricTTFT, report.TotalSlowFraction, "waited over %s for a first token (ttft_ms)"},
	{report.MetricE2E, report.TotalSlowFraction, "took over %s (e2e_ms)"},
	{report.MetricITL, report.TotalLongGapFraction, "had a gap of over %s between chunks (itl_ms)"},
}

// isIn reports whether any round has this wait.
func (w wait) isIn(rounds []metrics.LoadRound) bool { return len(w.roundsOf(rounds)) > 0 }

// roundsOf returns the rounds that have this wait. A stall of tare's host can leave one with none.
func (w wait) roundsOf(rounds []metrics.LoadRound) (with [][]metrics.Wait) {
	for _, round := range rounds {
		if len(round.Waits[w.metric]) > 0 {
			with = append(with, round.Waits[w.metric])
		}
	}
	return with
}

// perToken returns the time that a prompt token adds in a round: the slope between its shortest and its longest third.
func perToken(round []metrics.Wait) float64 {
	third := len(round) / 3
	if third == 0 {
		return 0
	}
	round = slices.SortedFunc(slices.Values(round), func(a, b metrics.Wait) int { return cmp.Compare(a.Tokens, b.Tokens) })
	middleOf := func(part []metrics.Wait) (tokens, ms float64) {
		times := make([]float64, len(part))
		for i := range part {
			times[i] = float64(part[i].MS)
		}
		return float64(part[len(part)/2].Tokens), stats.Of(times).Percentile(50)
	}
	short, quick := middleOf(round[:third])
	long, slow := middleOf(round[len(round)-third:])
	if long <= short*(1+likePct/100.0) {
		return 0
	}
	return max(slow-quick, 0) / (long - short)
}

// beyondPrompts returns the waits of each round, less what each prompt may take at so many milliseconds a token.
func (w wait) beyondPrompts(rounds []metrics.LoadRound, perToken float64) (s samples) {
	const least = 0.001
	for _, round := range w.roundsOf(rounds) {
		values := make([]float64, len(round))
		for i, request := range round {
			values[i] = max(float64(request.MS)-slowFactor*perToken*float64(request.Tokens), least)
		}
		s = append(s, stats.Of(values))
	}
	return s
}

// A waitProfile is one wait on the old side, round by round.
type waitProfile struct {
	perToken   float64   // in milliseconds
	p90s, p99s []float64 // of the waits beyond their prompts
	shares     []float64 // of those that are slow by the p90s
}

func (l Limits) profileOf(w wait, rounds []metrics.LoadRound) (p waitProfile) {
	var slopes []float64
	for _, round := range w.roundsOf(rounds) {
		slopes = append(slopes, perToken(round))
	}
	p.perToken = stats.Of(slopes).Percentile(50)
	s := w.beyondPrompts(rounds, p.perToken)
	p.p90s, p.p99s = s.byRound("p90"), s.byRound("p99")
	for _, round := range tailRounds(s, l.slowBeyond(figure.Key{Metric: w.metric}, p.p90s, 0)) {
		p.shares = append(p.shares, round.slow/round.requests)
	}
	return p
}

// tailSeries returns what a golden file keeps of the waits of some rounds.
func (l Limits) tailSeries(rounds []metrics.LoadRound) map[string]baseline.Rounds {
	stored := map[string]baseline.Rounds{}
	for _, w := range waits {
		if w.isIn(rounds) {
			p := l.profileOf(w, rounds)
			stored[w.gate] = asRounds(p.shares)
			stored[w.gate+" p90_ms"] = asRounds(p.p90s)
			stored[w.gate+" p99_ms"] = asRounds(p.p99s)
			stored[w.gate+" ms_per_1000_tokens"] = baseline.Rounds{{1000 * p.perToken}}
		}
	}
	return stored
}

// storedProfile is the inverse of tailSeries. A file from before that may have the p99 of the metric.
func (w wait) storedProfile(anchor baseline.Run) waitProfile {
	values := func(name string) []float64 { return slices.Concat(anchor.Series[name]...) }
	slope := values(w.gate + " ms_per_1000_tokens")
	if slope == nil {
		return waitProfile{p99s: values(w.metric + " p99")}
	}
	return waitProfile{slope[0] / 1000, values(w.gate + " p90_ms"), values(w.gate + " p99_ms"), values(w.gate)}
}

// tails sets a wait of some rounds beside the old side's, by both measures of slow. lift is the cost that noise explains.
func (l Limits) tails(w wait, old waitProfile, rounds []metrics.LoadRound, lift float64) (tails []tail) {
	now := w.beyondPrompts(rounds, old.perToken)
	requests := float64(len(slices.MaxFunc(now, func(a, b stats.Set) int { return len(a) - len(b) })))
	add := func(usual []float64, slowIn func(round int, beyond float64) float64) {
		beyond := l.slowBeyond(figure.Key{Metric: w.metric}, usual, lift)
		tooLong := stats.Short(beyond) + " ms"
		if old.perToken > 0 {
			tooLong += ", and " + stats.Short(slowFactor*1000*old.perToken) + " ms more for 1,000 prompt tokens,"
		}
		t := tail{name: w.gate, slow: fmt.Sprintf(w.slow, tooLong), now: tailRounds(now, beyond)}
		for round := range usual {
			t.before = append(t.before, tailRound{requests, slowIn(round, beyond)})
		}
		tails = append(tails, t)
	}
	marking := fewestToMark(requests)
	if measured(old.p90s) && len(old.shares) == len(old.p90s) && len(old.p99s) == len(old.p90s) {
		add(old.p90s, func(round int, beyond float64) float64 {
			if slow := old.shares[round] * requests; old.p99s[round] > beyond || slow < marking {
				return slow
			}
			return 0 // they were slow only by a lower measure than this run's
		})
	}
	if measured(old.p99s) {
		add(old.p99s, func(round int, beyond float64) float64 {
			if old.p99s[round] <= beyond {
				return 0
			} else if round < len(old.shares) {
				return max(old.shares[round]*requests, marking)
			}
			return marking
		})
	}
	return tails
}

// tails sets the chosen waits of a run beside the baseline's.
func (j Load) tails(rounds []metrics.LoadRound, chosen func(report.Definition) bool, look Look) (tails []tail) {
	for _, w := range waits {
		old := w.storedProfile(j.anchor())
		if !w.isIn(rounds) || !measured(old.p99s) || !chosen(report.Define(w.metric)) {
			continue
		}
		usual := middle(old.p99s, report.Definition{})
		noise := series{
			key: figure.Key{Metric: w.metric, Stat: "p99"}, now: usual, before: usual, stored: old.p99s, rounds: old.p99s,
			host: hostChangeOf(j.anchor().Host, loadHosts(rounds)),
		}
		_, explained := noise.estimate(0, look)
		tails = append(tails, j.Limits.tails(w, old, rounds, explained)...)
	}
	return tails
}

// tails sets the candidate's waits beside the reference's. Gaps compare only between like chunks.
func (j PairedLoad) tails(candidate, reference []metrics.LoadRound, unlike bool) (tails []tail) {
	for _, w := range waits {
		if w.isIn(candidate) && w.isIn(reference) && (!unlike || w.metric != report.MetricITL) {
			tails = append(tails, j.Limits.tails(w, j.Limits.profileOf(w, reference), candidate, 0)...)
		}
	}
	return tails
}
