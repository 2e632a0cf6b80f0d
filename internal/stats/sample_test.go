package stats_test

import (
	"math"
	"testing"
	"time"

	reference "github.com/montanaflynn/stats"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

func oneTo(n int) stats.Set {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(n - i)
	}
	return stats.Of(values)
}

func TestNearestRank(t *testing.T) {
	for _, c := range []struct{ n, p, want int }{
		{10, 50, 5}, {10, 90, 9}, {12, 90, 11}, {36, 90, 33}, {1, 99, 1},
		{100, 0, 1}, {100, 7, 7}, {100, 50, 50}, {100, 99, 99}, {100, 100, 100},
	} {
		assert.EqualValues(t, c.want, oneTo(c.n).Percentile(c.p), "p%d of 1 to %d", c.p, c.n)
	}
	assert.EqualValues(t, 100, oneTo(100).Quantile(999, 1000))
	assert.EqualValues(t, 40959, oneTo(41000).Quantile(999, 1000), "floating point is one rank too high here")
}

func TestAgreesWithTheStatsPackage(t *testing.T) {
	for n := 1; n <= 200; n++ {
		set := oneTo(n)
		for p := range 101 {
			want, err := reference.PercentileNearestRank(reference.Float64Data(set), float64(p))
			require.NoError(t, err)
			require.Equal(t, want, set.Percentile(p), "p%d of 1 to %d", p, n)
		}
	}
}

func TestNoSamplesIsNotZero(t *testing.T) {
	set := stats.Of([]float64{math.NaN(), math.Inf(1), math.Inf(-1)})
	for _, v := range []float64{set.Percentile(50), set.Mean(), set.Jitter()} {
		assert.True(t, math.IsNaN(v))
	}
}

func TestMeanJitterAndUnits(t *testing.T) {
	set := stats.OfDurations([]time.Duration{7 * time.Millisecond, time.Millisecond})
	assert.Equal(t, stats.Set{1, 7}, set)
	assert.Equal(t, []float64{4, 3}, []float64{set.Mean(), set.Jitter()})
	for d := time.Duration(1); d < 24*time.Hour; d = 3*d + 1 {
		assert.Equal(t, d, stats.FromMillis(stats.Millis(d)))
	}
}
