package host

import (
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sys/unix"
)

// memoryLimit returns the least of the machine's memory, its container's and this process's limits.
func memoryLimit() float64 {
	limit := math.Inf(1)
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
		limit = float64(info.Totalram) * float64(info.Unit)
	}
	if ofGroup, err := memlimit.FromCgroup(); err == nil {
		limit = min(limit, float64(ofGroup))
	}
	var r unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_DATA, &r) == nil {
		limit = min(limit, float64(r.Cur))
	}
	if unix.Getrlimit(unix.RLIMIT_AS, &r) == nil {
		limit = min(limit, float64(r.Cur)-reservedBytes())
	}
	return limit
}

// reservedBytes returns the address space that this process has and does not use, of
// which the Go runtime reserves much.
func reservedBytes() float64 {
	data, _ := os.ReadFile("/proc/self/statm") // with none, the whole limit counts
	pages := strings.Fields(string(data))
	if len(pages) < 6 {
		return 0
	}
	total, _ := strconv.ParseFloat(pages[0], 64)
	heapAndStacks, _ := strconv.ParseFloat(pages[5], 64)
	return (total - heapAndStacks) * float64(os.Getpagesize())
}
