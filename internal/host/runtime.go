package host

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// headroom is how much garbage a run may make before a collection starts.
	// The chunk path makes none, so this lasts for thousands of requests.
	headroom = 48 << 20

	// sleepers counts the threads that live in a system call, and need a free
	// processor slot the moment they wake: the timer thread and the witness.
	sleepers = 2
)

// settled counts the measurements under way, since what they change is global.
var settled struct {
	sync.Mutex
	holders int
	undo    func()
}

// Settle readies the Go runtime for a measurement, and keeps the process on
// cpus unless that is empty. The result undoes it.
func Settle(cpus []int) (undo func()) {
	settled.Lock()
	defer settled.Unlock()
	if settled.holders++; settled.holders == 1 {
		settled.undo = settle(cpus)
	}
	return func() {
		settled.Lock()
		defer settled.Unlock()
		if settled.holders--; settled.holders == 0 {
			settled.undo()
		}
	}
}

func settle(cpus []int) (undo func()) {
	procs := runtime.GOMAXPROCS(0)
	working, unpin := procs, func() {}
	if len(cpus) > 0 {
		working, unpin = min(procs, len(cpus)), pin(cpus)
	}
	runtime.GOMAXPROCS(working + sleepers)

	runtime.GC()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	const smallestHeap = 4 << 20 // the runtime scales its least goal, too
	percent := debug.SetGCPercent(max(100, int(100*headroom/max(live[0].Value.Uint64(), smallestHeap))))
	return func() {
		debug.SetGCPercent(percent)
		runtime.GOMAXPROCS(procs)
		unpin()
	}
}
