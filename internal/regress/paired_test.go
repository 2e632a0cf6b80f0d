package regress_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/stats"
)

// pair runs a paired gate. It asks the reference first in each pair.
func pair(candidate, reference server, repeats, bound int) (outcome regress.Outcome, taken int, finding regress.Finding) {
	var rounds [][]regress.Pair
	outcome, taken = drive(bound, func(last bool) regress.Outcome {
		round := make([]regress.Pair, repeats)
		for i := range round {
			round[i] = regress.Pair{Reference: stats.FromMillis(reference()), Candidate: stats.FromMillis(candidate())}
		}
		rounds = append(rounds, round)
		outcome, findings := regress.Paired([][][]regress.Pair{rounds}, limits, last)
		finding = findings[0]
		return outcome
	})
	return outcome, taken, finding
}

func TestPairedOnExactServers(t *testing.T) {
	for _, c := range []struct {
		name                 string
		candidate, reference server
		repeats, bound       int
		want                 regress.Outcome
		rounds               int
	}{
		{"equal to the limit", cycle(824), cycle(800), 12, 10, regress.Pass, 1},
		{"over the limit", cycle(824.8), cycle(800), 12, 10, regress.Fail, 2},
		{"equal to the floor", cycle(7), cycle(5), 12, 10, regress.Pass, 1},
		{"over the floor", cycle(7.1), cycle(5), 12, 10, regress.Fail, 2},
		{"tail equal to its limit", cycle(105, 100, 100, 100), cycle(100), 12, 10, regress.Pass, 2},
		{"tail over its limit", cycle(106, 100, 100, 100), cycle(100), 12, 10, regress.Fail, 5},
		{"too few pairs to fail", cycle(200), cycle(100), 4, 2, regress.Inconclusive, 2},
		{"too few pairs to pass", cycle(100), cycle(100), 2, 2, regress.Inconclusive, 2},
		{"one pair a round, equal", cycle(100), cycle(100), 1, 10, regress.Pass, 5},
		{"one pair a round, slower", cycle(130), cycle(100), 1, 10, regress.Fail, 10},
		{"time for one round", cycle(130), cycle(100), 12, 1, regress.Fail, 1},
		{"thousands of pairs", cycle(130), cycle(100), 2000, 10, regress.Fail, 2},
	} {
		outcome, taken, _ := pair(c.candidate, c.reference, c.repeats, c.bound)
		assert.Equal(t, c.want, outcome, c.name)
		assert.Equal(t, c.rounds, taken, c.name)
	}
}

func TestPairedGivesItsEvidence(t *testing.T) {
	_, _, slower := pair(cycle(110, 112, 114), cycle(100), 12, maxRounds)
	assert.Equal(t, "median ratio 1.12 (interval 1.1 to 1.14, limit 1.03) over 24 pairs", slower.Median.Why)
	assert.InDelta(t, 6.7, slower.Median.DetectablePct, 0.1)

	_, _, few := pair(cycle(200), cycle(100), 3, 1)
	assert.Contains(t, few.Median.Why, "too few")
	assert.True(t, math.IsNaN(few.Median.DetectablePct))
}

func TestPairedCancelsASharedSwing(t *testing.T) {
	for factor, want := range map[float64]regress.Outcome{1: regress.Pass, 1.12: regress.Fail} {
		for _, repeats := range []int{3, 6, 12} {
			got := percentages(func(r *rand.Rand) regress.Outcome {
				swing := 1.0
				machine := func(ms float64) server {
					return func() float64 {
						if r.IntN(20) == 0 { // now and then in the middle of a pair
							swing = 2.6 - swing
						}
						return ms * swing
					}
				}
				outcome, _, _ := pair(machine(50*factor).sleeping(r), machine(50).sleeping(r), repeats, maxRounds)
				return outcome
			})
			assert.GreaterOrEqual(t, got[want], 95.0, "factor %v, %d repeats: %v", factor, repeats, got)
		}
	}
}

func TestPairedCatchesATailOnASleepingMock(t *testing.T) {
	got := percentages(func(r *rand.Rand) regress.Outcome {
		outcome, _, _ := pair(cycle(130, 100, 100, 100).sleeping(r), cycle(100).sleeping(r), 12, maxRounds)
		return outcome
	})
	assert.GreaterOrEqual(t, got[regress.Fail], 90.0, got)
}

func TestPairedDoesNotFailNoiseWithinTheLimit(t *testing.T) {
	for _, ms := range []float64{100, 102.5} {
		got := percentages(func(r *rand.Rand) regress.Outcome {
			outcome, _, _ := pair(cycle(ms).contended(r), cycle(100).contended(r), 12, maxRounds)
			return outcome
		})
		assert.LessOrEqual(t, got[regress.Fail], 1.0, "%v ms: %v", ms, got)
	}
}

func TestPairedFailsOnMissingData(t *testing.T) {
	good := regress.Pair{Candidate: 1, Reference: 1}
	for name, series := range map[string][][][]regress.Pair{
		"no length":    nil,
		"no round":     {{}},
		"empty round":  {{{good}, {}}},
		"no candidate": {{{good, {Reference: 1}}}},
		"no reference": {{{good, {Candidate: 1, Reference: -1}}}},
	} {
		outcome, _ := regress.Paired(series, limits, false)
		assert.Equal(t, regress.Fail, outcome, name)
	}
}
