package metrics

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
)

func TestThroughputFollowsTheTokensAsTheyCame(t *testing.T) {
	const start = clients.Stamp(time.Hour)
	points := throughput(start, []served{
		{due: start, ttft: 10 * time.Second, e2e: 60 * time.Second, tokens: 500},
		{due: start.Add(30 * time.Second), ttft: 10 * time.Second, e2e: 20 * time.Second, tokens: 300},
		{due: start.Add(5 * time.Second), ttft: time.Second / 2, e2e: time.Second / 2, tokens: 1},
	}, tokenWork)
	require.Len(t, points, 60)
	for second, want := range map[int]float64{0: 0, 5: 1, 9: 0, 10: 10, 39: 10, 45: 40, 59: 10} {
		assert.InDelta(t, want, points[second].P50, 1e-3, "second %d", second)
		assert.InDelta(t, float64(second)+0.5, points[second].AtS, 1e-3)
	}
}
