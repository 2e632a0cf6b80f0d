package workload

import (
	"cmp"
	"iter"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/config"
)

// hasWindow reports whether a round is a fill, a window and a drain. Outside a search, sessions that have
// times of their own or come from a user's program are played as they are given.
func (w *Serving) hasWindow() bool {
	s := w.cfg.Serving
	asGiven := w.source.timed || w.source.outlines == nil
	return !w.FromEmpty && (w.step > 0 || !asGiven && (s.Duration > 0 || s.Rampup > 0))
}

// IsSteady reports whether FromEmpty would change a round.
func (w *Serving) IsSteady() bool {
	usersPause := !w.isOpenLoop() && hasPauses(w.cfg.Serving) && w.source.outlines != nil
	return w.hasWindow() || usersPause && !w.FromEmpty
}

// NeedsPace reports whether Pace is yet to be measured. Shards go without, since their windows must coincide.
func (w *Serving) NeedsPace() bool { return w.hasWindow() && w.Share.Count == 1 && w.Pace == Pace{} }

func (w *Serving) timing() Timing {
	s := w.cfg.Serving
	return w.Traffic().At(cmp.Or(w.Pace, Pace{First: min(max(s.Duration, s.Rampup)/10, 10*time.Second)}))
}

func (w *Serving) window() *load.Window {
	s, timing := w.cfg.Serving, w.timing()
	window := &load.Window{Opens: s.Rampup, Length: cmp.Or(w.step, s.Duration)}
	if Bound(s) > 0 || window.Length == 0 {
		window.Requests = w.plan.requests
	}
	if !w.isOpenLoop() {
		window.Least = w.Share.Slots()
		window.Opens = max(s.Rampup, w.cycles(w.stagger())*w.stagger())
	}
	window.Opens += w.repeatable(timing.Fill(w.isOpenLoop(), window.Length))
	window.Drain = timing.Drain(max(window.Length, s.Rampup))
	return window
}

// stagger returns the time over which the users of a closed loop start, without a ramp.
func (w *Serving) stagger() time.Duration { return w.repeatable(w.timing().Stagger(w.Share.AllSlots)) }

// repeatable rounds a part of the fill up to a power of two seconds, where sessions outlast the window. It would else
// open on other requests whenever the warm-up found a slightly other pace.
func (w *Serving) repeatable(d time.Duration) time.Duration {
	if w.source.underWay == nil || w.step > 0 || w.isOpenLoop() {
		return d
	}
	return time.Duration(math.Exp2(math.Ceil(math.Log2(d.Seconds()))) * float64(time.Second))
}

// cycles returns over how many of a user's cycles the users start: one, or those of the ramp.
func (w *Serving) cycles(cycle time.Duration) time.Duration {
	return max((w.cfg.Serving.Rampup+cycle*9/10)/max(cycle, 1), 1)
}

// starts returns when each user of this shard begins. The users of all shards are then evenly
// out of step, if each comes round in a cycle.
func (w *Serving) starts(cycle time.Duration) (starts []time.Duration) {
	users, cycles := int64(w.Share.AllSlots), int64(w.cycles(cycle))
	inStep := new(big.Int).GCD(nil, nil, big.NewInt(users), big.NewInt(cycles)).Int64() // so many would share a phase
	for user := int64(w.Share.Index); user < users; user += int64(w.Share.Count) {
		place := float64(user)*float64(cycles) + float64(user*inStep/users)
		starts = append(starts, time.Duration(place/float64(users)*float64(cycle)))
	}
	return starts
}

// steadySchedule begins the same sessions in the window however long the fill is, so that runs compare.
func (w *Serving) steadySchedule(round int, tag uint64) load.Schedule {
	s, window := w.cfg.Serving, w.window()
	schedule := load.Schedule{OpenLoop: w.isOpenLoop(), Concurrency: w.Share.Slots(), Window: window, Rampup: s.Rampup}
	if !schedule.OpenLoop {
		schedule.Starts = w.starts(w.stagger())
	}
	switch {
	case w.source.schedule != nil:
		schedule.Sessions = ownSchedule(repeated(w.own, round), s, w.Share).Sessions
	case w.source.timed:
		schedule.Sessions = w.sessions(w.outlines(tag, math.MaxInt), false)
	case schedule.OpenLoop:
		early := w.sessions(w.beforeWindow(tag, window.Opens), true)
		schedule.Sessions = chain(early, delayed(w.sessions(w.fromWindow(tag), false), window.Opens))
	default:
		schedule.RampupSessions = w.sessions(w.filling(tag), true)
		schedule.Sessions = w.sessions(w.outlines(tag, math.MaxInt), false)
	}
	return schedule
}

// filling yields the sessions that the users of a closed loop begin before the window.
func (w *Serving) filling(tag uint64) iter.Seq[outline] {
	users := w.Share.AllSlots
	if w.source.underWay == nil {
		return midway(w.earlyOutlines(tag), users)
	}
	return func(yield func(outline) bool) {
		id, session := 0, 0
		number := func(o outline) outline {
			o.id, o.session = id, session
			id, session = id+o.turns, session+1
			return o
		}
		for o := range w.source.underWay(^tag/4, w.scale(), w.cfg.Serving.Seed) {
			if session == users {
				break
			} else if !yield(number(o)) {
				return
			}
		}
		for o := range w.earlyOutlines(tag) {
			if !yield(number(o)) {
				return
			}
		}
	}
}

// midway cuts the first session of each user short, so that users do not all reach their long prompts together.
func midway(outlines iter.Seq[outline], users int) iter.Seq[outline] {
	return func(yield func(outline) bool) {
		for o := range outlines {
			if o.session < users {
				_, share := math.Modf(float64(o.session) * math.Phi)
				o = o.upTo(o.turns - int(share*float64(o.turns)))
			}
			if !yield(o) {
				return
			}
		}
	}
}

// stretch returns how many arrivals outside the window are held to the exact rate together, as those in it are.
func (w *Serving) stretch() int { return min(max(len(w.plan.arrivals), 32), 1<<16) }

// beforeWindow yields the ramp and the fill under a rate. They are counted back from the window, whose
// later turns thus stay the same if the fill grows.
func (w *Serving) beforeWindow(tag uint64, opens time.Duration) iter.Seq[outline] {
	s := w.cfg.Serving
	var times []time.Duration
	gap := steadyGaps(s, w.stretch(), 1)
	for at := opens - gap(); at >= s.Rampup; at -= gap() {
		times = append(times, at)
	}
	rising := risingArrivals(s)
	slices.Reverse(rising)
	times = append(times, rising...)
	var outlines []outline
	if times != nil {
		outlines = slices.Collect(timed(w.earlyOutlines(tag), times))
	}
	slices.Reverse(outlines)
	return slices.Values(outlines)
}

// fromWindow yields the sessions of the window under a rate, and then those of an endless drain.
func (w *Serving) fromWindow(tag uint64) iter.Seq[outline] {
	s := w.cfg.Serving
	return func(yield func(outline) bool) {
		planned, gap, at := w.plan.arrivals, steadyGaps(s, w.stretch(), 2), time.Duration(0)
		for o := range w.outlines(tag, math.MaxInt) {
			if len(planned) > 0 {
				at, planned = planned[0], planned[1:]
			} else {
				at = max(at+gap(), w.plan.next)
			}
			o.at = at
			if !yield(o) {
				return
			}
		}
	}
}

// steadyGaps returns the gaps between arrivals whose number is not known. Each stretch of them has exactly the rate.
func steadyGaps(s config.Serving, stretch int, stream uint64) func() time.Duration {
	var times []time.Duration
	seed := uint64(s.Seed)<<32 + stream<<30
	return func() time.Duration {
		if len(times) < 2 {
			seed++
			times = arrivals(s, stretch+1, seed)
		}
		gap := times[1] - times[0]
		times = times[1:]
		return gap
	}
}
