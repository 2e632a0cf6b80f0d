package workload_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/workload"
)

func TestSharesAddUpToTheScheduleOfOneMachine(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 0))
	for range 300 {
		count := 1 + random.IntN(8)
		s := config.Serving{NumRequests: count + random.IntN(200), Arrival: []string{"poisson", "constant"}[random.IntN(2)]}
		if random.IntN(2) == 0 {
			s.Rate = 1 + 500*random.Float64()
		}
		if random.IntN(2) == 0 {
			s.Concurrency = new(count + random.IntN(250))
		}
		whole, err := workload.Split(s, 0, 1)
		require.NoError(t, err)

		sum := workload.Share{IDs: make([]int, s.NumRequests)}
		if s.Rate > 0 {
			sum.Arrivals = make([]time.Duration, s.NumRequests)
		}
		dealt := 0
		for index := range count {
			share, err := workload.Split(s, index, count)
			require.NoError(t, err)
			require.NotEmpty(t, share.IDs)
			require.Equal(t, whole.Slots == 0, share.Slots == 0, "0 slots would be no bound")
			dealt, sum.Slots = dealt+len(share.IDs), sum.Slots+share.Slots
			for i, id := range share.IDs {
				if sum.IDs[id] = id; s.Rate > 0 {
					sum.Arrivals[id] = share.Arrivals[i]
				}
			}
		}
		require.Equal(t, s.NumRequests, dealt)
		require.Equal(t, whole, sum, "%+v over %d shards", s, count)
	}
}

func TestAShardWithMoreSlotsHasMoreRequests(t *testing.T) {
	// With equal shares, the shard with one slot would run on alone for half the time.
	s := config.Serving{NumRequests: 30, Concurrency: new(3)}
	for index, want := range []struct{ slots, requests int }{{2, 20}, {1, 10}} {
		share, err := workload.Split(s, index, 2)
		require.NoError(t, err)
		assert.Equal(t, want.slots, share.Slots)
		assert.Len(t, share.IDs, want.requests)
	}
}

func TestSplitRefusesMoreShardsThanWork(t *testing.T) {
	_, err := workload.Split(config.Serving{NumRequests: 2, Rate: 1}, 0, 3)
	assert.ErrorContains(t, err, "serving.num_requests is 2")
	_, err = workload.Split(config.Serving{NumRequests: 100}, 0, 9)
	assert.ErrorContains(t, err, "serving.concurrency is 8")
}
