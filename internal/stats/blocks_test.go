package stats_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/stats"
)

func TestBlocksGiveExactQuantiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var blocks stats.Blocks
	var values []float64
	for _, n := range []int{1, 0, 700, 200_000, 3} {
		for range n {
			values = append(values, math.Floor(random.ExpFloat64()*1000)/8)
			blocks.Add(values[len(values)-1])
		}
		all, latest := blocks.Sets()
		require.Equal(t, n, stats.Len(latest))
		want := stats.Of(slices.Clone(values))
		for _, q := range []int{0, 1, 500, 990, 999, 1000} {
			assert.Equal(t, want.Quantile(q, 1000), stats.Quantile(all, q, 1000), "%d of %d", q, len(values))
		}
	}
	assert.True(t, math.IsNaN(stats.Quantile(nil, 1, 2)))
}
