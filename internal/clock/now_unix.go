//go:build unix

package clock

import (
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// Go reads the same clock without a system call, but hides its origin. The
// origin is found once, from the tightest of several bracketed readings.
var (
	base   = time.Now()
	origin = findOrigin()
)

func findOrigin() (found Time) {
	tightest := time.Duration(math.MaxInt64)
	for range 64 {
		var ts unix.Timespec
		before := time.Since(base)
		if err := unix.ClockGettime(monotonicID, &ts); err != nil {
			panic("tare: no monotonic clock: " + err.Error())
		}
		if width := time.Since(base) - before; width < tightest {
			tightest, found = width, Time(ts.Nano()).Add(-before-width/2)
		}
	}
	return found
}

// Now returns the present Time.
func Now() Time { return origin.Add(time.Since(base)) }
