package load

import (
	"context"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/ground/machine/clock"
)

func (p *player) maxWorkers() int {
	if p.Workers > 0 {
		return min(p.Workers, p.slots)
	}
	return p.slots
}

func (p *player) addWorker(ctx context.Context) {
	p.started++
	p.warm.Add(1)
	p.workers.Go(func() {
		growStack(0)
		watch := newWatchdog(ctx, p.Timeout)
		defer watch.close()
		p.warm.Done()
		for j := range p.jobs {
			ended := p.playSession(ctx, watch, j)
			p.inFlight.Add(-1)
			switch {
			case !p.OpenLoop && p.Between != nil:
				p.Between()
				p.makeReady(clock.Now())
			case !p.OpenLoop:
				p.makeReady(ended)
			case p.slots != unbounded:
				p.freed <- ended
			}
		}
	})
}

// playSession returns when the session gave up its slot.
func (p *player) playSession(ctx context.Context, watch *watchdog, j job) clock.Time {
	rec := &j.records.first
	p.send(watch, j.call, rec)
	for j.next != nil && ctx.Err() == nil {
		req, think, ok := j.next(rec)
		if !ok {
			break
		}
		due := rec.Ended.Add(think)
		if p.isOver(due) {
			// The session keeps its slot, or the load would rise towards the end.
			end := max(p.start.Add(p.Duration), rec.Ended)
			_ = p.clock.SleepUntil(ctx, end) // the dispatcher finds an ended ctx
			return end
		}
		call := p.client.Prepare(req)
		if p.clock.SleepUntil(ctx, due) != nil {
			break
		}
		now := clock.Now()
		j.records.later = append(j.records.later, clients.Record{ID: req.ID, OpenLoop: p.OpenLoop, Ready: due, Noticed: now, Dispatched: now})
		rec = &j.records.later[len(j.records.later)-1]
		p.send(watch, call, rec)
	}
	return rec.Ended
}

func (p *player) send(watch *watchdog, call clients.Call, rec *clients.Record) {
	rec.PickedUp = clock.Now()
	rec.Finish(callWithin(watch, call, rec))
	if p.Finished != nil {
		p.Finished(rec)
	}
}

func callWithin(watch *watchdog, call clients.Call, rec *clients.Record) error {
	ctx := watch.start()
	defer watch.stop(ctx)
	err := call(ctx, rec)
	if _, explained := err.(*clients.Error); err != nil && !explained && ctx.Err() != nil { //nolint:errorlint // only tare's own clients return one
		return clients.Stopped(ctx)
	}
	return err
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
