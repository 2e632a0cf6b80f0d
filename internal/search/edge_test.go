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

func TestAnEdgeIsFoundFromAnyStart(t *testing.T) {
	for _, edge := range []float64{0.7, 3, 40, 41.9, 555, 9000} {
		for _, start := range []float64{1, 10, 1000} {
			for _, limit := range []float64{0, edge, 0.8 * edge, 1.3 * edge} { // what an overloaded step suggests
				e := &search.Edge{Start: start, Min: 0.1, Max: 1e6}
				explore(t, e, func(load float64) search.Trial {
					return search.Trial{Passed: load <= edge, Idle: load < edge/2, Limit: limit}
				})
				passes, fails := e.Bounds()
				assert.True(t, passes <= edge && edge < fails && fails <= passes*search.Resolution, "%v: %v", edge, e.Trials)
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

func TestOneUnluckyStepDoesNotMoveTheEdge(t *testing.T) {
	for unlucky := range 4 {
		e := &search.Edge{Start: 10, Min: 1, Max: 1000}
		explore(t, e, func(load float64) search.Trial {
			return search.Trial{Passed: load <= 100 && len(e.Trials) != unlucky, Blur: 0.01}
		})
		passes, _ := e.Bounds()
		assert.InDelta(t, 98, passes, 3, e.Trials)
	}
}

func TestAnIntervalWidensWithFewRequestsAndWithStepsThatDisagree(t *testing.T) {
	width := func(blur float64, more ...search.Trial) float64 {
		e := search.Edge{Trials: append(more, search.Trial{Load: 50, Passed: true}, search.Trial{Load: 100, Passed: true}, search.Trial{Load: 104}, search.Trial{Load: 109})}
		for i := range e.Trials {
			e.Trials[i].Blur = blur
		}
		low, high := e.Interval()
		assert.True(t, low < 100 && 100 < high, "%v to %v", low, high)
		return high / low
	}
	steady := width(0.01)
	assert.Less(t, steady, 1.12)
	assert.Greater(t, width(0.1), 1.5)
	assert.Greater(t, width(0.01, search.Trial{Load: 85}), 1.15)
	assert.InDelta(t, steady, width(0.01, search.Trial{Load: 20}), 1e-9, "a stall at a low load")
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
