package load

import (
	"context"
	"sort"
	"sync"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/clock"
)

const (
	// Sessions are built before the start, up to these bounds. Past them, one more
	// is built for each that leaves.
	maxPrepared      = 4096
	maxPreparedBytes = 64 << 20

	// connectLead is how long before a request is due its connection is opened.
	// It is short because an idle connection holds a thread of some servers.
	connectLead = 500 * time.Millisecond
)

// prepare builds the first sessions, and makes the channels to suit their number. A
// helper builds the rest as the run goes.
func (p *player) prepare(ctx context.Context) {
	sessions := make(chan Session)
	p.helpers.Go(func() { p.readSessions(ctx, sessions) })
	first, more := p.buildFirst(ctx, sessions)

	p.slots = max(p.Concurrency, 1)
	if p.OpenLoop && p.Concurrency == 0 {
		p.slots = unbounded
	} else if !more {
		p.slots = min(p.slots, len(first))
	}
	// The dispatcher holds one job beside those in the channel.
	waiting := len(first) + 1
	if p.slots != unbounded {
		waiting = max(waiting, p.slots)
		p.freed = make(chan clock.Time, p.slots)
	}
	p.prepared = make(chan job, len(first))
	p.arrivals = make(chan time.Duration, waiting)
	p.due = make(chan notice, waiting)
	p.jobs = make(chan job, waiting)

	for i := 0; !p.OpenLoop && i < p.slots; i++ {
		if p.Starts != nil {
			p.addArrival(p.Starts[i])
		} else {
			p.addArrival(p.Rampup / time.Duration(p.slots) * time.Duration(i))
		}
	}
	if !p.OpenLoop && p.RampupSessions != nil {
		p.prepareRampup(ctx)
	}
	for _, j := range first {
		p.enqueue(ctx, j)
	}
	p.helpers.Go(func() {
		defer close(p.prepared)
		for session := range sessions {
			p.enqueue(ctx, p.build(session))
		}
	})
}

// prepareRampup returns when there is a session for each slot. A helper keeps it so.
func (p *player) prepareRampup(ctx context.Context) {
	p.rising = make(chan job, p.slots)
	full := make(chan struct{})
	markFull := sync.OnceFunc(func() { close(full) })
	p.helpers.Go(func() {
		defer markFull()
		defer close(p.rising)
		for session := range p.RampupSessions {
			j := p.build(session)
			j.rising = true
			if len(p.rising) == p.slots {
				markFull()
			}
			select {
			case p.rising <- j:
			case <-ctx.Done():
				return
			}
		}
	})
	<-full
}

// readSessions closes to when the sessions end, or ctx does.
func (p *player) readSessions(ctx context.Context, to chan<- Session) {
	defer close(to)
	for session := range p.Sessions {
		if ctx.Err() != nil || p.OpenLoop && p.Duration > 0 && session.At >= p.Duration {
			return
		}
		select {
		case to <- session:
		case <-ctx.Done():
		}
	}
}

// buildFirst also reports whether there may be more sessions.
func (p *player) buildFirst(ctx context.Context, sessions <-chan Session) (first []job, more bool) {
	size := 0
	for size <= maxPreparedBytes && len(first) < max(maxPrepared, p.Concurrency) {
		session, ok := receive(ctx, sessions)
		if !ok {
			return first, false
		}
		first = append(first, p.build(session))
		size += session.First.Size()
	}
	return first, true
}

func (p *player) build(s Session) job {
	records := &sessionRecords{first: clients.Record{ID: s.First.ID, Label: s.First.Label, OpenLoop: p.OpenLoop}}
	return job{at: s.At, call: p.client.Prepare(s.First), next: s.Next, fork: s.Fork, rest: s.Rest, records: records}
}

func (p *player) enqueue(ctx context.Context, j job) {
	select {
	case p.prepared <- j:
		if p.OpenLoop {
			p.addArrival(j.at)
		}
	case <-ctx.Done():
	}
}

func (p *player) addArrival(offset time.Duration) {
	p.timetable.add(offset)
	p.arrivals <- offset
}

// A timetable holds the rising offsets of the sessions that are due at times of their
// own, as far as they have been built.
type timetable struct {
	mu      sync.Mutex
	offsets []time.Duration
}

func (t *timetable) add(offset time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.offsets = append(t.offsets, offset)
}

// dueBy returns how many are due at offset or before.
func (t *timetable) dueBy(offset time.Duration) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return sort.Search(len(t.offsets), func(i int) bool { return t.offsets[i] > offset })
}

func (p *player) connect(ctx context.Context, n int) {
	connector, ok := p.client.(clients.Connector)
	if !ok || n <= 0 {
		return
	}
	if p.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.Timeout)
		defer cancel()
	}
	_ = connector.Connect(ctx, n) // a request that finds no connection dials, and records the failure
}

// connectAhead keeps a connection open for each session that is about to be due
// and will find a free slot.
func (p *player) connectAhead(ctx context.Context) {
	tick := time.NewTicker(connectLead / 20)
	defer tick.Stop()
	for p.OpenLoop || int(p.dispatched.Load()) < p.slots {
		if _, ok := receive(p.opening, tick.C); !ok {
			return
		}
		coming := p.timetable.dueBy(clock.Now().Sub(p.start)+connectLead) - int(p.dispatched.Load())
		p.connect(ctx, min(coming, p.slots-int(p.inFlight.Load()))+int(p.waking.Load()))
	}
}
