package host

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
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

// pinThreads visits every thread, since affinity belongs to each. The second
// pass finds those that an unpinned one started during the first.
func pinThreads(set *unix.CPUSet) {
	for range 2 {
		threads, _ := os.ReadDir("/proc/self/task")
		for _, thread := range threads {
			if id, err := strconv.Atoi(thread.Name()); err == nil {
				_ = unix.SchedSetaffinity(id, set) // the thread may have ended
			}
		}
	}
}
