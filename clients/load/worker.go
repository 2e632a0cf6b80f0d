package load

import (
	"context"
	"sync"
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
	p.send(watch, j.call, &j.records.first)
	return p.follow(ctx, watch, j, &j.records.first).released
}

// An ending says how the turns of a session came to an end.
type ending struct {
	last     *clients.Record
	released clock.Time // its slot
	cutShort bool       // by the end of the schedule
}

// follow plays the turns of a session that come after rec.
func (p *player) follow(ctx context.Context, watch *watchdog, j job, rec *clients.Record) ending {
	for ctx.Err() == nil {
		if j.fork != nil {
			joined := p.playForks(ctx, j, rec)
			if rec = joined.last; joined.cutShort {
				return joined
			}
		}
		if j.next == nil {
			break
		}
		req, think, ok := j.next(rec)
		if !ok {
			break
		}
		turn := p.playTurn(ctx, watch, j, rec, req, think)
		if rec = turn.last; turn.cutShort {
			return turn
		}
	}
	return ending{rec, rec.Ended, ctx.Err() != nil}
}

// playTurn sends a request so long after prev has ended, unless the schedule ends first.
func (p *player) playTurn(ctx context.Context, watch *watchdog, j job, prev *clients.Record, req clients.Request, think time.Duration) ending {
	think = max(think, p.backoff(prev))
	due := prev.Ended.Add(think)
	if limit := p.limitOf(j); limit > 0 && due.Sub(p.start) >= limit {
		if p.OpenLoop && p.slots == unbounded {
			return ending{prev, prev.Ended, true}
		}
		// The session keeps its slot, or the load would rise towards the end.
		end := max(p.start.Add(limit), prev.Ended)
		if j.rising { // and the slots stay as far apart as they began
			end = due
		}
		if p.Duration > 0 {
			end = min(end, max(p.start.Add(p.Duration), prev.Ended))
		}
		_ = p.clock.SleepUntil(ctx, end) // the dispatcher finds an ended ctx
		return ending{prev, end, true}
	}
	record := clients.Record{ID: req.ID, Label: req.Label, OpenLoop: p.OpenLoop, Ready: due}
	call := p.client.Prepare(req)
	if p.think(p.sending, due, think) != nil || p.hasEnough() {
		return ending{prev, prev.Ended, true}
	}
	if p.Discard {
		j.records.later = nil
	}
	record.Noticed = clock.Now()
	record.Dispatched = record.Noticed
	j.records.later = append(j.records.later, record)
	rec := j.records.last()
	p.window.enter(rec)
	p.send(watch, call, rec)
	return ending{rec, rec.Ended, false}
}

// playForks returns when the sessions that branch off after prev have all ended. Their records join those of j.
func (p *player) playForks(ctx context.Context, j job, prev *clients.Record) ending {
	forks, joined := j.fork(prev), ending{last: prev, released: prev.Ended}
	if len(forks) == 0 {
		return joined
	}
	endings, records := make([]ending, len(forks)), make([]sessionRecords, len(forks))
	var playing sync.WaitGroup
	for i, s := range forks {
		playing.Go(func() {
			watch := newWatchdog(ctx, p.Timeout)
			defer watch.close()
			own := job{next: s.Next, fork: s.Fork, rising: j.rising, records: &records[i]}
			if endings[i] = p.playTurn(ctx, watch, own, prev, s.First, s.At); !endings[i].cutShort {
				endings[i] = p.follow(ctx, watch, own, endings[i].last)
			}
		})
	}
	playing.Wait()
	for i, e := range endings {
		if e.last.Ended > joined.last.Ended {
			joined.last = e.last
		}
		joined.released, joined.cutShort = max(joined.released, e.released), joined.cutShort || e.cutShort
		j.records.later = append(j.records.later, records[i].later...)
	}
	return joined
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
