package search_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/search"
)

func explore(t *testing.T, e *search.Edge, try func(load float64) search.Trial) {
	t.Helper()
	for load, more := e.Next(); more; load, more = e.Next() {
		require.Less(t, len(e.Trials), 60, "%v", e.Trials)
		trial := try(load)
		trial.Load = load
		e.Trials = append(e.Trials, trial)
	}
}

func TestAnEdgeIsFoundFromAnyStartAndConfirmed(t *testing.T) {
	for _, edge := range []float64{0.7, 3, 40, 41.9, 555, 9000} {
		for _, start := range []float64{1, 10, 1000} {
			for _, limit := range []float64{0, edge, 0.8 * edge, 1.3 * edge} { // what an overloaded step suggests
				e := &search.Edge{Start: start, Min: 0.1, Max: 1e6}
				explore(t, e, func(load float64) search.Trial {
					return search.Trial{Passed: load <= edge, Idle: load < edge/2, Limit: limit}
				})
				passes, fails := e.Bounds()
				assert.True(t, passes <= edge && edge < fails && fails <= passes*search.Resolution, "%v: %v", edge, e.Trials)
				last := e.Trials[len(e.Trials)-2:]
				assert.ElementsMatch(t, []float64{passes, fails}, []float64{last[0].Load, last[1].Load})
				if limit == edge && edge == 40 {
					assert.LessOrEqual(t, len(e.Trials), 9, e.Trials)
				}
			}
		}
	}
}

func TestAWholeEdgeIsExactWhenItIsSmall(t *testing.T) {
	for edge := range 20 {
		e := &search.Edge{Start: 1, Min: 1, Max: 16, Whole: true}
		explore(t, e, func(load float64) search.Trial { return search.Trial{Passed: load <= float64(edge), Idle: true} })
		passes, _ := e.Bounds()
		assert.Equal(t, float64(min(edge, 16)), passes)
	}
}

func TestOneUnluckyStepDoesNotMoveTheEdgeButWidensItsRange(t *testing.T) {
	e := &search.Edge{Start: 10, Min: 1, Max: 1000}
	explore(t, e, func(load float64) search.Trial { return search.Trial{Passed: load <= 100 && len(e.Trials) != 2} })
	passes, _ := e.Bounds()
	low, high := e.Range()
	assert.InDelta(t, 98, passes, 3)
	assert.True(t, 34 < low && low < 40, low)
	assert.InDelta(t, 103, high, 3)
}

func TestALuckyPassAtTheEdgeLeavesTheRangeNarrow(t *testing.T) {
	for _, whole := range []bool{false, true} {
		e := &search.Edge{Min: 1, Max: 1000, Whole: whole, Trials: []search.Trial{
			{Load: 100, Passed: true}, {Load: 400}, {Load: 104}, {Load: 100, Passed: true}, {Load: 104, Passed: true},
		}}
		explore(t, e, func(load float64) search.Trial { return search.Trial{Passed: load <= 100} })
		low, high := e.Range()
		assert.Equal(t, []float64{100, 115}, []float64{low, high})
	}
}

func TestARoughEdgeTriesEachLoadOnceAndEndsWithinATenth(t *testing.T) {
	for _, limit := range []float64{0, 1, 7, 49, 50, 51, 333, 1000, 3199, 3200, 9999} {
		e := &search.Edge{Start: 50, Min: 1, Max: 3200, Whole: true, Rough: true}
		tried := map[float64]bool{}
		explore(t, e, func(load float64) search.Trial {
			assert.False(t, tried[load], load)
			tried[load] = true
			return search.Trial{Passed: load <= limit}
		})
		passes, _ := e.Bounds()
		want := min(limit, e.Max)
		assert.True(t, passes <= want && want <= 1.1*passes, "%v: %v", limit, e.Trials)
		assert.LessOrEqual(t, len(tried), 11)
	}
}
