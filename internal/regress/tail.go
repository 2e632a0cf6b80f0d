package regress

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// TailStage is the stage of the gates on rare long waits.
const TailStage = "tail"

// A tail holds the slow waits of one kind, round by round, on the old side and the new. There are two for each
// kind: by the old side's usual p90, which shows more stalls than before, and by its p99, which shows longer ones.
//
// One stall makes several requests slow at once, and one spell of noise several in a row. So what shows that
// stalls are new is the number of marked rounds: those with more slow waits than the old side's usual round.
type tail struct {
	name        string // of its gate
	slow        string // what a slow request does, as the end of a sentence
	before, now []tailRound
}

type tailRound struct{ requests, slow float64 }

// slowBeyond returns the time beyond which a wait is slow, from a percentile of each old round. The limits
// and lift, a cost that noise explains, can raise it.
func (l Limits) slowBeyond(key figure.Key, old []float64, lift float64) float64 {
	usual := stats.Of(slices.Clone(old)).Percentile(50)
	cost := max(math.Log(slowFactor), min(lift, math.Log(mostSlowFactor)))
	for _, key.Stat = range []string{"p90", "p99"} {
		cost = max(cost, l.Cost(key, usual))
	}
	return usual*math.Exp(cost) + stats.Millis(slowExtra)
}

// fewestToMark returns how many more slow requests than usual mark a round of so many.
func fewestToMark(requests float64) float64 { return math.Floor(requests*markingShare+1e-9) + 1 }

// add counts some waits of the round.
func (r *tailRound) add(waits []float64, beyond float64) {
	for _, ms := range waits {
		if ms > beyond {
			r.slow++
		}
	}
	r.requests += float64(len(waits))
}

func tailRounds(waits []stats.Set, beyond float64) []tailRound {
	rounds := make([]tailRound, len(waits))
	for i := range rounds {
		rounds[i].add(waits[i], beyond)
	}
	return rounds
}

// A tailSum is some rounds together.
type tailSum struct{ requests, slow, rounds, marked float64 }

func (t tail) sums() (before, now tailSum) {
	var shares []float64
	for _, r := range t.before {
		shares = append(shares, r.slow/r.requests)
	}
	usual := stats.Of(shares).Percentile(50)
	sumOf := func(rounds []tailRound) (s tailSum) {
		for _, r := range rounds {
			s.requests += r.requests
			s.slow += r.slow
			s.rounds++
			if math.Round(r.slow-usual*r.requests) >= fewestToMark(r.requests) {
				s.marked++
			}
		}
		return s
	}
	return sumOf(t.before), sumOf(t.now)
}

func (s tailSum) share() float64 { return s.slow / s.requests }

// riseOfShare estimates by how much the share of slow requests rose. That is sure as far as the
// intervals of the two shares of marked rounds lie apart. The new side's is at the given chance.
func riseOfShare(before, now tailSum, chance float64) Estimate {
	leastMarked, _ := stats.ShareInterval(now.marked, now.rounds, chance)
	_, mostMarkedBefore := stats.ShareInterval(before.marked, before.rounds, markedChance)
	_, most := stats.ShareInterval(now.slow, now.requests, passChance)
	marking := max(now.rounds/now.requests, markingShare) // the least share of a round's requests that marks it

	e := Estimate{Shift: now.share() - before.share(), High: most - before.share(), Noise: before.share() / 2}
	e.Low = min((leastMarked-mostMarkedBefore)*marking, e.Shift)
	if now.marked < minEvidence {
		e.Low = min(e.Low, 0)
	}
	return e
}

// tailGate holds the share of slow requests to its limit. Each look is judged as a last one, since so few
// events cannot give a close bound, but an early FAIL must be surer.
func (l Limits) tailGate(t tail, old string, last bool) (g report.Gate, ok bool) {
	before, now := t.sums()
	if before.requests == 0 || now.requests == 0 {
		return g, false
	}
	limit := l.Of(figure.Key{Metric: t.name}).Pct / 100
	e := riseOfShare(before, now, markedChance)
	g = report.Gate{
		Metric: t.name, Unit: "fraction", Stage: TailStage, Blames: "server", Result: e.Verdict(limit, Look{Last: true}),
		Value: new(now.share()), Baseline: new(before.share()), Limit: new(before.share() + limit),
		DriftPct: new(100 * e.Shift), LowPct: new(100 * e.Low), HighPct: new(100 * e.High),
	}
	if !last && g.Result == report.Fail && !above(riseOfShare(before, now, errorBudget).Low, 0) {
		g.Result = report.Inconclusive
	}
	if last && g.Result == report.Inconclusive && t.passesButForOneStall(limit) {
		g.Result = report.Pass
	}
	if g.Result == report.Pass {
		g.Limit = new(max(*g.Limit, before.share()+e.Noise))
	}
	g.Detail = fmt.Sprintf("%.0f of %.0f requests (%.1f%%) %s, against %.1f%% in %s; %.0f of %s had more than is usual there, against %.0f of %.0f",
		now.slow, now.requests, 100*now.share(), t.slow, 100*before.share(), old, now.marked, stats.Count(len(t.now), "round"), before.marked, before.rounds)
	if g.Result == report.Inconclusive {
		g.Detail += ", and it takes more rounds to tell that from chance"
	}
	return g, true
}

// passesButForOneStall leaves out the slow requests of the worst round or, in a run too short for that, one
// request. It does not hold a short run to what that cannot show.
func (t tail) passesButForOneStall(limit float64) bool {
	before, rest := t.sums()
	worst := slices.MaxFunc(t.now, func(a, b tailRound) int { return cmp.Compare(a.slow, b.slow) }).slow
	if len(t.now) < minEvidence {
		worst = min(worst, 1)
	}
	rest.slow -= worst
	e := riseOfShare(before, rest, markedChance)
	_, unseen := stats.ShareInterval(0, rest.requests, passChance)
	e.Low, e.Noise = min(e.Low, 0), max(e.Noise, unseen/2)
	return e.Verdict(limit, Look{Last: true}) == report.Pass
}

// decideWithTails is decide, for gates and some tails. Of two tails of one kind the worse stands, and old names
// what they are set beside. A PASS says what it took for slow, and how rare a stall it could have seen.
func (l Limits) decideWithTails(gates []report.Gate, tails []tail, old string, last bool) Decision {
	gates, untold := withoutUntoldModels(gates, last)
	figures, requests := len(gates), 0.0
	for _, t := range tails {
		g, ok := l.tailGate(t, old, last)
		if !ok {
			continue
		}
		_, now := t.sums()
		requests = max(requests, now.requests)
		if i := len(gates) - 1; i < figures || gates[i].Metric != g.Metric {
			gates = append(gates, g)
		} else if verdictOf([]report.Gate{gates[i], g}) != gates[i].Result {
			gates[i] = g
		}
	}
	d := decide(gates, last)
	d.Add(untold, slowerModels(gates))
	for _, g := range gates[figures:] {
		if g.Result == report.Pass && *g.Value > *g.Limit {
			d.Notef("%s passes over its limit, since one stall is no evidence: %s", g.Metric, g.Detail)
		} else if g.Result == report.Pass {
			d.Routinef("%s: %s", g.Metric, g.Detail)
		}
	}
	if d.Verdict == report.Pass && requests > 0 && requests < EnoughRequests {
		d.Notef("%s are too few to see a stall in one request of 50, which takes %d: allow more rounds", stats.Count(int(requests), "request"), EnoughRequests)
	}
	return d
}

// What a run is set beside.
const theBaseline, theReference = "the baseline", "the reference"
