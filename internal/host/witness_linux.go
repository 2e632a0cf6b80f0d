package host

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tarebench/tare/internal/clock"
)

const mostStalls = 1 << 16

// witness starts a thread that does nothing but wake on time. Lateness that it
// spent queued behind this process's own threads is the process's doing. The
// rest is the machine's: a hypervisor, a quota or another process.
func witness(period, shortest time.Duration) (stop func() Stalls) {
	var stopped atomic.Bool
	result, running := make(chan Stalls), make(chan struct{})
	go func() {
		clock.TightenThread()
		close(running)
		queued := openQueueTime()
		defer queued.close()
		var stalls Stalls
		for !stopped.Load() && len(stalls) < mostStalls {
			before, used := queued.read(), processCPU()
			due := clock.Now().Add(period)
			clock.Nap(due)
			now := clock.Now()
			if now.Sub(due) < shortest {
				continue
			}
			after, ours := queued.read(), processCPU()-used
			behind := after.waited - before.waited
			// With a second turn on the CPU, the Go runtime may have parked the thread
			// in between, and any work of ours may be what it waited for.
			if after.turns == before.turns+1 {
				ours = min(ours, behind)
			}
			if from := due.Add(ours); now.Sub(from) >= shortest {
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

type queueReading struct {
	waited time.Duration
	turns  int64 // times that it got a CPU
}

func (q *queueTime) read() queueReading {
	n, _ := unix.Pread(q.fd, q.buf[:], 0)
	var columns [3]int64 // run time, wait time and turns
	column := 0
	for _, c := range q.buf[:max(n, 0)] {
		if c < '0' || c > '9' {
			column++
		} else if column < len(columns) {
			columns[column] = 10*columns[column] + int64(c-'0')
		}
	}
	return queueReading{time.Duration(columns[1]), columns[2]}
}
