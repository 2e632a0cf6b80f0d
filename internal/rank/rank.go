// Package rank orders the combinations of a sweep by one figure, of which more is better, and says which of them noise
// cannot tell apart. The noise is that between launches, so it is known only from those that were measured again.
package rank

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/tarebench/tare/internal/stats"
)

// MostTurns is how often a leader may be measured again.
const MostTurns = 4

// Differences are logarithms of ratios.
const (
	mostLeaders = 4

	// From ownFreedom on, two entries are judged by their own spread, so that an erratic third does not make them a tie.
	ownFreedom = 4

	// chance is that of a wrong order of two equals, at each look. Over all looks they give a winner less than once in 20.
	chance = 0.005

	leastDeviation  = 0.01 // of a launch, however well a few agree
	leastDifference = 0.03 // that is worth a choice
	unknownNoise    = 0.15 // is taken to explain a difference, until the noise has been measured
)

// An Entry is one combination.
type Entry struct {
	Values []float64 // of each launch, above 0; none if it cannot be ranked
	Step   float64   // the ratio between two values that it can have; 0 if they can be any
	Margin float64   // half the interval of its first value, if that has one
	IsWorn bool      // its first launch had served other checks, which slows some servers
}

// Counted returns the values that its mean is of. One from a used launch gives way to those from new ones.
func (e Entry) Counted() []float64 {
	if e.IsWorn && len(e.Values) > 1 {
		return e.Values[1:]
	}
	return e.Values
}

// Value returns the geometric mean of an entry that has values.
func (e Entry) Value() float64 { return stat.GeometricMean(e.Counted(), nil) }

// A Table holds the combinations in the order of the sweep.
type Table []Entry

// order returns those that can be ranked, best first.
func (t Table) order() (order []int) {
	for i, e := range t {
		if len(e.Values) > 0 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(t[b].Value(), t[a].Value()) })
	return order
}

// noise returns the deviation between launches of one combination, pooled over all.
func (t Table) noise() (deviation, freedom float64) {
	squares := 0.0
	for _, e := range t {
		for _, v := range e.Counted() {
			squares += math.Pow(math.Log(v/e.Value()), 2)
		}
		freedom += float64(max(len(e.Counted())-1, 0))
	}
	return math.Sqrt(squares / max(freedom, 1)), freedom
}

// lead returns how far one entry is ahead of another, and how much of that noise can explain.
func (t Table) lead(better, worse int) (difference, margin float64) {
	const manyDegrees = 1000
	a, b := t[better], t[worse]
	if a.IsWorn && len(a.Values) == 1 || b.IsWorn && len(b.Values) == 1 { // like against like
		a.Values, b.Values = a.Values[:1], b.Values[:1]
	}
	difference = math.Log(a.Value() / b.Value())
	deviation, freedom := Table{t[better], t[worse]}.noise()
	if freedom < ownFreedom {
		deviation, freedom = t.noise()
	}
	if len(a.Values) == 1 && len(b.Values) == 1 {
		margin = math.Hypot(a.Margin, b.Margin)
	}
	if freedom < 2 {
		return difference, max(margin, unknownNoise)
	}
	least := max(leastDeviation, math.Log(max(min(a.Step, b.Step), 1))/2) // equal values may only be rounded alike
	ofOne := max(deviation*stats.StudentsT(freedom, chance), least*stats.StudentsT(manyDegrees, chance))
	return difference, max(margin, ofOne*math.Sqrt(1/float64(len(a.Counted()))+1/float64(len(b.Counted()))))
}

func (t Table) isAhead(better, worse int) bool {
	difference, margin := t.lead(better, worse)
	return difference > max(margin, leastDifference)
}

// Leaders returns those to measure again in a turn, from 1, in the order in which to do so. It returns none
// when there is a winner, or more turns would not find one.
func (t Table) Leaders(turn int) (leaders []int) {
	order := t.order()
	if _, isWon := t.Winner(); isWon || turn > MostTurns || len(order) == 0 {
		return nil
	}
	_, freedom := t.noise()
	isUnsure := len(t[order[0]].Counted()) == 1 || freedom < 2
	mayDiffer := isUnsure
	for n, i := range order {
		if n < 2 && isUnsure || len(leaders) < mostLeaders && !t.isAhead(order[0], i) {
			difference, margin := t.lead(order[0], i)
			leaders = append(leaders, i)
			mayDiffer = mayDiffer || difference+margin > leastDifference
		}
	}
	if !mayDiffer {
		return nil
	}
	slices.Sort(leaders)
	if turn%2 == 1 { // against the order of the sweep, so that a drift of the machine favours neither end
		slices.Reverse(leaders)
	}
	return leaders
}

// Winner returns the entry that is ahead of all others after it was measured again, or that has no rival.
func (t Table) Winner() (winner int, found bool) {
	order := t.order()
	if len(order) == 0 {
		return 0, false
	}
	best, rivals := order[0], order[1:]
	_, freedom := t.noise()
	isConfirmed := len(t[best].Counted()) > 1 && freedom >= 2
	return best, len(rivals) == 0 || isConfirmed && !slices.ContainsFunc(rivals, func(i int) bool { return !t.isAhead(best, i) })
}

// Places returns the place of each entry, from 1, or 0 if it has none. Those that noise cannot tell from the best
// of a place share it.
func (t Table) Places() []int {
	places := make([]int, len(t))
	head := -1
	for n, i := range t.order() {
		if head < 0 || t.isAhead(head, i) {
			head, places[i] = i, n+1
		}
		places[i] = places[head]
	}
	return places
}
