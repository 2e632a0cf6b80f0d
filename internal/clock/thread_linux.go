package clock

import (
	"os"
	"runtime"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// tight holds the ids of the threads that TightenThread has taken.
var tight sync.Map

// TightenThread gives the calling goroutine a thread of its own, for good, that
// wakes on time and ahead of busy threads.
func TightenThread() {
	runtime.LockOSThread()
	tight.Store(unix.Gettid(), true)
	// Both are requests. A kernel that refuses gives later wake-ups, which the
	// preflight then measures.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
		attr.Runtime = uint64(100 * time.Microsecond) // since Linux 6.12, a short slice preempts long ones
		_ = unix.SchedSetAttr(0, attr, 0)
	}
}

// IsTight reports whether TightenThread has taken the thread with that id.
func IsTight(thread int) bool {
	_, ok := tight.Load(thread)
	return ok
}

// LongestNap bounds a sleep that the runtime is not told of. A collection ends one with a signal, or else must wait for it.
var LongestNap = func() time.Duration {
	if strings.Contains(os.Getenv("GODEBUG"), "asyncpreemptoff=1") {
		return 3 * time.Millisecond
	}
	return 100 * time.Millisecond
}()

// napsUntil reports whether to sleep until the deadline without telling the runtime.
// Each time that it takes a sleeper's processor slot back, its monitor thread polls some 60 times,
// which costs a tenth of a CPU at a hundred sleeps a second. So a tight thread
// keeps its slot through a short sleep, if there are slots to spare.
func napsUntil(deadline Time) bool { return SpareSlots.Load() && deadline.Sub(Now()) <= LongestNap }

// Nap sleeps until the deadline, on a tight thread.
func Nap(deadline Time) {
	until := unix.NsecToTimespec(int64(deadline))
	for Now() < deadline { // a signal ends the call early
		if napsUntil(deadline) {
			_, _, _ = unix.RawSyscall6(unix.SYS_CLOCK_NANOSLEEP, unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME, uintptr(unsafe.Pointer(&until)), 0, 0, 0)
		} else {
			_ = unix.ClockNanosleep(unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME, &until, nil)
		}
	}
}
