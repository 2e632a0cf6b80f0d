package wire

import (
	"net"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A socket makes the system calls of the tuned path. Their arguments and
// callbacks live here, so that a call allocates nothing.
type socket struct {
	net.Conn
	raw     syscall.RawConn // unless it is swept
	swept   *swept
	release func()

	receiver receiver
	receive  func(fd uintptr) bool
	room     []byte // of the present read
	got      receipt

	sendPending func(fd uintptr)
	pending     []byte
	sent        int
}

// openSocket takes c over, or returns nil if c cannot give kernel stamps.
func openSocket(c net.Conn, dialed bool) *socket {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	if raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) }) != nil || err != nil {
		return nil
	}
	s := &socket{Conn: c, raw: raw, release: func() {}}
	s.receive, s.sendPending = s.recvmsg, func(fd uintptr) { s.sent, _ = send(fd, s.pending) }
	if dialed {
		dialedSockets.Add(1)
		s.release = sync.OnceFunc(func() { dialedSockets.Add(-1) })
		s.joinCrowd()
	}
	return s
}

// joinCrowd moves s from Go's poller to a loop, if there are many sockets by now.
func (s *socket) joinCrowd() {
	if s.swept != nil || dialedSockets.Load() <= crowd {
		return
	}
	s.swept = adopt(s.Conn, s.raw)
	if s.swept != nil {
		s.Conn = s.swept
		s.raw = nil
	}
}

// pump reports false, and does nothing, unless a loop serves s.
func (s *socket) pump(c *Conn, sink Sink) bool {
	if s.swept != nil {
		s.swept.pump(c, sink)
	}
	return s.swept != nil
}

func (s *socket) Close() error {
	s.release()
	return s.Conn.Close()
}

// read returns the kernel's wall-clock stamp with the bytes, or 0 if it gave none.
func (s *socket) read(p []byte) (n int, wall int64, err error) {
	if len(p) == 0 {
		return 0, 0, nil
	}
	if s.swept != nil && s.swept.offered != nil {
		return s.swept.readOffered(p)
	}
	s.room = p
	if s.swept == nil {
		err = s.raw.Read(s.receive)
	} else {
		err = s.swept.read(s.receive)
		s.swept.drained = err == nil && len(s.got.data) < len(p)
	}
	if err != nil {
		return 0, 0, err
	}
	return len(s.got.data), s.got.wall, s.got.err()
}

func (s *socket) recvmsg(fd uintptr) bool {
	s.got = s.receiver.receive(fd, s.room)
	return s.got.errno != unix.EAGAIN
}

func send(fd uintptr, p []byte) (int, syscall.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))),
		uintptr(len(p)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// withFD runs f unless the socket is closed. It never waits behind a writer.
func (s *socket) withFD(f func(fd uintptr)) (open bool) {
	if s.swept == nil {
		return s.raw.Control(f) == nil
	}
	open, _ = s.swept.use(func(fd uintptr) bool { f(fd); return true })
	return open
}

func (s *socket) tryWrite(p []byte) int {
	s.pending, s.sent = p, 0
	s.withFD(s.sendPending)
	return s.sent
}

func (s *socket) hungUp() (closed bool) {
	if s.swept != nil {
		return s.swept.troubled.Load()
	}
	return !s.withFD(func(fd uintptr) {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
		closed = n > 0
	}) || closed
}
