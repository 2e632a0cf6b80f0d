package gates

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/remark"
)

// A releaseTimer measures how soon a server frees the slot of a client that has left. It fills the slots with long requests,
// queues a short one behind them, and has their clients leave. A short one that did not wait shows a slot to spare.
type releaseTimer struct {
	lingers  time.Duration // how long the server may hold the slot of a client that has left, if that is long
	holders  int           // that fill the server; 0 until that is known
	unknown  string        // why it cannot be measured
	measured int
	toTheEnd int // of those, how often the slot was free only when the answers would have ended
}

// longestRelease is over what any server is known to take, if it stops at all.
const longestRelease = 6 * time.Second

// timeRelease takes one sample after a round, on a server that has no other load.
func (l *serverLoad) timeRelease(ctx context.Context) {
	r := &l.release
	if l.cfg.Serving.CancelFraction == 0 || l.watch != nil || r.unknown != "" {
		return
	}
	if isShard(l.cfg) {
		r.unknown = "the other shards keep the server busy"
		return
	}
	progress.Begin(ctx, "timing how soon a slot is freed", 0)
	trial, ok := l.planRelease(ctx)
	if !ok {
		return
	}
	pause := func(until clock.Time) { _ = clock.Clock{Portable: true}.SleepUntil(ctx, until) } // the loop finds an ended ctx
	pause(clock.Now().Add(r.lingers))
	most := max(l.pool.PeakOfRound(), 1)
	for holders := max(r.holders, 1); ctx.Err() == nil; holders = min(2*holders, most) {
		began := clock.Now()
		waited, full, ok := l.tryRelease(ctx, trial, holders)
		if full && waited > trial.hold && r.lingers == 0 { // the slot may have been that of a client that left in the round
			r.lingers = longestRelease
			pause(began.Add(trial.hold + r.lingers))
			began = clock.Now()
			waited, full, ok = l.tryRelease(ctx, trial, holders)
		}
		if !full { // a server that does not stop would else be at work on these in the next trial, or round
			pause(began.Add(max(trial.length, trial.hold+r.lingers)))
		}
		switch {
		case !ok:
			return
		case full:
			r.holders, r.lingers = holders, min(r.lingers, 2*max(waited, 0))
			r.measured++
			if waited > (trial.length-trial.hold)*3/4 {
				r.toTheEnd++
			}
			l.pool.Released(waited)
			return
		case holders >= most && r.holders == 0:
			r.unknown = fmt.Sprintf("the server had a slot to spare beside %d requests, the most of this run; it takes a load that fills it", most)
		}
		if holders >= most {
			return
		}
	}
}

// A releaseTrial says how long the requests of a trial take on an idle server.
type releaseTrial struct {
	idle         time.Duration // the short one, until its first output
	tokens       int           // of a long one
	length, hold time.Duration // of its answer, and until its client leaves
}

func (l *serverLoad) planRelease(ctx context.Context) (t releaseTrial, ok bool) {
	const repeats, pacingTokens, leastHold = 3, 32, 200 * time.Millisecond
	var idle []time.Duration
	for range repeats { // the first may wait for what the round has left
		if rec := l.sendOne(ctx, l.work.Shortest()); rec.OK() {
			idle = append(idle, rec.Outputs[0].Sub(rec.Sent))
		}
	}
	longest, paced := l.work.LongestAnswer(), l.work.Shortest()
	paced.MaxTokens = min(longest, pacingTokens)
	rec := l.sendOne(ctx, paced)
	if idle == nil || !rec.OK() {
		return t, false
	}
	t.idle = slices.Min(idle)
	perToken := max(rec.Ended.Sub(rec.Sent)/time.Duration(rec.OutputTokens()), time.Microsecond)
	if !rec.Whole && rec.OutputTokens() > 1 {
		perToken = max(rec.Ended.Sub(rec.Outputs[0])/time.Duration(rec.OutputTokens()-1), time.Microsecond)
	}
	t.hold = max(leastHold, 6*t.idle)
	t.tokens = min(longest, int((t.hold+longestRelease)/perToken)+1)
	t.length = time.Duration(t.tokens) * perToken
	if t.length < t.hold*3/2 && l.release.measured == 0 {
		l.release.unknown = fmt.Sprintf("the longest answer takes only %v, which is too short to queue a request behind", t.length.Round(time.Millisecond))
	}
	return t, t.length >= t.hold*3/2
}

// tryRelease reports whether the short request was still waiting when the first client left, and for how much longer.
func (l *serverLoad) tryRelease(ctx context.Context, t releaseTrial, holders int) (waited time.Duration, full, ok bool) {
	request := func(i int) clients.Request {
		req := l.work.Shortest()
		if i < holders {
			req.MaxTokens, req.LeaveAfter = t.tokens, t.hold
		}
		return req
	}
	records := load.Run(ctx, l.conn(), load.Plan{
		Requests: holders + 1, Request: request, Arrivals: append(make([]time.Duration, holders), t.hold/3),
		Timeout: l.cfg.RequestTimeout, PortableClock: !clock.Named(l.cfg.Clock).Tuned(),
	})
	if len(records) <= holders {
		return 0, false, false
	}
	short, left := records[holders], records[0].Ended
	served := short.Ended // or later, if it timed out
	if short.OK() {
		served = short.Outputs[0]
	} else if short.Cause != clients.CauseTimeout {
		return 0, false, false
	}
	for _, rec := range records[:holders] {
		if !rec.Cancelled() || rec.Sent > short.Sent {
			return 0, false, false
		}
		left = min(left, rec.Ended)
	}
	if left.Sub(short.Sent) < 2*t.idle { // tare was late with it
		return 0, false, false
	}
	return served.Sub(left) - t.idle, served > left, true
}

func (l *serverLoad) releaseRemarks() (remarks remark.List) {
	const unmeasured = "how soon the server frees the slot of a client that left was not measured: "
	switch r := l.release; {
	case l.cfg.Serving.CancelFraction == 0 || l.watch != nil:
	case r.measured == 0 && r.unknown != "":
		remarks.Notef(unmeasured+"%s", r.unknown)
	case r.measured == 0:
		remarks.Warnf(unmeasured + "the requests that were to fill it failed, or ended too soon; they time out if it never frees one")
	case 2*r.toTheEnd > r.measured:
		remarks.Warnf("the server seems to go on with a request whose client has left: its slot was free hardly sooner than its answer would have ended, or later, so with longer answers slot_release_ms may be more")
	}
	return remarks
}
