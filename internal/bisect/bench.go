package bisect

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/stats"
)

const (
	sure        = 2.5 // standard errors between a change and what it is told from
	fewestTurns = 2   // one in each order
	mostMishaps = 3   // runs that fail on commits which have been measured before
)

// A bench takes and keeps the measurements of one check.
type bench struct {
	Lab
	result    *Result
	check     string
	mostTurns int

	ends    *report.Report
	turns   map[pair][]changes
	pairs   []pair          // the keys of turns, in order
	sound   map[string]bool // commits that have been measured
	mishaps int
}

type pair struct{ older, newer string }

// An unfitError says that a commit cannot be built, started or measured.
type unfitError struct{ Skip }

func (e *unfitError) Error() string { return e.Why }

func (b *bench) isSkipped(commit string) bool {
	return slices.ContainsFunc(b.result.Skipped, func(s Skip) bool { return s.Commit == commit })
}

// ask returns a report with figures. It puts a failure down to the commit that had it, unless that has worked before.
func (b *bench) ask(ctx context.Context, q Question) (*report.Report, error) {
	for {
		r, err := b.Ask(ctx, q)
		if err != nil {
			return nil, err
		}
		b.result.Launches += 2 * len(r.Rounds)
		commit, err := faultOf(r, q)
		switch {
		case err != nil:
			return nil, err
		case commit == "":
			b.sound[q.Candidate], b.sound[q.Reference] = true, true
			return r, nil
		case !b.sound[commit]:
			skip := Skip{commit, r.Reasons[0]}
			if !b.isSkipped(commit) {
				b.result.Skipped = append(b.result.Skipped, skip)
			}
			return nil, &unfitError{skip}
		}
		b.mishaps++
		b.result.Notes = append(b.result.Notes, fmt.Sprintf("a run of %s failed, which had worked before: %s", git.Short(commit), r.Reasons[0]))
		if b.mishaps == mostMishaps {
			return nil, fmt.Errorf("%d runs have failed on commits that had worked before, the last with: %s", mostMishaps, r.Reasons[0])
		}
	}
}

// faultOf returns the commit that kept a run from giving figures, if one did, or an error that no commit is to blame for.
func faultOf(r *report.Report, q Question) (commit string, err error) {
	isCandidates := func(f report.Failure) bool { return !f.OnReference }
	switch r.AbortCause {
	case report.AbortBuild, report.AbortServerExited, report.AbortServerFailed:
		return q.Candidate, nil
	case report.AbortReference:
		return q.Reference, nil
	case "":
	default:
		return "", errors.New(r.Reasons[0])
	}
	switch {
	case len(changesOf(r)) > 0:
		return "", nil
	case len(r.Requests.Failures) > 0 && !slices.ContainsFunc(r.Requests.Failures, isCandidates):
		return q.Reference, nil
	}
	return q.Candidate, nil
}

// checkWhole holds a commit to an older one, on launches that nothing else has used.
func (b *bench) checkWhole(ctx context.Context, older, newer string) (*report.Report, error) {
	b.Say(fmt.Sprintf("checking %s against %s", git.Short(newer), git.Short(older)))
	return b.ask(ctx, Question{Candidate: newer, Reference: older, Whole: true})
}

// takeTurn lets the two take turns at going first.
func (b *bench) takeTurn(ctx context.Context, p pair) error {
	q, sign := Question{Candidate: p.newer, Reference: p.older}, 1.0
	if len(b.turns[p])%2 == 1 {
		q, sign = Question{Candidate: p.older, Reference: p.newer}, -1
	}
	r, err := b.ask(ctx, q)
	if err != nil {
		return err
	}
	turn := changesOf(r)
	for f := range turn {
		turn[f] *= sign
	}
	if b.turns[p] == nil {
		b.pairs = append(b.pairs, p)
	}
	b.turns[p] = append(b.turns[p], turn)
	return nil
}

// An estimate is a cost with its standard error.
type estimate struct{ cost, error float64 }

// compare takes turns until it is sure on which side of a mark the change of a figure lies, or that it is close to that.
func (b *bench) compare(ctx context.Context, p pair, f figure, mark float64) (estimate, error) {
	const near = 0.2 // of the mark
	for {
		n, e := len(b.turns[p]), b.estimate(p, f)
		if n >= b.mostTurns || n >= fewestTurns && (math.Abs(e.cost-mark) >= sure*e.error || e.error <= near*mark) {
			b.Say(fmt.Sprintf("%s against %s: %s, in %s", git.Short(p.newer), git.Short(p.older), f.inWords(e.cost), stats.Count(n, "turn")))
			return e, nil
		}
		if err := b.takeTurn(ctx, p); err != nil {
			return e, err
		}
	}
}

func (b *bench) costs(p pair, f figure) (costs []float64) {
	for _, turn := range b.turns[p] {
		if cost, has := turn[f]; has {
			costs = append(costs, cost)
		} else if cost, has := turn[f.turned()]; has {
			costs = append(costs, -cost)
		}
	}
	return costs
}

// estimate takes the middle of a pair's turns. A few say little of their own spread, so that of all turns so far is the least.
func (b *bench) estimate(p pair, f figure) estimate {
	costs := stats.Of(b.costs(p, f))
	n := len(costs)
	if n < fewestTurns {
		return estimate{error: math.Inf(1)}
	}
	trim := (n + 1) / 4
	for i := range trim { // so that one stalled launch counts as the next worst
		costs[i], costs[n-1-i] = costs[trim], costs[n-1-trim]
	}
	return estimate{costs.Mean(), max(b.deviation(f), stat.StdDev(costs, nil)) / math.Sqrt(float64(n))}
}

// deviation pools that of one turn over all pairs, and the check of the ends.
func (b *bench) deviation(f figure) float64 {
	var squares, freedom float64
	if ofEnds, n := errorOf(b.ends, f), float64(len(b.ends.Rounds)); !math.IsInf(ofEnds, 1) {
		squares, freedom = ofEnds*ofEnds*n*(n-1), n-1
	}
	for _, p := range b.pairs {
		if costs := b.costs(p, f); len(costs) > 1 {
			squares += stat.Variance(costs, nil) * float64(len(costs)-1)
			freedom += float64(len(costs) - 1)
		}
	}
	return math.Sqrt(squares / freedom)
}
