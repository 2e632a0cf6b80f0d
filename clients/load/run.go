package load

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/ground/fault"
	"github.com/tarebench/tare/internal/ground/machine/clock"
)

// Run sends the requests of plan through client, and returns their records in
// order. When ctx ends, requests under way fail, and those that were never
// dispatched have no record.
func Run(ctx context.Context, client clients.Client, plan Plan) []clients.Record {
	if plan.Requests <= 0 {
		return nil
	}
	if plan.Arrivals != nil && len(plan.Arrivals) < plan.Requests {
		panic(fmt.Sprintf("load: the plan has %d requests, but only %d arrivals", plan.Requests, len(plan.Arrivals)))
	}
	r := &run{
		Plan: plan, client: client, clock: clock.Clock{Portable: plan.PortableClock}, faults: fault.From(ctx),
		records: make([]clients.Record, plan.Requests),
		due:     make(chan notice, plan.Requests),
		freed:   make(chan clock.Time, plan.slots()),
		jobs:    make(chan job, plan.slots()),
	}
	helpers, stopHelpers := context.WithCancel(ctx)
	prepared := r.prepare(helpers)
	timetable := plan.timetable()
	r.connect(ctx, r.opening(timetable))
	for range min(r.opening(timetable), r.mostWorkers()) {
		r.addWorker(ctx)
	}
	r.warm.Wait()

	start := clock.Now()
	if plan.Start != nil {
		start = plan.Start()
	}
	r.helpers.Go(func() { r.schedule(helpers, start, timetable) })
	r.helpers.Go(func() { r.connectAhead(helpers, start, timetable) })
	dispatched := r.dispatch(ctx, prepared)

	close(r.jobs)
	r.workers.Wait()
	stopHelpers()
	r.helpers.Wait()
	return r.records[:dispatched]
}

type run struct {
	Plan
	client  clients.Client
	clock   clock.Clock
	faults  fault.Set
	records []clients.Record

	due   chan notice     // scheduler to dispatcher
	freed chan clock.Time // worker to dispatcher, in an open loop: when a slot became free
	jobs  chan job        // dispatcher to worker

	inFlight   atomic.Int64
	dispatched atomic.Int64
	hired      int // workers started; only the dispatcher changes it once the run is on

	workers, warm, helpers sync.WaitGroup
}

// A notice says that the next request is ready.
type notice struct{ due, noticed clock.Time }

type job struct {
	id   int
	call clients.Call
	rec  *clients.Record
}

// schedule makes requests ready by the timetable. In a closed loop that is only
// the first of each slot, and the end of a request makes the next one ready.
func (r *run) schedule(ctx context.Context, start clock.Time, timetable []time.Duration) {
	for _, offset := range timetable {
		if r.clock.SleepUntil(ctx, start.Add(offset)) != nil {
			return
		}
		r.makeReady(start.Add(offset))
	}
}

func (r *run) makeReady(due clock.Time) {
	if late := r.faults.LateScheduler; late > 0 {
		time.AfterFunc(due.Add(late).Sub(clock.Now()), func() { r.offer(due) })
		return
	}
	r.offer(due)
}

func (r *run) offer(due clock.Time) {
	select {
	case r.due <- notice{due, clock.Now()}:
	default: // more are ready than remain to be sent
	}
}

// dispatch returns how many requests it handed to workers.
func (r *run) dispatch(ctx context.Context, prepared <-chan job) int {
	for i := range r.records {
		j, ok := receive(ctx, prepared)
		if !ok {
			return i
		}
		j.rec = &r.records[i]
		j.rec.ID, j.rec.OpenLoop = j.id, r.Arrivals != nil
		n, ok := receive(ctx, r.due)
		if !ok {
			return i
		}
		j.rec.Ready, j.rec.Noticed = n.due, n.noticed
		if j.rec.OpenLoop && i >= r.slots() {
			free, ok := receive(ctx, r.freed)
			if !ok {
				return i
			}
			j.rec.SlotWait = max(free.Sub(j.rec.Ready), 0)
		}
		time.Sleep(r.faults.SlowDispatcher)
		j.rec.Dispatched = clock.Now()
		r.dispatched.Add(1)
		if int(r.inFlight.Add(1)) > r.hired && r.hired < r.mostWorkers() {
			r.addWorker(ctx)
		}
		r.jobs <- j
	}
	return len(r.records)
}

func receive[T any](ctx context.Context, from <-chan T) (v T, ok bool) {
	select {
	case v = <-from:
	case <-ctx.Done():
	}
	return v, ctx.Err() == nil
}

func (r *run) mostWorkers() int {
	if r.Workers > 0 {
		return min(r.Workers, r.slots())
	}
	return r.slots()
}

func (r *run) addWorker(ctx context.Context) {
	r.hired++
	r.warm.Add(1)
	r.workers.Go(func() {
		growStack(0)
		watch := newWatchdog(ctx, r.Timeout)
		defer watch.close()
		r.warm.Done()
		for j := range r.jobs {
			j.rec.PickedUp = clock.Now()
			j.rec.Finish(call(watch, j))
			r.inFlight.Add(-1)
			if r.Finished != nil {
				r.Finished(j.rec)
			}
			if j.rec.OpenLoop {
				r.freed <- j.rec.Ended
			} else {
				r.makeReady(j.rec.Ended)
			}
		}
	})
}

func call(w *watchdog, j job) error {
	ctx := w.start()
	defer w.stop()
	err := j.call(ctx, j.rec)
	if _, explained := err.(*clients.Error); err != nil && !explained && ctx.Err() != nil { //nolint:errorlint // only tare's own clients return one
		return clients.Stopped(ctx)
	}
	return err
}
