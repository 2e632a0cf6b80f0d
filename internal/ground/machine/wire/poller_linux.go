package wire

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tarebench/tare/internal/ground/machine/clock"
)

// Go's own poller wakes a thread for every packet, and the sender pays for that
// too. With many streams, one loop sweeps their sockets a moment apart instead.
// The kernel's stamps do not move; the wait shows as read lag.
const (
	crowd        = 64               // sockets that are left to Go's poller, which is best for few
	pausePerConn = time.Microsecond // between two sweeps
	longestPause = 500 * time.Microsecond
)

var poller struct {
	start  sync.Once
	fd     int // negative if there is no loop
	dialed atomic.Int64

	mu     sync.Mutex
	byID   map[int32]*swept // not by descriptor: a closed socket's last event would reach the next to get its number
	lastID int32
}

func watch(s *swept) bool {
	poller.start.Do(func() {
		poller.byID = map[int32]*swept{}
		if poller.fd, _ = unix.EpollCreate1(unix.EPOLL_CLOEXEC); poller.fd >= 0 {
			go sweep()
		}
	})
	poller.mu.Lock()
	defer poller.mu.Unlock()
	poller.lastID++
	s.id = poller.lastID
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET, Fd: s.id}
	if unix.EpollCtl(poller.fd, unix.EPOLL_CTL_ADD, s.fd, &event) != nil {
		return false
	}
	poller.byID[event.Fd] = s
	return true
}

func unwatch(s *swept) {
	poller.mu.Lock()
	defer poller.mu.Unlock()
	_ = unix.EpollCtl(poller.fd, unix.EPOLL_CTL_DEL, s.fd, nil) // closing it would do the same
	delete(poller.byID, s.id)
}

func sweep() {
	clock.TightenThread()
	const trouble = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR
	events := make([]unix.EpollEvent, 1024)
	for {
		n, _ := unix.EpollWait(poller.fd, events, -1) // it fails only when a signal comes
		began := clock.Now()
		poller.mu.Lock()
		for _, e := range events[:max(n, 0)] {
			s := poller.byID[e.Fd]
			if s == nil {
				continue
			}
			if e.Events&trouble != 0 {
				s.troubled.Store(true)
			}
			if e.Events&(unix.EPOLLIN|trouble) != 0 {
				s.reading.poke()
			}
			if e.Events&(unix.EPOLLOUT|trouble) != 0 && s.blocked.Load() {
				s.writing.poke()
			}
		}
		pause := min(time.Duration(len(poller.byID))*pausePerConn, longestPause)
		poller.mu.Unlock()
		clock.Nap(began.Add(pause))
	}
}
