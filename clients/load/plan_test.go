package load

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/stats"
)

func TestConstantDoesNotDrift(t *testing.T) {
	assert.Equal(t, []time.Duration{0, s / 4, s / 2}, Constant(3, 4))
	assert.Equal(t, 100_000*s, Constant(300_001, 3)[300_000])
}

func TestPoissonHasTheRateAndExponentialGaps(t *testing.T) {
	const n, rate = 10_001, 200
	for seed := range uint64(10) {
		arrivals := Poisson(n, rate, seed)
		assert.True(t, slices.IsSorted(arrivals))
		assert.Equal(t, []time.Duration{0, 50 * s}, []time.Duration{arrivals[0], arrivals[n-1]})
		var gaps []time.Duration
		for i := 1; i < n; i++ {
			gaps = append(gaps, arrivals[i]-arrivals[i-1])
		}
		assert.InEpsilon(t, 5, stats.OfDurations(gaps).Jitter(), 0.05, "as large as the mean")
		assert.InEpsilon(t, 3.466, stats.OfDurations(gaps).Percentile(50), 0.05, "the mean times ln 2")
	}
	assert.Equal(t, Poisson(9, 1, 1), Poisson(9, 1, 1))
	assert.NotEqual(t, Poisson(9, 1, 1), Poisson(9, 1, 2))
	assert.Equal(t, []time.Duration{0}, Poisson(1, 1, 1))
	assert.Empty(t, Poisson(0, 1, 1))
}
