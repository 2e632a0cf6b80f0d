package wire

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tarebench/tare/internal/clock"
)

// Go's own poller wakes a thread for every packet, and the sender pays for that
// too. With many streams, loops sweep their sockets a moment apart instead.
// The kernel's stamps do not move; the wait shows as read lag.
const (
	crowd        = 64               // sockets that are left to Go's poller, which is best for few
	pausePerConn = time.Microsecond // between two sweeps
	longestPause = 500 * time.Microsecond
)

// perLoop returns how many sockets every loop has before another is started. Each loop's wake-ups cost
// CPU, so a small machine fills one first; a larger one leaves each the room for faster streams.
func perLoop(mostLoops int) int64 { return int64(max(2048/mostLoops, 128)) }

var dialedSockets atomic.Int64

var loops struct {
	sync.Mutex
	all []*loop
}

// A loop is one thread that reads its sockets, or wakes their readers.
type loop struct {
	fd      int
	sockets atomic.Int64

	mu     sync.Mutex
	byID   map[int32]*swept // not by descriptor: a closed socket's last event would reach the next to get its number
	lastID int32

	// One set of buffers serves all its sockets, and so stays in the processor's cache.
	receiver receiver
	room     [4 << 10]byte
	got      receipt
}

// chooseLoop returns the loop for one more socket, or nil if none can be started.
func chooseLoop() *loop {
	loops.Lock()
	defer loops.Unlock()
	most := cmp.Or(int(MostLoops.Load()), runtime.GOMAXPROCS(0))
	usable := loops.all[:min(len(loops.all), most)]
	for _, l := range usable {
		if l.sockets.Load() < perLoop(most) {
			return l
		}
	}
	if len(usable) == most {
		return slices.MinFunc(usable, func(a, b *loop) int { return cmp.Compare(a.sockets.Load(), b.sockets.Load()) })
	}
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	l := &loop{fd: fd, byID: map[int32]*swept{}}
	loops.all = append(loops.all, l)
	go l.run()
	return l
}

func watch(s *swept) bool {
	l := chooseLoop()
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	s.loop = l
	s.id = l.lastID
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET, Fd: s.id}
	if unix.EpollCtl(l.fd, unix.EPOLL_CTL_ADD, s.fd, &event) != nil {
		return false
	}
	l.byID[s.id] = s
	l.sockets.Add(1)
	return true
}

func unwatch(s *swept) {
	l := s.loop
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = unix.EpollCtl(l.fd, unix.EPOLL_CTL_DEL, s.fd, nil) // closing it would do the same
	delete(l.byID, s.id)
	l.sockets.Add(-1)
}

func (l *loop) run() {
	clock.TightenThread()
	events := make([]unix.EpollEvent, 1024)
	sockets := make([]*swept, len(events))
	for {
		n := l.wait(events)
		began := clock.Now()
		l.mu.Lock()
		for i, e := range events[:n] {
			sockets[i] = l.byID[e.Fd]
		}
		l.mu.Unlock()
		for i, s := range sockets[:n] {
			if s != nil {
				l.notify(s, events[i].Events)
			}
		}
		clear(sockets[:n])
		clock.Nap(began.Add(min(time.Duration(dialedSockets.Load())*pausePerConn, longestPause)))
	}
}

// wait returns the number of events. It first waits a little without telling the runtime, as clock.Nap does.
func (l *loop) wait(events []unix.EpollEvent) int {
	until := clock.Now()
	if clock.SpareSlots.Load() {
		until = until.Add(clock.LongestNap)
	}
	for { // until no signal cuts it short
		left := max(until.Sub(clock.Now()), 0).Milliseconds()
		found, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(l.fd), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), uintptr(left), 0, 0)
		if errno == 0 && found > 0 {
			return int(found)
		} else if errno != unix.EINTR {
			break
		}
	}
	n, _ := unix.EpollWait(l.fd, events, -1) // it fails only when a signal comes
	return max(n, 0)
}

func (l *loop) notify(s *swept, events uint32) {
	const trouble = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR
	if events&trouble != 0 {
		s.troubled.Store(true)
	}
	if events&(unix.EPOLLIN|trouble) != 0 {
		s.readable(l)
	}
	if events&(unix.EPOLLOUT|trouble) != 0 && s.blocked.Load() {
		s.writing.poke()
	}
}
