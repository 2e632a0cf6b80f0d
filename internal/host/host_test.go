package host

import (
	"context"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/clock"
	_ "github.com/tarebench/tare/internal/settings"
)

func TestLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	try := func(shared bool) (unlock func(), err error) {
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		return lockFile(ctx, path, shared, giveUp)
	}
	first, err := try(true)
	require.NoError(t, err)
	second, err := try(true)
	require.NoError(t, err, "shards share the machine")
	_, err = try(false)
	require.ErrorContains(t, err, "waiting for another measurement")
	first()
	second()

	alone, err := try(false)
	require.NoError(t, err)
	_, err = try(true)
	require.Error(t, err)
	next, err := lockFile(t.Context(), path, false, alone)
	require.NoError(t, err, "it gets the lock once that is free")
	next()
}

func ms(n int) clock.Time { return clock.Time(time.Duration(n) * time.Millisecond) }

func TestStalls(t *testing.T) {
	stalls := Merge(Stalls{{From: ms(10), To: ms(20)}, {From: ms(50), To: ms(60)}}, Stalls{{From: ms(15), To: ms(30)}})
	assert.Equal(t, Stalls{{From: ms(10), To: ms(30)}, {From: ms(50), To: ms(60)}}, stalls)
	assert.Equal(t, 10*time.Millisecond, stalls.Within(ms(25), ms(55)))
	assert.Zero(t, stalls.Within(ms(30), ms(50)))

	queued := Stalls{{ms(0), ms(10), 9 * time.Millisecond}, {ms(20), ms(30), 4 * time.Millisecond}}
	assert.Equal(t, Stalls{{From: ms(24), To: ms(30)}}, queued.Unqueued())
}

func TestHeadroomDoesNotGrowWithTheHeap(t *testing.T) {
	defer Settle(nil, 1)()
	const size = 256 << 20
	records := make([]byte, size)
	assert.Eventually(t, func() bool {
		runtime.GC()
		goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
		metrics.Read(goal)
		return goal[0].Value.Uint64() < size+2*headroom
	}, time.Minute, 10*time.Millisecond)
	runtime.KeepAlive(records)
}

func TestSettleIsUndone(t *testing.T) {
	gcPercent := func() int {
		percent := debug.SetGCPercent(100)
		debug.SetGCPercent(percent)
		return percent
	}
	procs, percent := runtime.GOMAXPROCS(0), gcPercent()
	harness, mock := SplitCPUs()
	outer, inner := Settle(harness, 1), Settle(nil, 1)
	outer()
	assert.True(t, clock.SpareSlots.Load(), "a measurement is still under way")
	inner()
	assert.Equal(t, procs, runtime.GOMAXPROCS(0))
	assert.Equal(t, percent, gcPercent())
	harnessAfter, mockAfter := SplitCPUs()
	assert.Equal(t, [][]int{harness, mock}, [][]int{harnessAfter, mockAfter})
}
