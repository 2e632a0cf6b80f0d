package clock

import "golang.org/x/sys/unix"

// The Go runtime reads mach_absolute_time, which is this clock.
const monotonicID = unix.CLOCK_UPTIME_RAW
