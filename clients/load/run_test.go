package load

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/fault"
	_ "github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/mockserver"
)

const s = time.Second

// taking returns a client whose request i takes lengths[i], in rotation.
func taking(lengths ...time.Duration) clients.Func {
	return func(ctx context.Context, req clients.Request, rec *clients.Record) error {
		rec.MarkSent()
		select {
		case <-time.After(lengths[req.ID%len(lengths)]):
			rec.MarkOutput()
			return nil
		case <-ctx.Done():
			return errors.New("gave up")
		}
	}
}

// A timeline holds, for each record, the seconds from the start to its stamps.
type timeline struct {
	records                                              []clients.Record
	ready, noticed, dispatched, pickedUp, ended, waiting []float64
	causes                                               []string
}

// play must run in a synctest bubble.
func play(ctx context.Context, client clients.Client, plan Plan) (l timeline) {
	plan.PortableClock, plan.Request = true, func(i int) clients.Request { return clients.Request{ID: i} }
	start := clock.Now()
	l.records = Run(ctx, client, plan)
	add := func(to *[]float64, at clients.Stamp) { *to = append(*to, at.Sub(start).Seconds()) }
	for _, r := range l.records {
		add(&l.ready, r.Ready)
		add(&l.noticed, r.Noticed)
		add(&l.dispatched, r.Dispatched)
		add(&l.pickedUp, r.PickedUp)
		add(&l.ended, r.Ended)
		l.waiting, l.causes = append(l.waiting, r.SlotWait.Seconds()), append(l.causes, r.Cause)
	}
	return l
}

func TestTimelines(t *testing.T) {
	type at = []float64
	for name, c := range map[string]struct {
		client                   clients.Func
		plan                     Plan
		ready, pickedUp, waiting at
	}{
		"closed loop: ready is the end before": {taking(3*s, 2*s), Plan{Requests: 5, Concurrency: 2},
			at{0, 0, 2, 3, 5}, at{0, 0, 2, 3, 5}, at{0, 0, 0, 0, 0}},
		"one slot by default": {taking(s), Plan{Requests: 3}, at{0, 1, 2}, at{0, 1, 2}, at{0, 0, 0}},
		"ramp-up": {taking(10 * s), Plan{Requests: 5, Concurrency: 4, Rampup: 8 * s},
			at{0, 2, 4, 6, 10}, at{0, 2, 4, 6, 10}, at{0, 0, 0, 0, 0}},
		"too few workers": {taking(s), Plan{Requests: 3, Concurrency: 3, Workers: 1}, at{0, 0, 0}, at{0, 1, 2}, at{0, 0, 0}},
		"open loop: unbounded slots": {taking(time.Hour), Plan{Requests: 4, Arrivals: Constant(4, 1)},
			at{0, 1, 2, 3}, at{0, 1, 2, 3}, at{0, 0, 0, 0}},
		"open loop: slot wait": {taking(5 * s), Plan{Requests: 5, Arrivals: []time.Duration{0, s, 2 * s, 3 * s, 20 * s}, Concurrency: 2},
			at{0, 1, 2, 3, 20}, at{0, 1, 5, 6, 20}, at{0, 0, 3, 3, 0}},
		"a later start": {taking(s), Plan{Requests: 2, Start: func() clients.Stamp { return clock.Now().Add(7 * s) }}, at{7, 8}, at{7, 8}, at{0, 0}},
		"no requests":   {client: taking(s)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var finished atomic.Int64
				c.plan.Finished = func(*clients.Record) { finished.Add(1) }
				l := play(t.Context(), c.client, c.plan)
				assert.Equal(t, []at{c.ready, c.pickedUp, c.waiting}, []at{l.ready, l.pickedUp, l.waiting})
				assert.EqualValues(t, c.plan.Requests, finished.Load())
				for i, r := range l.records {
					assert.Equal(t, i, r.ID)
					assert.True(t, r.OK())
					assert.Equal(t, map[bool]clients.Stamp{true: r.Ready, false: r.Sent}[c.plan.Arrivals != nil], r.Origin())
				}
			})
		})
	}
}

func TestASlowStageShowsAndMovesNoDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := fault.Plant(t.Context(), fault.Set{LateScheduler: s / 2, SlowDispatcher: 2 * s})
		l := play(ctx, taking(s), Plan{Requests: 3, Arrivals: Constant(3, 1)})
		assert.Equal(t, []float64{0, 1, 2}, l.ready)
		assert.Equal(t, []float64{0.5, 1.5, 2.5}, l.noticed)
		assert.Equal(t, []float64{2.5, 4.5, 6.5}, l.dispatched)
	})
}

func TestATimeoutFailsOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := play(t.Context(), taking(s, time.Hour), Plan{Requests: 3, Timeout: 5 * s})
		assert.Equal(t, []string{"", clients.CauseTimeout, ""}, l.causes)
		assert.Equal(t, []float64{1, 6, 7}, l.ended)
		assert.Contains(t, l.records[1].Error, "within 5s")
	})
}

func TestEachCallHasItsOwnDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var left []time.Duration
		var errs []error
		play(t.Context(), clients.Func(func(ctx context.Context, req clients.Request, _ *clients.Record) error {
			deadline, _ := ctx.Deadline()
			left = append(left, time.Until(deadline))
			time.Sleep([]time.Duration{4 * s, 4 * s, 6 * s, s}[req.ID])
			errs = append(errs, ctx.Err())
			return nil
		}), Plan{Requests: 4, Timeout: 5 * s})
		assert.Equal(t, []time.Duration{5 * s, 5 * s, 5 * s, 5 * s}, left)
		assert.Equal(t, []error{nil, nil, context.DeadlineExceeded, nil}, errs)
	})
}

func TestACallsContextEndsWithIt(t *testing.T) {
	for _, timeout := range []time.Duration{0, 5 * s} {
		synctest.Test(t, func(t *testing.T) {
			var kept []context.Context
			play(t.Context(), clients.Func(func(ctx context.Context, req clients.Request, _ *clients.Record) error {
				if req.ID > 0 {
					assert.Equal(t, context.Canceled, kept[0].Err())
				}
				kept = append(kept, ctx)
				if req.ID != 1 { // whose context is first looked at afterwards
					assert.NoError(t, ctx.Err())
				}
				time.Sleep([]time.Duration{s, s, 6 * s}[req.ID])
				return nil
			}), Plan{Requests: 3, Timeout: timeout})
			assert.Equal(t, context.Canceled, context.Cause(kept[0]), "and not the time-out of a later request")
			assert.Equal(t, context.Canceled, context.Cause(kept[1]))
			assert.Error(t, kept[2].Err())
		})
	}
}

func TestAWrappedBuiltinMakesNoContext(t *testing.T) {
	srv, err := mockserver.Listen(mockserver.Config{})
	require.NoError(t, err)
	defer srv.Close()
	builtin, err := clients.New("chat", clients.Config{URL: srv.URL, Model: mockserver.Model})
	require.NoError(t, err)
	defer builtin.Close()

	watch := newWatchdog(t.Context(), time.Minute)
	defer watch.close()
	ctx := watch.start()
	defer watch.stop(ctx)
	wrapped := clients.Func(func(ctx context.Context, req clients.Request, rec *clients.Record) error {
		return builtin.Prepare(req)(ctx, rec)
	})
	require.NoError(t, wrapped(ctx, clients.Request{Prompt: "p"}, new(clients.Record)))
	assert.Nil(t, ctx.own)
}

func TestCancellingKeepsWhatWasMeasured(t *testing.T) {
	for _, plan := range []Plan{{Requests: 9}, {Requests: 9, Arrivals: Constant(9, 0.5)}, {Requests: 9, Arrivals: Constant(9, 9), Concurrency: 1}} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(3*s, cancel)
			l := play(ctx, taking(2*s), plan)
			assert.Equal(t, []string{"", clients.CauseInterrupted}, l.causes)
			assert.Equal(t, []float64{2, 3}, l.ended)
			assert.Empty(t, play(ctx, taking(s), plan).records)
		})
	}
}

func TestTooFewArrivalsPanic(t *testing.T) {
	assert.PanicsWithValue(t, "load: the plan has 3 requests, but only 2 arrivals", func() {
		Run(t.Context(), taking(s), Plan{Requests: 3, Arrivals: Constant(3, 1)[:2]})
	})
}

// A watchful client notes when requests are built and connections opened.
type watchful struct {
	sync.Mutex
	built             []clock.Time
	idle, opened, dry int
}

func (w *watchful) Connect(_ context.Context, n int) error {
	w.Lock()
	defer w.Unlock()
	w.opened, w.idle = w.opened+max(n-w.idle, 0), max(n, w.idle)
	return nil
}

func (w *watchful) Prepare(req clients.Request) clients.Call {
	w.built = append(w.built, clock.Now())
	return func(ctx context.Context, rec *clients.Record) error {
		w.Lock()
		if w.idle--; w.idle < 0 {
			w.dry++
		}
		w.Unlock()
		return taking(s)(ctx, req, rec)
	}
}

func TestBodiesAndConnectionsAreReadyAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = maxPrepared + 100
		var w watchful
		l := play(t.Context(), &w, Plan{Requests: n, Arrivals: Poisson(n, 200, 1), Start: func() clients.Stamp { return clock.Now().Add(s) }})
		require.Len(t, l.records, n)
		for i, r := range l.records {
			require.Less(t, w.built[i], r.Ready)
			require.Equal(t, r.Ready, r.Sent)
		}
		assert.Greater(t, w.built[n-1], l.records[0].Ready, "not all are held at once")
		assert.Zero(t, w.dry, "requests that found no connection")
		assert.InDelta(t, n, w.opened, n/100)
	})
}
