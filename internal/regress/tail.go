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

// A tail holds the slow waits of one kind, round by round, on the old side and the new.
//
// One stall makes several requests slow at once, and one spell of noise several in a row. So
// what shows that stalls are new is the number of rounds that have any, and not of requests.
type tail struct {
	name        string // of its gate
	slow        string // what a slow request does, as the end of a sentence
	before, now []tailRound
	paired      bool
}

type tailRound struct {
	requests, slow float64
	marked         bool // its p99 is slow: in a round of up to 100, any request
}

// slowBeyond returns the time beyond which a wait is slow, from the p99 of each old round. The limits
// and reach, a cost that noise explains, can raise it.
func (l Limits) slowBeyond(key figure.Key, p99s []float64, reach float64) float64 {
	usual := stats.Of(slices.Clone(p99s)).Percentile(50)
	cost := max(math.Log(slowFactor), reach)
	for _, key.Stat = range []string{"p90", "p99"} {
		cost = max(cost, l.Cost(key, usual))
	}
	return usual*math.Exp(cost) + stats.Millis(slowExtra)
}

// add counts some waits of the round.
func (r *tailRound) add(waits []float64, beyond float64) {
	for _, ms := range waits {
		if ms > beyond {
			r.slow++
		}
	}
	r.requests += float64(len(waits))
	r.marked = r.slow > math.Floor(r.requests*markingShare+1e-9)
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

func sumOf(rounds []tailRound) (s tailSum) {
	for _, r := range rounds {
		s.requests += r.requests
		s.slow += r.slow
		s.rounds++
		if r.marked {
			s.marked++
		}
	}
	return s
}

func (s tailSum) share() float64 { return s.slow / s.requests }

// riseOfShare estimates by how much the share of slow requests rose. That is sure as far as the
// intervals of the two shares of marked rounds lie apart. The new side's is at the given chance.
func riseOfShare(before, now tailSum, chance float64) Estimate {
	leastMarked, _ := stats.ShareInterval(now.marked, now.rounds, chance)
	_, mostMarkedBefore := stats.ShareInterval(before.marked, before.rounds, markedChance)
	_, most := stats.ShareInterval(now.slow, now.requests, passChance)
	marking := max(now.rounds/now.requests, markingShare) // the least share of a round's requests that marks it

	e := Estimate{Shift: now.share() - before.share(), High: most - before.share(), Noise: before.share()}
	e.Low = min((leastMarked-mostMarkedBefore)*marking, e.Shift)
	if now.marked < minEvidence {
		e.Low = min(e.Low, 0)
	}
	return e
}

// tailGate holds the share of slow requests to its limit. Each look is judged as a last one, since so few
// events cannot give a close bound, but an early FAIL must be surer.
func (l Limits) tailGate(t tail, last bool) (g report.Gate, ok bool) {
	before, now := sumOf(t.before), sumOf(t.now)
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
	if g.Result == report.Pass && *g.Value <= *g.Limit {
		return g, true
	}

	old := "the baseline"
	if t.paired {
		old = "the reference"
	}
	g.Detail = fmt.Sprintf("%.0f of %.0f requests (%.1f%%) %s, in %.0f of %s; %s has %.1f%%, in %.0f of %.0f",
		now.slow, now.requests, 100*now.share(), t.slow, now.marked, stats.Count(len(t.now), "round"), old, 100*before.share(), before.marked, before.rounds)
	if g.Result == report.Inconclusive {
		g.Detail += ", and it takes more rounds to tell that from chance"
	}
	return g, true
}

// passesButForOneStall leaves out the slow requests of the worst round or, in a run too short for that, one
// request. It does not hold a short run to what that cannot show.
func (t tail) passesButForOneStall(limit float64) bool {
	rest := sumOf(t.now)
	worst := slices.MaxFunc(t.now, func(a, b tailRound) int { return cmp.Compare(a.slow, b.slow) }).slow
	if len(t.now) < minEvidence {
		worst = min(worst, 1)
	}
	rest.slow -= worst
	e := riseOfShare(sumOf(t.before), rest, markedChance)
	_, unseen := stats.ShareInterval(0, rest.requests, passChance)
	e.Low, e.Noise = min(e.Low, 0), max(e.Noise, unseen/2)
	return e.Verdict(limit, Look{Last: true}) == report.Pass
}

// decideWithTails is decide, for gates and some tails. A PASS says how rare a stall it could have seen.
func (l Limits) decideWithTails(gates []report.Gate, tails []tail, last bool) Decision {
	requests := 0.0
	for _, t := range tails {
		if g, ok := l.tailGate(t, last); ok {
			gates = append(gates, g)
			requests = max(requests, sumOf(t.now).requests)
		}
	}
	d := decide(gates, last)
	for _, g := range gates {
		if g.Stage == TailStage && g.Result == report.Pass && g.Detail != "" {
			d.Notef("%s passes over its limit, since one stall is no evidence: %s", g.Metric, g.Detail)
		}
	}
	if d.Verdict == report.Pass && requests > 0 && requests < EnoughRequests {
		d.Notef("%s are too few to see a stall in one request of 50, which takes %d: allow more rounds", stats.Count(int(requests), "request"), EnoughRequests)
	}
	return d
}
