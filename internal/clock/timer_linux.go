package clock

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const canTune = true

// batch is the shortest time between two wake-ups of the timer thread. A wake-up
// costs several times as much as a write, so deadlines that lie closer than this
// share one. A lone deadline is not delayed.
const batch = 250 * time.Microsecond

// timers serves every deadline of the process from one thread that has no timer
// slack. time.Sleep rounds up to the poller's whole milliseconds.
var timers struct {
	start sync.Once
	poked atomic.Uint32 // the futex that the thread sleeps on

	mu    sync.Mutex
	queue deadlines
}

// Schedule fires task at the deadline, and again for as long as it asks.
func Schedule(deadline Time, task Task) {
	timers.start.Do(func() { go serveTimers() })
	timers.mu.Lock()
	soonest := len(timers.queue) == 0 || deadline < timers.queue[0].at
	timers.queue.push(entry{deadline, task})
	timers.mu.Unlock()
	if soonest {
		timers.poked.Add(1)
		futex(futexWake, 1, nil)
	}
}

func serveTimers() {
	TightenThread()
	var woke Time
	var again entry // the task that has just fired, if it asked for more
	for {
		seen := timers.poked.Load()
		timers.mu.Lock()
		if again.at != 0 {
			timers.queue.push(again)
		}
		next, now := entry{}, Now()
		if len(timers.queue) > 0 {
			if next = timers.queue[0]; next.at <= now {
				timers.queue.pop()
			}
		}
		timers.mu.Unlock()

		again = entry{}
		switch {
		case next.task == nil:
			futex(futexWait, seen, nil)
		case next.at <= now:
			again = entry{next.task.Fire(), next.task}
		default:
			until := unix.NsecToTimespec(int64(max(next.at, woke.Add(batch))))
			futex(futexWait, seen, &until)
			if timers.poked.Load() == seen {
				woke = Now()
			}
		}
	}
}

// TightenThread gives the calling goroutine a thread of its own, for good, that
// wakes on time and ahead of busy threads.
func TightenThread() {
	runtime.LockOSThread()
	// Both are requests. A kernel that refuses gives later wake-ups, which the
	// preflight then measures.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
		attr.Runtime = uint64(100 * time.Microsecond) // since Linux 6.12, a short slice preempts long ones
		_ = unix.SchedSetAttr(0, attr, 0)
	}
}

const (
	futexPrivate = 128
	futexWake    = 1 | futexPrivate
	futexWait    = 9 | futexPrivate // FUTEX_WAIT_BITSET: its time limit is absolute and monotonic
	futexAnyone  = 0xffffffff
)

// futex has no result, because every caller looks at the queue again.
func futex(op uintptr, value uint32, until *unix.Timespec) {
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&timers.poked)), op,
		uintptr(value), uintptr(unsafe.Pointer(until)), 0, futexAnyone)
}
