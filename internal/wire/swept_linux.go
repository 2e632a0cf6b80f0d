package wire

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tarebench/tare/internal/clock"
)

// A swept is a TCP connection that a loop serves in place of Go's poller.
type swept struct {
	// What a chunk needs comes first, to share the processor's cache lines.
	pumping
	fd       int
	inUse    sync.RWMutex // keeps Close from freeing fd under a system call
	closed   bool
	drained  bool        // the last read took all there was, so the loop will tell of more
	troubled atomic.Bool // the peer has closed, so a short read is not the end of what there is to find
	blocked  atomic.Bool // a write waits

	loop             *loop
	id               int32 // in the loop
	local, remote    net.Addr
	writeMu          sync.Mutex
	reading, writing waiter
}

// adopt moves an idle connection to a loop. If that fails, it returns nil and leaves c as it is.
func adopt(c net.Conn, raw syscall.RawConn) *swept {
	s := &swept{fd: -1, drained: true, local: c.LocalAddr(), remote: c.RemoteAddr()}
	s.reading.ready, s.writing.ready = make(chan struct{}, 1), make(chan struct{}, 1)
	_ = raw.Control(func(fd uintptr) { s.fd, _ = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }) // s.fd tells
	if s.fd < 0 {
		return nil
	}
	if !watch(s) {
		_ = unix.Close(s.fd)
		return nil
	}
	_ = c.Close() // only the first descriptor, and its place in Go's poller
	return s
}

// use runs f on the open socket.
func (s *swept) use(f func(fd uintptr) bool) (done bool, err error) {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.closed {
		return false, net.ErrClosed
	}
	return f(uintptr(s.fd)), nil
}

// read runs f, and again each time that there may be more to read, until it is done. Within a pump it does not wait.
func (s *swept) read(f func(fd uintptr) bool) error {
	for {
		if s.reading.expired() {
			return os.ErrDeadlineExceeded
		}
		if s.inLoop { // which has read already
			return ErrWouldBlock
		}
		if !s.drained || s.troubled.Load() {
			if done, err := s.use(f); done || err != nil {
				return err
			}
		}
		s.drained = false
		if s.sink != nil {
			return ErrWouldBlock
		}
		<-s.reading.ready
	}
}

// write runs f, and again each time that there may be room to write, until it is done.
func (s *swept) write(f func(fd uintptr) bool) error {
	for {
		if s.writing.expired() {
			return os.ErrDeadlineExceeded
		}
		if done, err := s.use(f); done || err != nil {
			return err
		}
		if s.inLoop { // TLS answers some records, and the loop would wait for itself
			return ErrWouldBlock
		}
		<-s.writing.ready
	}
}

func (s *swept) Write(p []byte) (n int, err error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.blocked.Store(true)
	defer s.blocked.Store(false)
	var errno syscall.Errno
	err = s.write(func(fd uintptr) bool {
		for errno = 0; errno == 0 && n < len(p); {
			var sent int
			sent, errno = send(fd, p[n:])
			n += sent
		}
		return errno != unix.EAGAIN
	})
	if err == nil && errno != 0 {
		err = os.NewSyscallError("write", errno)
	}
	return n, err
}

func (s *swept) Close() error {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	s.closed = true
	s.reading.poke()
	s.writing.poke()
	unwatch(s)
	return unix.Close(s.fd)
}

func (s *swept) LocalAddr() net.Addr                { return s.local }
func (s *swept) RemoteAddr() net.Addr               { return s.remote }
func (s *swept) SetReadDeadline(t time.Time) error  { s.reading.expireAt(t); return nil }
func (s *swept) SetWriteDeadline(t time.Time) error { s.writing.expireAt(t); return nil }

func (s *swept) SetDeadline(t time.Time) error {
	s.reading.expireAt(t)
	s.writing.expireAt(t)
	return nil
}

// A waiter is the reader or the writer of a swept. A poke for no reason is harmless.
type waiter struct {
	ready    chan struct{}
	deadline atomic.Int64 // a clock.Time, or 0

	mu    sync.Mutex
	timer *time.Timer
}

func (w *waiter) poke() {
	select {
	case w.ready <- struct{}{}:
	default:
	}
}

func (w *waiter) expired() bool {
	deadline := clock.Time(w.deadline.Load())
	return deadline != 0 && clock.Now() >= deadline
}

func (w *waiter) expireAt(t time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
	if t.IsZero() {
		w.deadline.Store(0)
		return
	}
	now, wait := clock.Now(), max(time.Until(t), 0)
	w.deadline.Store(int64(now.Add(wait)))
	w.timer = time.AfterFunc(wait, w.poke)
}

// Read is never called: a socket reads with recvmsg, for the stamp.
func (s *swept) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }
