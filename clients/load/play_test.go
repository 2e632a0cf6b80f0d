package load

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/clock"
)

// conversations yields endless sessions of so many turns, one each gap. Turn j of
// session i has the id 10i+j.
func conversations(turns int, gap, think time.Duration) func(func(Session) bool) {
	next := func(prev *clients.Record) (clients.Request, time.Duration, bool) {
		return clients.Request{ID: prev.ID + 1}, think, prev.OK() && prev.ID%10+1 < turns
	}
	return func(yield func(Session) bool) {
		i := 0
		for yield(Session{At: time.Duration(i) * gap, First: clients.Request{ID: 10 * i}, Next: next}) {
			i++
		}
	}
}

func TestSessions(t *testing.T) {
	for name, c := range map[string]struct {
		client   clients.Func
		schedule Schedule
		ids      []int
		sent     []float64
	}{
		"a turn is due the think time after the answer, and holds the slot": {taking(s),
			Schedule{Sessions: conversations(2, 0, 2*s), Duration: 8 * s}, []int{0, 1, 10, 11}, []float64{0, 3, 4, 7}},
		"nothing is due after the duration": {taking(s),
			Schedule{Sessions: conversations(2, 0, 2*s), Duration: 7 * s}, []int{0, 1, 10}, []float64{0, 3, 4}},
		"an open loop overlaps its sessions": {taking(2 * s),
			Schedule{Sessions: conversations(2, s, 0), OpenLoop: true, Duration: 4 * s}, []int{0, 1, 10, 11, 20, 30}, []float64{0, 2, 1, 3, 2, 3}},
		"what was due in time is sent, however long it waits for a slot": {taking(5 * s),
			Schedule{Sessions: conversations(1, s, 0), OpenLoop: true, Concurrency: 1, Duration: 2 * s}, []int{0, 10}, []float64{0, 5}},
		"Next sees a failed turn": {taking(s, time.Hour),
			Schedule{Sessions: conversations(3, 0, 0), Timeout: 2 * s, Duration: 4 * s}, []int{0, 1, 10}, []float64{0, 1, 3}},
		"no sessions": {client: taking(s), schedule: Schedule{Sessions: func(func(Session) bool) {}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.schedule.PortableClock = true
				start := clock.Now()
				var ids []int
				var sent []float64
				for _, rec := range Play(t.Context(), c.client, c.schedule) {
					ids = append(ids, rec.ID)
					sent = append(sent, rec.Sent.Sub(start).Seconds())
					assert.Equal(t, rec.Sent, rec.Ready.Add(rec.SlotWait))
				}
				assert.Equal(t, c.ids, ids)
				assert.Equal(t, c.sent, sent)
			})
		})
	}
}

func TestABacklogLongerThanWhatIsBuiltAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 3 * maxPrepared
		l := play(t.Context(), taking(time.Millisecond), Plan{Requests: n, Arrivals: Constant(n, 1e6), Concurrency: 2})
		assert.Len(t, l.records, n)
		assert.InDelta(t, float64(n)/1e6, l.ready[n-1], 1e-5)
		assert.InDelta(t, float64(n)/2000, l.ended[n-1], 1e-3)
	})
}

func TestForksRunSideBySideAndTheirParentWaitsForAll(t *testing.T) {
	until := func(last int, think time.Duration) func(*clients.Record) (clients.Request, time.Duration, bool) {
		return func(prev *clients.Record) (clients.Request, time.Duration, bool) {
			return clients.Request{ID: prev.ID + 1}, think, prev.ID < last
		}
	}
	parent := Session{Next: until(22, 2*s), Fork: func(prev *clients.Record) []Session {
		if prev.ID != 0 {
			return nil
		}
		return []Session{{First: clients.Request{ID: 10}, At: s / 2}, {First: clients.Request{ID: 20}, Next: until(21, s)}}
	}}
	for duration, want := range map[time.Duration]map[int]float64{
		0:     {0: 0, 10: 1.5, 20: 1, 21: 3, 22: 6, 1: 7},
		3 * s: {0: 0, 10: 1.5, 20: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			sessions := slices.Values([]Session{parent, {First: clients.Request{ID: 1}}})
			start, sent := clock.Now(), map[int]float64{}
			for _, rec := range Play(t.Context(), taking(s), Schedule{Sessions: sessions, Duration: duration, PortableClock: true}) {
				sent[rec.ID] = rec.Sent.Sub(start).Seconds()
				assert.Equal(t, rec.Ready, rec.Sent)
			}
			assert.Equal(t, want, sent)
		})
	}
}
