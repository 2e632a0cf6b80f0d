package load

import (
	"context"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/clock"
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
			if rest := max(j.rest, p.backoff(j.records.last())); !p.OpenLoop && rest > 0 {
				ended = ended.Add(rest)
				_ = p.think(p.opening, ended, rest) // the dispatcher has returned if that ends
			}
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
		think = max(think, p.backoff(rec))
		due := rec.Ended.Add(think)
		if limit := p.limitOf(j); limit > 0 && due.Sub(p.start) >= limit {
			if p.OpenLoop && p.slots == unbounded {
				break
			}
			// The session keeps its slot, or the load would rise towards the end.
			end := max(p.start.Add(limit), rec.Ended)
			if j.rising { // and the slots stay as far apart as they began
				end = due
			}
			if p.Duration > 0 {
				end = min(end, max(p.start.Add(p.Duration), rec.Ended))
			}
			_ = p.clock.SleepUntil(ctx, end) // the dispatcher finds an ended ctx
			return end
		}
		call := p.client.Prepare(req)
		if p.think(p.sending, due, think) != nil || p.hasEnough() {
			break
		}
		if p.Discard {
			j.records.later = nil
		}
		now := clock.Now()
		j.records.later = append(j.records.later, clients.Record{ID: req.ID, Label: req.Label, OpenLoop: p.OpenLoop, Ready: due, Noticed: now, Dispatched: now})
		rec = &j.records.later[len(j.records.later)-1]
		p.window.enter(rec)
		p.send(watch, call, rec)
	}
	return rec.Ended
}

// backoff returns how long the user of a closed loop waits after a request, at least. That is never past the schedule's end.
func (p *player) backoff(rec *clients.Record) time.Duration {
	if p.OpenLoop {
		return 0
	}
	wait := min(rec.RetryAfter, p.Patience)
	if p.Duration > 0 {
		wait = min(wait, max(p.start.Add(p.Duration).Sub(rec.Ended), 0))
	}
	return wait
}

// limitOf returns the time from the start after which no turn of j is due, or 0.
func (p *player) limitOf(j job) time.Duration {
	if j.rising && p.Window == nil {
		return p.Rampup
	}
	return p.Duration
}

// think waits until a turn is due, and opens its connection meanwhile.
func (p *player) think(ctx context.Context, due clock.Time, pause time.Duration) error {
	if pause > 0 {
		if err := p.clock.SleepUntil(ctx, due.Add(-connectLead)); err != nil {
			return err
		}
		defer p.waking.Add(-1)
		p.connect(ctx, int(p.waking.Add(1)))
	}
	return p.clock.SleepUntil(ctx, due)
}

func (p *player) send(watch *watchdog, call clients.Call, rec *clients.Record) {
	rec.PickedUp = clock.Now()
	rec.Finish(callWithin(watch, call, rec))
	if p.Finished != nil {
		p.Finished(rec)
	}
	p.window.leave(rec)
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
