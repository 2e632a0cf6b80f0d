package stats_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/stats"
)

func ends(low, high float64) []float64 { return []float64{low, high} }

// The right values are those of the usual tables.
func TestIntervals(t *testing.T) {
	inf := math.Inf(1)
	assert.Equal(t, ends(3, 10), ends(oneTo(12).Interval(0.5, 0.05)))
	assert.Equal(t, ends(40, 61), ends(oneTo(100).Interval(0.5, 0.025)))
	assert.Equal(t, ends(-inf, inf), ends(oneTo(4).Interval(0.5, 0.05)))
	assert.Equal(t, ends(84, 96), ends(oneTo(100).Interval(0.9, 0.025)))
	assert.Equal(t, ends(8, inf), ends(oneTo(12).Interval(0.9, 0.025)))

	assert.Equal(t, ends(3, 8), ends(oneTo(10).SignedRankInterval(0.025)), "the ninth of the means from each end")
	assert.Equal(t, ends(12, 19), ends(oneTo(30).SignedRankInterval(0.025)))
	assert.Equal(t, ends(-inf, inf), ends(oneTo(4).SignedRankInterval(0.05)))

	assert.InDeltaSlice(t, ends(0, 0.0198), ends(stats.ShareInterval(0, 150, 0.05)), 1e-4)
	assert.InDeltaSlice(t, ends(0.2624, 0.8784), ends(stats.ShareInterval(6, 10, 0.025)), 1e-4)
}
