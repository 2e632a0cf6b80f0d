package load

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/fault"
)

// Play sends the sessions of s through client. It returns their records in the order
// of the sessions, and of the turns within each. When ctx ends, requests under way
// fail, and those that were never dispatched have no record.
func Play(ctx context.Context, client clients.Client, s Schedule) []clients.Record {
	p := &player{Schedule: s, client: client, clock: clock.Clock{Portable: s.PortableClock}, faults: fault.From(ctx)}
	helpers, stopHelpers := context.WithCancel(ctx)
	defer p.helpers.Wait()
	defer stopHelpers()
	p.sending, p.stop = context.WithCancel(ctx)
	defer p.stop()
	var stopOpening context.CancelFunc
	p.opening, stopOpening = context.WithCancel(p.sending)
	defer stopOpening()

	p.prepare(helpers)
	first := min(p.timetable.dueBy(connectLead), p.slots)
	p.connect(ctx, first)
	for range min(first, p.maxWorkers()) {
		p.addWorker(ctx)
	}
	p.warm.Wait()

	p.start = clock.Now()
	if s.Start != nil {
		p.start = s.Start()
	}
	p.window = p.keepWindow()
	p.helpers.Go(func() { p.schedule(p.opening) })
	p.helpers.Go(func() { p.connectAhead(helpers) })
	played := p.dispatch(ctx)
	stopOpening()
	if p.sending.Err() != nil {
		p.window.cut()
	}
	close(p.jobs)
	p.workers.Wait()
	p.window.cut()

	records := make([]clients.Record, 0, len(played))
	for _, turns := range played {
		records = append(records, turns.first)
		records = append(records, turns.later...)
	}
	return records
}

// unbounded stands for the slots of an open loop with no Concurrency.
const unbounded = math.MaxInt32

// A player is a Schedule under way.
type player struct {
	Schedule
	client clients.Client
	clock  clock.Clock
	faults fault.Set

	slots     int
	timetable timetable
	start     clock.Time
	window    *windowKeeper // nil if the schedule has none

	sending context.Context // ends when no more requests may leave
	opening context.Context // ends when no more sessions may begin
	stop    context.CancelFunc

	prepared chan job           // builder to dispatcher
	rising   chan job           // the same for RampupSessions; nil if there are none
	arrivals chan time.Duration // builder to scheduler: the offsets of the timetable
	due      chan notice        // scheduler to dispatcher
	freed    chan clock.Time    // worker to dispatcher, in a bounded open loop: when a slot became free
	jobs     chan job           // dispatcher to worker

	inFlight   atomic.Int64
	dispatched atomic.Int64
	waking     atomic.Int64 // sessions whose next turn is about to be due
	started    int          // workers; only the dispatcher changes it once the run is on

	workers, warm, helpers sync.WaitGroup
}

// A notice says that the next session is ready.
type notice struct{ due, noticed clock.Time }

// A job is a session whose first request has been built.
type job struct {
	at      time.Duration
	call    clients.Call
	next    func(*clients.Record) (clients.Request, time.Duration, bool)
	fork    func(*clients.Record) []Session
	rest    time.Duration
	records *sessionRecords
	rising  bool // it is one of RampupSessions
}

type sessionRecords struct {
	first clients.Record
	later []clients.Record
}

func (s *sessionRecords) last() *clients.Record {
	if n := len(s.later); n > 0 {
		return &s.later[n-1]
	}
	return &s.first
}

// schedule makes sessions ready by the timetable. In a closed loop that is only
// the first of each slot, and the end of a session makes the next one ready.
func (p *player) schedule(ctx context.Context) {
	for {
		offset, ok := receive(ctx, p.arrivals)
		if !ok {
			return
		}
		due := p.start.Add(offset)
		if p.clock.SleepUntil(ctx, due) != nil {
			return
		}
		p.makeReady(due)
	}
}

// makeReady never waits: p.due has room for all that can be ready.
func (p *player) makeReady(due clock.Time) {
	if late := p.faults.LateScheduler; late > 0 {
		time.AfterFunc(due.Add(late).Sub(clock.Now()), func() { p.due <- notice{due, clock.Now()} })
		return
	}
	p.due <- notice{due, clock.Now()}
}

// isOver reports whether a request that is due at that time comes after the schedule's end.
func (p *player) isOver(due clock.Time) bool {
	return p.Duration > 0 && due.Sub(p.start) >= p.Duration || p.hasEnough()
}

// hasEnough reports whether no more requests may leave. Sessions that pause are then woken.
func (p *player) hasEnough() bool {
	if p.Enough != nil && p.Enough() {
		p.stop()
	}
	return p.sending.Err() != nil
}

// risesUntil returns the time from the start until which RampupSessions are taken.
func (p *player) risesUntil() time.Duration {
	if p.Window != nil {
		return p.Window.Opens
	}
	return p.Rampup
}

// dispatch returns the records of the sessions that it handed to workers.
func (p *player) dispatch(ctx context.Context) []*sessionRecords {
	played := make([]*sessionRecords, 0, cap(p.prepared))
	for next, more := receive(ctx, p.prepared); more; {
		n, ok := receive(p.sending, p.due)
		if !ok || p.isOver(n.due) {
			return played
		}
		j := next
		if p.rising != nil && n.due.Sub(p.start) < p.risesUntil() {
			if j, ok = receive(ctx, p.rising); !ok {
				return played
			}
		}
		rec := &j.records.first
		rec.Ready, rec.Noticed = n.due, n.noticed
		if p.OpenLoop && int(p.dispatched.Load()) >= p.slots {
			free, ok := receive(p.sending, p.freed)
			if !ok || p.hasEnough() {
				return played
			}
			rec.SlotWait = max(free.Sub(rec.Ready), 0)
		}
		time.Sleep(p.faults.SlowDispatcher)
		p.window.enter(rec)
		rec.Dispatched = clock.Now()
		p.dispatched.Add(1)
		inFlight := int(p.inFlight.Add(1))
		if inFlight > p.started && p.started < p.maxWorkers() {
			p.addWorker(ctx)
		}
		p.jobs <- j
		if !p.Discard {
			played = append(played, j.records)
		}
		if !j.rising {
			next, more = receive(ctx, p.prepared)
		}
	}
	return played
}

// receive returns false once from is closed or ctx has ended.
func receive[T any](ctx context.Context, from <-chan T) (v T, ok bool) {
	select {
	case v, ok = <-from:
	case <-ctx.Done():
	}
	return v, ok && ctx.Err() == nil
}
