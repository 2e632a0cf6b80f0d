package host

import (
	"bytes"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tarebench/tare/internal/clock"
)

const (
	witnessPeriod = 2 * time.Millisecond
	mostStalls    = 1 << 16
)

// witness starts a thread that does nothing but wake on time. Lateness that it
// spent queued behind this process's own threads is the process's doing. The
// rest is the machine's: a hypervisor, a quota or another process.
func witness() (stop func() Stalls) {
	var stopped atomic.Bool
	result, running := make(chan Stalls), make(chan struct{})
	go func() {
		clock.TightenThread()
		close(running)
		queued := openQueueTime()
		defer queued.close()
		var stalls Stalls
		for !stopped.Load() && len(stalls) < mostStalls {
			waited, used := queued.read(), processCPU()
			due := clock.Now().Add(witnessPeriod)
			clock.Nap(due)
			now := clock.Now()
			if now.Sub(due) < shortestStall {
				continue
			}
			ours, behind := processCPU()-used, queued.read()-waited
			if queued.fd >= 0 {
				ours = min(ours, behind)
			}
			if from := due.Add(ours); now.Sub(from) >= shortestStall {
				stalls = append(stalls, Stall{from, now, max(behind-ours, 0)})
			}
		}
		result <- stalls
	}()
	<-running
	return func() Stalls {
		stopped.Store(true)
		return <-result
	}
}

// queueTime reads how long the calling thread has been runnable but not running.
type queueTime struct {
	fd  int // negative if the kernel does not say
	buf [96]byte
}

func openQueueTime() *queueTime {
	fd, _ := unix.Open("/proc/thread-self/schedstat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return &queueTime{fd: fd}
}

func (q *queueTime) close() { _ = unix.Close(q.fd) }

func (q *queueTime) read() time.Duration {
	n, _ := unix.Pread(q.fd, q.buf[:], 0)
	_, rest, _ := bytes.Cut(q.buf[:max(n, 0)], []byte(" "))
	field, _, _ := bytes.Cut(rest, []byte(" "))
	if len(field) == 0 {
		return 0
	}
	ns, _ := strconv.ParseInt(string(field), 10, 64)
	return time.Duration(ns)
}
