package clock_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/clock"
	_ "github.com/tarebench/tare/internal/settings"
)

func TestSleepUntil(t *testing.T) {
	for _, name := range []string{"tuned", "portable"} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			stopped := make(chan error)
			go func() { stopped <- clock.Named(name).SleepUntil(ctx, clock.Now().Add(time.Hour)) }()

			var sleepers sync.WaitGroup
			for i := range 200 {
				sleepers.Go(func() {
					deadline := clock.Now().Add(time.Duration(i-10) * 70 * time.Microsecond)
					assert.NoError(t, clock.Named(name).SleepUntil(ctx, deadline))
					assert.GreaterOrEqual(t, clock.Now(), deadline, "never early")
				})
			}
			sleepers.Wait()
			cause := errors.New("enough")
			cancel(cause)
			assert.Equal(t, cause, <-stopped)
		})
	}
}

func TestWallSurvivesAStep(t *testing.T) {
	const ms = time.Millisecond
	for _, step := range []time.Duration{time.Hour, -time.Hour, ms, -ms} {
		synctest.Test(t, func(t *testing.T) {
			var stepped time.Duration
			read := func() int64 { return time.Now().Add(stepped).UnixNano() }
			wall, previous := clock.NewWall(read), clock.Now()

			// lateBy stamps a packet, and converts the stamp 10 ms later.
			lateBy := func(meanwhile time.Duration) time.Duration {
				time.Sleep(10 * ms)
				stamp, arrived := read(), clock.Now()
				stepped += meanwhile
				time.Sleep(10 * ms)
				previous = wall.Convert(stamp, previous, clock.Now())
				return previous.Sub(arrived)
			}
			assert.Zero(t, lateBy(0))
			assert.Equal(t, 10*ms, lateBy(step), "in doubt, the time of the read")
			assert.Zero(t, lateBy(0))

			now := clock.Now()
			assert.Equal(t, now, wall.Convert(read()-int64(5*ms), now.Add(-time.Minute), now), "a stamp that may be from before the step")
			assert.Equal(t, now, wall.Convert(read()+int64(ms), previous, now), "never in the future")
			assert.Equal(t, previous, wall.Convert(0, previous, now), "never before the one before")
		})
	}
}
