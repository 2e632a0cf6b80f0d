package host

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/wire"
)

const (
	// headroom is how much garbage a run may make before a collection starts.
	// The chunk path makes none, so this lasts for thousands of requests.
	headroom = 48 << 20

	// streamBytes is about what a stream needs, with the garbage of its first requests.
	streamBytes = 96 << 10

	// sleepers counts the threads that live in a system call, and need a free processor slot the moment
	// they wake: the timer thread and the witness. So does each poll loop, of which a CPU may have one.
	sleepers = 2
)

// settled counts the measurements under way, since what they change is global.
var settled struct {
	sync.Mutex
	holders int
	undo    func() // nil while the runtime is as the user set it
}

// Settle readies the Go runtime for a measurement of so many streams, and keeps
// the process on cpus unless that is empty. The result undoes it.
//
// The servers are the URLs that are measured. If this process serves one of them, the
// runtime is left as the user set it, since it is then part of what is measured.
func Settle(cpus []int, streams int, servers ...string) (undo func()) {
	sharesProcess := slices.ContainsFunc(servers, ServedHere)
	settled.Lock()
	defer settled.Unlock()
	settled.holders++
	if sharesProcess {
		unsettle()
	} else if settled.holders == 1 {
		settled.undo = settle(cpus, streams)
	}
	return func() {
		settled.Lock()
		defer settled.Unlock()
		settled.holders--
		if settled.holders == 0 {
			unsettle()
		}
	}
}

func unsettle() {
	if settled.undo != nil {
		settled.undo()
		settled.undo = nil
	}
}

func settle(cpus []int, streams int) (undo func()) {
	procs := runtime.GOMAXPROCS(0)
	automatic := isDefaultProcs(procs)
	working, unpin := procs, func() {}
	if len(cpus) > 0 {
		working, unpin = min(procs, len(cpus)), pin(cpus)
	}
	slots := 2*working + sleepers
	runtime.GOMAXPROCS(slots)
	wire.MostLoops.Store(int64(working))
	clock.SpareSlots.Store(true)

	touch(min(streams*streamBytes, headroom))
	runtime.GC()
	release := keepHeadroom()
	return func() {
		release()
		clock.SpareSlots.Store(false)
		wire.MostLoops.Store(0)
		unpin() // first, since the default depends on the CPUs
		switch {
		case runtime.GOMAXPROCS(0) != slots: // the user has set it since
		case automatic:
			runtime.SetDefaultGOMAXPROCS() // a number would no longer follow a container's quota
		default:
			runtime.GOMAXPROCS(procs)
		}
	}
}

// isDefaultProcs reports whether procs is the runtime's own choice of GOMAXPROCS. The
// runtime does not tell, so this changes the setting to find out.
func isDefaultProcs(procs int) bool {
	if os.Getenv("GOMAXPROCS") != "" {
		return false
	}
	runtime.SetDefaultGOMAXPROCS()
	return runtime.GOMAXPROCS(0) == procs
}

// keepHeadroom makes each collection wait for headroom bytes of garbage, or a quarter
// of the live heap if that is more. The runtime takes that as a share of the live
// heap, which grows with the records, so the share is set anew after each collection.
func keepHeadroom() (release func()) {
	var mu sync.Mutex
	released := false
	var renew func(struct{})
	set := func() (before int) {
		const smallestHeap = 4 << 20 // the runtime scales its least goal, too
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		runtime.AddCleanup(new([64]byte), renew, struct{}{}) // garbage at once
		return debug.SetGCPercent(max(25, int(100*headroom/max(live[0].Value.Uint64(), smallestHeap))))
	}
	renew = func(struct{}) {
		mu.Lock()
		defer mu.Unlock()
		if !released {
			set()
		}
	}
	mu.Lock()
	defer mu.Unlock()
	before := set()
	return func() {
		mu.Lock()
		defer mu.Unlock()
		released = true
		debug.SetGCPercent(before)
	}
}

// touch makes the heap own so many bytes of real memory, so that a burst of
// requests does not wait for page faults.
func touch(size int) {
	memory := make([]byte, size)
	for i := 0; i < size; i += os.Getpagesize() {
		memory[i] = 1
	}
	runtime.KeepAlive(memory)
}
