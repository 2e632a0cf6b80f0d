//go:build !linux

package host

import (
	"net/netip"
	"time"
)

// SplitCPUs returns nothing: only Linux lets a process choose its CPUs.
func SplitCPUs() (harness, mock []int) { return nil, nil }

// FileLimit reports that the limit on open files is not known here.
func FileLimit() (limit int, known bool) { return 0, false }

func listeners() (addresses []netip.AddrPort, known bool) { return nil, false }

func readCPUTimes() cpuTimes { return cpuTimes{at: time.Now()} }

func pin([]int) (undo func()) { return func() {} }
func counters() Evidence      { return Evidence{} }

func witness(_, _ time.Duration) (stop func() Stalls) { return func() Stalls { return nil } }

// FavourTimers does nothing where there is no timer thread.
func FavourTimers() {}
