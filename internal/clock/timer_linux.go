package clock

import (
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
		futex(futexWake, 1, 0)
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
			futex(futexWait, seen, 0)
		case next.at <= now:
			again = entry{next.task.Fire(), next.task}
		default:
			futex(futexWait, seen, max(next.at, woke.Add(batch)))
			if timers.poked.Load() == seen {
				woke = Now()
			}
		}
	}
}

const (
	futexPrivate = 128
	futexWake    = 1 | futexPrivate
	futexWait    = 9 | futexPrivate // FUTEX_WAIT_BITSET: its time limit is absolute and monotonic
	futexAnyone  = 0xffffffff
)

// futex has no result, because every caller looks at the queue again. A deadline
// of 0 is none.
func futex(op uintptr, value uint32, deadline Time) {
	var until *unix.Timespec
	if at := unix.NsecToTimespec(int64(deadline)); deadline != 0 {
		until = &at
	}
	word := unsafe.Pointer(&timers.poked)
	if op == futexWake || deadline != 0 && napsUntil(deadline) {
		_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(word), op, uintptr(value), uintptr(unsafe.Pointer(until)), 0, futexAnyone)
	} else {
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(word), op, uintptr(value), uintptr(unsafe.Pointer(until)), 0, futexAnyone)
	}
}
