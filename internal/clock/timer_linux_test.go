package clock

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestNowIsTheMachinesClock(t *testing.T) {
	var before, after unix.Timespec
	require.NoError(t, unix.ClockGettime(unix.CLOCK_MONOTONIC, &before))
	now := Now()
	require.NoError(t, unix.ClockGettime(unix.CLOCK_MONOTONIC, &after))
	assert.GreaterOrEqual(t, now.Add(20*time.Microsecond), Time(before.Nano()))
	assert.LessOrEqual(t, now.Add(-20*time.Microsecond), Time(after.Nano()))
}

func TestTheHeapGivesTheSoonest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var heap deadlines
	var model []Time
	for i := 0; i < 5000 || len(model) > 0; i++ {
		if i < 5000 && (len(model) == 0 || random.IntN(5) < 3) {
			at := Time(random.IntN(500))
			heap.push(entry{at: at})
			model = append(model, at)
			continue
		}
		slices.Sort(model)
		require.Equal(t, model[0], heap[0].at)
		heap.pop()
		model = model[1:]
	}
	assert.Empty(t, heap)
}

// A ticker fires left times, and counts the times that it was early.
type ticker struct {
	due         Time
	left, early int
	done        chan struct{}
}

func (k *ticker) Fire() Time {
	if Now() < k.due {
		k.early++
	}
	if k.left--; k.left == 0 {
		k.done <- struct{}{}
		return 0
	}
	k.due = k.due.Add(100 * time.Microsecond)
	return k.due
}

func TestARepeatingTaskAllocatesNothingAndIsNeverEarly(t *testing.T) {
	k := &ticker{done: make(chan struct{}, 1)}
	assert.Zero(t, testing.AllocsPerRun(20, func() {
		k.due, k.left = Now(), 20
		Schedule(k.due, k)
		<-k.done
	}))
	assert.Zero(t, k.early)
}
