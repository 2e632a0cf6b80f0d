// Package clock gives every stamp one time base, and waits for deadlines on it.
//
// The base is the machine-wide monotonic clock, so stamps of two processes on
// one machine can be subtracted. A time.Time cannot do that: its monotonic
// reading counts from the start of its own process.
package clock

import (
	"context"
	"sync/atomic"
	"time"
)

// A Time is a reading of the machine-wide monotonic clock, in nanoseconds.
// Zero means that the stamp was never taken.
type Time int64

// Add returns t moved by d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns the time from u to t.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// A Clock is one of the two ways to keep time. The zero Clock is the tuned one
// where the system has it.
type Clock struct{ Portable bool }

// Named returns the Clock of the setting "clock".
func Named(name string) Clock { return Clock{Portable: name == "portable"} }

// NoStampsEnv names a variable for tests. A process that starts with it set finds that
// its kernel gives no stamps.
const NoStampsEnv = "_TARE_NO_KERNEL_STAMPS"

// Fallback returns a note for the report if the tuned clock was asked for by name, and
// the kernel turned out to give no stamps. Otherwise it returns "".
func Fallback(name string) string {
	if !canTune || Named(name).Portable || kernelStamps() {
		return ""
	}
	return "this kernel gives no receive stamps, as under gVisor, so the portable clock was used: " +
		"arrivals are stamped after the read, and timers may be about 1 ms late"
}

// Tuned reports whether c uses kernel stamps and the timer thread.
func (c Clock) Tuned() bool { return !c.Portable && kernelStamps() }

// String names the path that c really takes.
func (c Clock) String() string {
	if c.Tuned() {
		return "tuned"
	}
	return "portable"
}

// SleepUntil returns at the deadline, never before, or with the cause of ctx
// when that ends first.
func (c Clock) SleepUntil(ctx context.Context, deadline Time) error {
	for wait := deadline.Sub(Now()); wait > 0 && ctx.Err() == nil; wait = deadline.Sub(Now()) {
		due := make(alarm)
		if c.Tuned() {
			Schedule(deadline, due)
		} else {
			time.AfterFunc(wait, func() { due.Fire() })
		}
		select {
		case <-due:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// SpareSlots is set while GOMAXPROCS has room for the threads that sleep for deadlines.
var SpareSlots atomic.Bool

// A Task is work for the timer thread.
type Task interface {
	// Fire does the work, and returns the next deadline or 0. It must not block,
	// since every deadline of the process waits behind it.
	Fire() Time
}

type alarm chan struct{}

func (a alarm) Fire() Time { close(a); return 0 }
