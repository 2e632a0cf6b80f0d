package host

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tarebench/tare/internal/clock"
)

// SplitCPUs shares out the CPUs that this process may use between the harness
// and the mock. With only one, it returns nothing.
func SplitCPUs() (harness, mock []int) {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil || set.Count() < 2 {
		return nil, nil
	}
	var cpus []int
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	split := len(cpus) - min(len(cpus)/2, 4)
	return cpus[:split], cpus[split:]
}

func pin(cpus []int) (undo func()) {
	var before, set unix.CPUSet
	if unix.SchedGetaffinity(0, &before) != nil {
		return func() {}
	}
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	pinThreads(&set)
	return func() { pinThreads(&before) }
}

func pinThreads(set *unix.CPUSet) {
	eachThread(func(id int) { _ = unix.SchedSetaffinity(id, set) }) // the thread may have ended
}

// FavourTimers moves the priority of the threads that keep deadlines, which must be
// running by now, above that of the others. It cannot be undone, so it is for the mock's own
// process: a burst of requests can wait, and a chunk that is due cannot.
func FavourTimers() {
	started := make(signal)
	clock.Schedule(clock.Now(), started)
	<-started
	own, err := unix.Getpriority(unix.PRIO_PROCESS, 0) // the system call gives 20 less the nice value
	eachThread(func(id int) {
		nice := 20 - own + 10
		if clock.IsTight(id) {
			nice -= 20
		}
		if err == nil {
			_ = unix.Setpriority(unix.PRIO_PROCESS, id, nice) // only root may raise one
		}
	})
}

type signal chan struct{}

func (s signal) Fire() clock.Time { close(s); return 0 }

// eachThread makes a second pass for the threads that were started during the first.
func eachThread(visit func(id int)) {
	for range 2 {
		threads, _ := os.ReadDir("/proc/self/task")
		for _, thread := range threads {
			if id, err := strconv.Atoi(thread.Name()); err == nil {
				visit(id)
			}
		}
	}
}
