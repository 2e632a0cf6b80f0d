package main

import (
	"container/heap"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"github.com/tarebench/tare/internal/ground/machine/host"
)

// The probe shares no timing code with tare, which it is to measure. Its stamps are
// on the wall clock, and travel in the stream.

func event(due int64) string {
	return fmt.Sprintf("data: %d %d {\"id\":\"x\",\"object\":\"chat.completion.chunk\",\"choices\":[{\"index\":0,\"delta\":{\"content\":\"tok \"}}]}\n\n", due, time.Now().UnixNano())
}

type stream struct {
	due  int64
	left int
	fd   int
	done chan struct{}
}

type queue []*stream

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].due < q[j].due }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(x any)        { *q = append(*q, x.(*stream)) }
func (q *queue) Pop() any          { s := (*q)[len(*q)-1]; *q = (*q)[:len(*q)-1]; return s }

// pace is the floor's one thread, which writes every stream. It checks no system
// call: a chunk that is lost shows in the client's count.
func pace(in chan *stream) {
	const prSetTimerSlack, realtime, absolute = 29, 0, 1
	runtime.LockOSThread()
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, prSetTimerSlack, 1, 0)
	var q queue
	for {
		for len(in) > 0 {
			heap.Push(&q, <-in)
		}
		if now := time.Now().UnixNano(); len(q) == 0 || q[0].due > now {
			wake := now + int64(50*time.Millisecond)
			if len(q) > 0 {
				wake = min(wake, q[0].due)
			}
			ts := syscall.NsecToTimespec(wake)
			_, _, _ = syscall.Syscall6(syscall.SYS_CLOCK_NANOSLEEP, realtime, absolute, uintptr(unsafe.Pointer(&ts)), 0, 0, 0)
			continue
		}
		s := q[0]
		e := event(s.due)
		_, _ = syscall.Write(s.fd, fmt.Appendf(nil, "%x\r\n%s\r\n", len(e), e))
		s.due += int64(gap)
		if s.left--; s.left == 0 {
			heap.Pop(&q)
			close(s.done)
		} else {
			heap.Fix(&q, 0)
		}
	}
}

type connKey struct{}

// serve prints its address, and when its input ends, how much it allocated.
func serve(design string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	fmt.Println(l.Addr())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error ends the wait as well
		fmt.Println(host.Allocs())
		os.Exit(0)
	}()
	in := make(chan *stream, 1<<16)
	if design == "floor" {
		go pace(in)
	}
	srv := http.Server{
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			now := time.Now()
			w.Header().Set("Received", strconv.FormatInt(now.UnixNano(), 10))
			w.(http.Flusher).Flush()
			if design == "floor" {
				s := &stream{due: now.Add(first).UnixNano(), left: chunks, done: make(chan struct{})}
				raw, err := r.Context().Value(connKey{}).(*net.TCPConn).SyscallConn()
				must(err)
				must(raw.Control(func(fd uintptr) { s.fd = int(fd) }))
				in <- s
				<-s.done
				return
			}
			for i := range chunks {
				due := now.Add(first + time.Duration(i)*gap)
				time.Sleep(time.Until(due))
				fmt.Fprint(w, event(due.UnixNano()))
				w.(http.Flusher).Flush()
			}
		}),
	}
	must(srv.Serve(l))
}
