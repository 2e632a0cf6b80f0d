package progress

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	_ "github.com/tarebench/tare/internal/settings"
)

func TestStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Meter
		ctx := With(t.Context(), &m)
		assert.Equal(t, "starting", m.Status().String())

		step := Begin(ctx, "round 1", 16)
		assert.Equal(t, "round 1, 0 of 16 requests", m.Status().String())
		time.Sleep(2 * time.Second)
		for _, ms := range []time.Duration{10, 30, 20} {
			step.Done(Request{TTFT: ms * time.Millisecond, TPOT: 5 * time.Millisecond})
		}
		step.Done(Request{Failed: true})
		assert.Equal(t, "round 1, 4 of 16 requests, about 6s left; 2.0 requests/s, 1 failed, TTFT p50 20.0 p99 30.0 ms, TPOT p50 5.0 ms", m.Status().String())
		Expect(ctx, 2)
		assert.Equal(t, 22*time.Second, m.Status().Left)

		Expect(ctx, 0)
		step = BeginTimed(ctx, "round 2", 0, time.Minute)
		time.Sleep(15 * time.Second)
		for i := range 2 * window {
			step.Done(Request{TTFT: time.Duration(1+i/window) * time.Millisecond})
		}
		assert.Equal(t, "round 2, 1024 requests, about 45s left", m.Status().Place())
		assert.Equal(t, 2.0, m.Status().TTFT[0], "only the latest count")
	})
}
