package load

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/clock"
)

func resting(rest time.Duration, sessions func(func(Session) bool)) func(func(Session) bool) {
	return func(yield func(Session) bool) {
		for session := range sessions {
			session.Rest = rest
			if !yield(session) {
				return
			}
		}
	}
}

func TestWindows(t *testing.T) {
	const h = s / 2
	for name, c := range map[string]struct {
		client   clients.Func
		schedule Schedule
		want     string // when each request left, after r for the ramp, f for the fill and d for the drain
		closed   time.Duration
		took     time.Duration
	}{
		"the load goes on until the window's requests have ended": {taking(2*s + h),
			Schedule{Sessions: conversations(1, s, 0), OpenLoop: true, Rampup: s, Window: &Window{Opens: 2 * s, Length: 2 * s, Drain: time.Hour}},
			"r0 f1 2 3 d4 d5", 4 * s, 7*s + h},
		"but no longer than the drain may last": {taking(time.Minute),
			Schedule{Sessions: conversations(1, s, 0), OpenLoop: true, Window: &Window{Length: s, Drain: s + h}}, "0 d1 d2", s, 62 * s},
		"a session goes on from the fill into the window, and no pause outlasts that": {taking(s),
			Schedule{Sessions: conversations(3, time.Hour, 9*s), OpenLoop: true, Window: &Window{Opens: 5 * s, Length: 10 * s, Drain: time.Hour}},
			"f0 10", 15 * s, 15 * s},
		"a user keeps a conversation when the ramp ends": {taking(s),
			Schedule{Sessions: conversations(1, 0, 0), RampupSessions: conversations(3, 0, s), Rampup: s, Window: &Window{Opens: s, Length: 5*s + h}},
			"r0 2 4 5 6", 6*s + h, 7 * s},
		"a count closes it": {taking(s + h),
			Schedule{Sessions: conversations(1, s, 0), OpenLoop: true, Window: &Window{Opens: s, Requests: 2, Drain: time.Hour}}, "f0 1 2 d3", 3 * s, 4*s + h},
		"what was due in it is sent, however long it waits for a slot": {taking(5 * s),
			Schedule{Sessions: conversations(1, s, 0), OpenLoop: true, Concurrency: 1, Window: &Window{Length: 3 * s}}, "0 5 10", 3 * s, 15 * s},
		"it stays open until it has had a request of each user": {taking(3 * s),
			Schedule{Sessions: conversations(1, 0, 0), Concurrency: 2, Starts: []time.Duration{0, s}, Window: &Window{Opens: s + h, Length: s, Least: 2, Drain: time.Hour}},
			"f0 f1 3 4 d6", 6 * s, 9 * s},
		"users start at their times, and rest after a session": {taking(s),
			Schedule{Sessions: resting(3*s, conversations(1, 0, 0)), Concurrency: 2, Starts: []time.Duration{0, 2 * s}, Window: &Window{Length: 7*s + h}},
			"0 2 4 6", 7*s + h, 7*s + h},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.schedule.PortableClock = true
				start := clock.Now()
				var left []string
				for _, rec := range Play(t.Context(), c.client, c.schedule) {
					mark := string(rec.Phase)
					if rec.Rampup {
						mark = "r"
					}
					left = append(left, fmt.Sprintf("%.1s%g", mark, rec.Sent.Sub(start).Seconds()))
				}
				assert.Equal(t, c.want, strings.Join(left, " "))
				w := c.schedule.Window
				assert.Equal(t, []time.Duration{w.Opens, c.closed, c.took}, []time.Duration{w.Opened.Sub(start), w.Closed.Sub(start), clock.Now().Sub(start)})
			})
		})
	}
}

func TestEnoughClosesAWindowAndEndsEveryPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, window := clock.Now(), &Window{Length: time.Hour}
		records := Play(t.Context(), taking(s), Schedule{
			Sessions: conversations(2, s, time.Minute), OpenLoop: true, Window: window, PortableClock: true,
			Enough: func() bool { return clock.Now().Sub(start) >= 3*s },
		})
		assert.Len(t, records, 3)
		assert.Equal(t, 3*s, window.Closed.Sub(start))
		assert.Equal(t, window.Closed, clock.Now())
	})
}
