package regress

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/stats"
)

// These are the worked examples of docs/noise.md.

func TestManualMedian(t *testing.T) {
	// Rounds of 12 equal samples, that move by 1 ms about a level.
	rounds := func(level float64, n int) (all []Round) {
		for i := range n {
			ms := level + []float64{0, 1, -1, 1, -1}[i%5]
			all = append(all, slices.Repeat(Round{time.Duration(ms * float64(time.Millisecond))}, 12))
		}
		return all
	}
	median := func(level float64, n int) Outcome {
		_, found := Golden([]Series{{Stored: [][]Round{rounds(100, 5)}, Rounds: rounds(level, n)}}, Limits{3, 5, 2 * time.Millisecond}, n == 10)
		return found[0].Median.Outcome
	}
	assert.Equal(t, []Outcome{Pass, Inconclusive, More, Fail, Fail}, []Outcome{median(104, 1), median(106, 10), median(112, 9), median(112, 10), median(140, 3)})
}

func TestManualUnderLoad(t *testing.T) {
	judge := func(rounds ...float64) Outcome {
		o, _ := Rounds([]Trend{{Stored: [][]float64{{98, 99, 100, 101, 120}}, Rounds: rounds, LimitPct: 10}}, true)
		return o
	}
	assert.Equal(t, Pass, judge(110))
	assert.Equal(t, Inconclusive, judge(116, 115, 118, 117, 115, 118))
	assert.Equal(t, Fail, judge(124, 123, 126, 125, 123, 126))
}

func TestManualPairs(t *testing.T) {
	assert.Equal(t, 2, stats.SignTestRank(12, passChance), "the third highest")
	assert.Equal(t, 2, stats.SignTestRank(24, strictChance), "the third lowest")
}
