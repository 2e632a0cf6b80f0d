package load

import (
	"context"
	"sort"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/ground/machine/clock"
)

const (
	// Requests are built before the start, up to these bounds. Past them, one more
	// is built for each that leaves.
	mostPrepared      = 4096
	mostPreparedBytes = 64 << 20

	// connectLead is how long before a request is due its connection is opened.
	// It is short because an idle connection holds a thread of some servers.
	connectLead = 500 * time.Millisecond
)

// prepare returns the requests in order, with the first of them already built.
func (r *run) prepare(ctx context.Context) <-chan job {
	build := func(req clients.Request) job { return job{id: req.ID, call: r.client.Prepare(req)} }
	var first []job
	for size := 0; len(first) < r.Requests && ctx.Err() == nil; {
		req := r.Request(len(first))
		first = append(first, build(req))
		if size += len(req.Prompt); size > mostPreparedBytes || len(first) >= max(mostPrepared, r.Concurrency) {
			break
		}
	}
	prepared := make(chan job, len(first))
	for _, j := range first {
		prepared <- j
	}
	built := len(first)
	r.helpers.Go(func() {
		for i := built; i < r.Requests; i++ {
			select {
			case prepared <- build(r.Request(i)):
			case <-ctx.Done():
				return
			}
		}
	})
	return prepared
}

// opening returns how many requests can leave within connectLead of the start.
func (r *run) opening(timetable []time.Duration) int {
	return min(dueBy(timetable, connectLead), r.slots())
}

func dueBy(timetable []time.Duration, offset time.Duration) int {
	return sort.Search(len(timetable), func(i int) bool { return timetable[i] > offset })
}

func (r *run) connect(ctx context.Context, n int) {
	connector, ok := r.client.(clients.Connector)
	if !ok || n <= 0 {
		return
	}
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Timeout)
		defer cancel()
	}
	_ = connector.Connect(ctx, n) // a request that finds no connection dials, and records the failure
}

// connectAhead keeps a connection open for each request that is about to be due
// and will find a free slot.
func (r *run) connectAhead(ctx context.Context, start clock.Time, timetable []time.Duration) {
	tick := time.NewTicker(connectLead / 20)
	defer tick.Stop()
	for int(r.dispatched.Load()) < len(timetable) {
		if _, ok := receive(ctx, tick.C); !ok {
			return
		}
		coming := dueBy(timetable, clock.Now().Sub(start)+connectLead) - int(r.dispatched.Load())
		r.connect(ctx, min(coming, r.slots()-int(r.inFlight.Load())))
	}
}

// growStack gives a new worker the stack that a call needs, so that it is not
// copied twice while a request is due.
//
//go:noinline
func growStack(i int) byte {
	var room [5 << 10]byte
	room[i] = 1
	return room[len(room)-1-i]
}
