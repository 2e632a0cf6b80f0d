package clock

import (
	"math"
	"sync/atomic"
	"time"
)

// smallestStep is the least change of the wall clock that counts as a step.
const smallestStep = 20 * time.Microsecond

// A Wall turns wall-clock stamps, which are what the kernel gives, into Times.
//
// The two clocks are slewed together, so their offset changes only when the wall
// clock is stepped. A Wall keeps the offset instead of taking it at each use,
// where being descheduled between the two readings would look like a step.
type Wall struct {
	read  func() int64 // the wall clock, in nanoseconds since 1970
	epoch atomic.Pointer[epoch]
}

// An epoch is a stretch of time without a step.
type epoch struct {
	offset int64 // wall minus monotonic
	since  Time  // when its step was noticed
}

// SystemWall follows the system's wall clock.
var SystemWall = NewWall(func() int64 { return time.Now().UnixNano() })

// NewWall returns a Wall that follows the given wall clock.
func NewWall(read func() int64) *Wall {
	w := &Wall{read: read}
	w.epoch.Store(&epoch{offset: w.measure()})
	return w
}

// measure returns the offset by the tightest of several bracketed readings.
func (w *Wall) measure() (offset int64) {
	tightest := time.Duration(math.MaxInt64)
	for range 8 {
		before, wall, after := Now(), w.read(), Now()
		if width := after.Sub(before); width < tightest {
			tightest, offset = width, wall-int64(before.Add(width/2))
		}
	}
	return offset
}

// Convert returns the Time of a wall-clock stamp that is known to lie between
// earliest and now. If the clock may have been stepped within that span, the stamp
// could belong to either side, and Convert returns now.
func (w *Wall) Convert(stamp int64, earliest, now Time) Time {
	e := w.epoch.Load()
	differs := func(offset int64) bool { return time.Duration(offset-e.offset).Abs() > smallestStep }
	if differs(w.read() - int64(now)) {
		if offset := w.measure(); differs(offset) {
			w.epoch.Store(&epoch{offset, now})
			return now
		}
	}
	if e.since != 0 && earliest < e.since {
		return now
	}
	return min(max(Time(stamp-e.offset), earliest), now)
}
