package host

import (
	"math"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// FileLimit returns how many files this process may have open.
func FileLimit() (limit int, known bool) {
	var r unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_NOFILE, &r)
	return int(min(r.Cur, math.MaxInt32)), err == nil
}

func readCounter(name string) string {
	data, _ := os.ReadFile(name) // a missing counter reads as no evidence
	return string(data)
}

func counters() Evidence {
	return Evidence{Stolen: stolen(readCounter), Throttled: throttled(readCounter), CPU: processCPU()}
}

func readCPUTimes() cpuTimes { return cpuTimesOf(readCounter) }

// The columns of /proc/stat, and their unit.
const (
	userColumn, niceColumn, systemColumn, stealColumn = 1, 2, 3, 8

	tick = 10 * time.Millisecond
)

func cpuTimesOf(read func(string) string) cpuTimes {
	const totalColumn = 4
	pressure := strings.ReplaceAll(read("/proc/pressure/cpu"), "total=", "")
	t := cpuTimes{at: time.Now(), waited: column(pressure, "some", totalColumn) * time.Microsecond}
	stat := read("/proc/stat")
	t.stolen = column(stat, "cpu", stealColumn) * tick
	for _, i := range []int{userColumn, niceColumn, systemColumn, stealColumn} {
		t.wanted += column(stat, "cpu", i) * tick
	}
	return t
}

func processCPU() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &ts) // every kernel has this clock
	return time.Duration(ts.Nano())
}

func stolen(read func(string) string) time.Duration {
	return column(read("/proc/stat"), "cpu", stealColumn) * tick
}

// throttled returns the largest count among this process's control group and
// its parents, any of which may hold the quota. Both versions are read.
func throttled(read func(string) string) (most time.Duration) {
	for line := range strings.Lines(read("/proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) != 3 || !path.IsAbs(parts[2]) {
			continue
		}
		for group := path.Clean(parts[2]); ; group = path.Dir(group) {
			stat := read(path.Join("/sys/fs/cgroup", parts[1], group, "cpu.stat"))
			most = max(most, column(stat, "throttled_usec", 1)*time.Microsecond, column(stat, "throttled_time", 1))
			if group == "/" {
				break
			}
		}
	}
	return most
}

// column returns the number in column i of the line that starts with name, or 0.
func column(text, name string, i int) time.Duration {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > i && fields[0] == name {
			n, _ := strconv.ParseInt(fields[i], 10, 64)
			return time.Duration(n)
		}
	}
	return 0
}

// Stolen returns the CPU time that the hypervisor has given to others since boot.
func Stolen() time.Duration { return counters().Stolen }
