package workload

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/config"
)

// A plan is what all rounds have in common.
type plan struct {
	made     bool
	requests int             // of this shard, at most; 0 if only time bounds them
	arrivals []time.Duration // of all sessions, under a rate
	sessions int             // of all shards; 0 if only time bounds them
	runsOut  bool            // they are all due before a timed round ends
	span     time.Duration   // until the last session is due
	next     time.Duration   // under a rate, when one more would be
}

// makePlan counts the sessions of a round.
func (w *Serving) makePlan() error {
	s := w.cfg.Serving
	if w.plan.made || w.source.outlines == nil {
		return nil
	}
	w.plan = plan{made: true, span: s.Duration}
	onlyTimeBounds := Bound(s) == 0 && s.Duration > 0 && s.Rate == 0 && !w.source.timed
	sessions, requests, span := 0, 0, time.Duration(0)
	for o := range w.outlines(0, Bound(s)) {
		if onlyTimeBounds {
			return nil
		}
		if s.Rate > 0 && s.Duration > 0 && float64(sessions) >= s.Rate*s.Duration.Seconds() {
			break
		}
		sessions++
		requests += o.turns
		span = o.at
		if w.Share.Has(o.session) {
			w.plan.requests += o.turns
		}
	}
	switch {
	case sessions == 0:
		return errors.New("every entry of serving.requests_file is over serving.max_input_tokens")
	case w.plan.requests == 0:
		return fmt.Errorf("a round has too few sessions for %d shards: shard %d has none", w.Share.Count, w.Share.Index)
	case s.Rate > 0:
		w.plan.arrivals = arrivals(s, sessions, uint64(s.Seed))
		span = w.plan.arrivals[sessions-1]
		w.plan.next = max(time.Duration(min(float64(sessions)/s.Rate*float64(time.Second), math.MaxInt64/4)), span)
	}
	w.plan.span, w.plan.sessions = span, sessions
	w.plan.runsOut = requests == Bound(s) || w.source.endsEarly && w.step == 0
	if w.step > 0 {
		return nil
	}
	return w.extras.checkMix(sessions)
}

func arrivals(s config.Serving, n int, seed uint64) []time.Duration {
	if s.Arrival == "constant" {
		return load.Constant(n, s.Rate)
	}
	return load.Gamma(n, s.Rate, s.Burstiness, seed)
}

// Requests implements Workload. In a timed run it is about so many, an upper bound, or 0 if there is none.
func (w *Serving) Requests() int { return w.plan.requests }

// OutlastsDuration reports whether a timed round of which so many requests were sent was ended by its
// time, and not by the bound on requests or the end of a file.
func (w *Serving) OutlastsDuration(sent int) bool {
	switch {
	case w.source.outlines == nil:
		return false // its end is not known
	case sent < w.plan.requests:
		return true
	}
	return !w.plan.runsOut
}

// Streams returns about the most requests that may be in flight, before there is a plan.
func (w *Serving) Streams() int {
	const unknown = 512
	return cmp.Or(w.Share.Slots(), knownRequests(w.cfg.Serving), unknown)
}

// Span returns the least time that a round takes.
func (w *Serving) Span() time.Duration {
	if w.hasWindow() {
		return w.window().Opens + w.plan.span
	}
	return w.cfg.Serving.Rampup + w.plan.span
}

func (w *Serving) sessionOf(o outline, early bool) load.Session {
	s := o.toSession(early)
	if cfg := w.cfg.Serving; hasPauses(cfg) && !w.FromEmpty {
		s.Rest = w.pauses.DrawTime(drawsOf(cfg, s.First.Session, drawsRest))
	}
	if w.source.plain {
		s.First.Label = clients.Label{}
	}
	s.First = w.batched(s.First)
	return s
}

// outlines yields the sessions of all shards, up to so many requests unless that is 0. A file without
// times begins again, with another tag, if the bound or the time asks for more than it has.
func (w *Serving) outlines(tag uint64, bound int) iter.Seq[outline] {
	again := (!w.source.timed || w.step > 0) && (bound > 0 || w.cfg.Serving.Duration > 0)
	return func(yield func(outline) bool) {
		begins := -w.peak.skip // the pass
		for id, sessions := 0, 0; ; tag++ {
			before := sessions
			n, span := 0, time.Duration(0)
			for o := range w.source.outlines(tag, w.scale()) {
				n++
				span = o.at
				if o.at += begins; o.at < 0 {
					continue
				}
				if d := w.cfg.Serving.Duration; d > 0 && o.at >= d {
					return
				}
				o.id = id
				o.session += before
				if bound > 0 {
					o = o.upTo(bound - id)
				}
				id += o.turns
				sessions = max(sessions, o.session+1)
				if !yield(o) || id == bound {
					return
				}
			}
			if !again || n == 0 || w.source.timed && span == 0 {
				return
			}
			begins += period(span, n)
		}
	}
}

// newTag returns the tag of a round. Shards take it from their common start, so that they share prefixes.
func (w *Serving) newTag() uint64 {
	if start := w.cfg.Shard.StartAt; w.Share.Count > 1 && !start.IsZero() {
		return seeded(uint64(start.UnixNano()), 0).Uint64()
	}
	return rand.Uint64()
}

// Schedule implements Workload.
func (w *Serving) Schedule(round int) (schedule load.Schedule) {
	tag := w.newTag()
	if w.source.newRound != nil {
		w.source.newRound(tag)
	}
	switch {
	case w.hasWindow():
		schedule = w.steadySchedule(round, tag)
	case w.source.schedule != nil:
		schedule = w.source.schedule(round, w.Share)
	default:
		schedule = w.scheduleFromEmpty(tag)
	}
	schedule.Sessions, schedule.RampupSessions = w.extras.addTo(schedule.Sessions, tag), w.extras.addTo(schedule.RampupSessions, tag)
	return schedule
}

// scheduleFromEmpty measures from the first request after any ramp.
func (w *Serving) scheduleFromEmpty(tag uint64) load.Schedule {
	s := w.cfg.Serving
	schedule := load.Schedule{OpenLoop: w.isOpenLoop(), Concurrency: w.Share.Slots()}
	if s.Duration > 0 {
		schedule.Duration = s.Rampup + s.Duration
	}
	if w.IsSteady() { // its users pause
		schedule.Starts = w.starts(UsersPause(s))
	}
	schedule.Sessions = w.sessions(timed(w.outlines(tag, Bound(s)), w.plan.arrivals), false)
	switch rising := w.earlyOutlines(tag); {
	case s.Rampup == 0:
	case schedule.OpenLoop:
		schedule.Sessions = chain(w.sessions(timed(rising, risingArrivals(s)), true), delayed(schedule.Sessions, s.Rampup))
	default:
		schedule.Rampup = s.Rampup
		schedule.RampupSessions = w.sessions(rising, true)
	}
	return schedule
}

func (w *Serving) isOpenLoop() bool { return w.cfg.Serving.Rate > 0 || w.source.timed }

// earlyOutlines yields the endless sessions of a ramp or a fill, whose tags are far from those of any later pass.
func (w *Serving) earlyOutlines(tag uint64) iter.Seq[outline] { return w.outlines(^tag/2, math.MaxInt) }

// risingArrivals returns those of a rate that rises evenly from 0.
func risingArrivals(s config.Serving) []time.Duration {
	times := arrivals(s, int(math.Ceil(s.Rate*s.Rampup.Seconds()/2)), ^uint64(s.Seed))
	for i, atFullRate := range times {
		times[i] = time.Duration(math.Sqrt(2 * float64(s.Rampup) * float64(atFullRate)))
	}
	return times
}

// timed gives outlines their times, and ends with those. With none it leaves the outlines as they are.
func timed(outlines iter.Seq[outline], times []time.Duration) iter.Seq[outline] {
	return func(yield func(outline) bool) {
		i := 0
		for o := range outlines {
			if times != nil {
				o.at = times[i]
			}
			if i++; !yield(o) || i == len(times) {
				return
			}
		}
	}
}

// sessions yields this shard's part of some outlines.
func (w *Serving) sessions(outlines iter.Seq[outline], early bool) iter.Seq[load.Session] {
	return func(yield func(load.Session) bool) {
		for o := range outlines {
			if w.Share.Has(o.session) && !yield(w.sessionOf(o, early)) {
				return
			}
		}
	}
}

func delayed(sessions iter.Seq[load.Session], by time.Duration) iter.Seq[load.Session] {
	return func(yield func(load.Session) bool) {
		for s := range sessions {
			s.At += by
			if !yield(s) {
				return
			}
		}
	}
}

func chain(first, then iter.Seq[load.Session]) iter.Seq[load.Session] {
	return func(yield func(load.Session) bool) {
		for s := range first {
			if !yield(s) {
				return
			}
		}
		then(yield)
	}
}
