package wire

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A socket makes the system calls of the tuned path. Their arguments and
// callbacks live here, so that a call allocates nothing.
type socket struct {
	raw syscall.RawConn

	receive func(fd uintptr) bool
	header  unix.Msghdr
	buffer  unix.Iovec
	control struct {
		unix.Cmsghdr
		stamp unix.Timespec
	}
	received int
	errno    syscall.Errno

	send    func(fd uintptr)
	pending []byte
	sent    int
}

// keepStamping holds one stamping socket open for good. The kernel turns
// stamping off with the last such socket, and takes a moment to turn it on again.
var keepStamping = sync.OnceFunc(func() {
	if fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); err == nil {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) // without it, early reads are stamped late
	}
})

// openSocket returns nil if c cannot give kernel stamps.
func openSocket(c net.Conn) *socket {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return nil
	}
	keepStamping()
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	if raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) }) != nil || err != nil {
		return nil
	}
	s := &socket{raw: raw}
	s.receive, s.send = s.recvmsg, s.sendto
	s.header.Iov, s.header.Control = &s.buffer, (*byte)(unsafe.Pointer(&s.control))
	s.header.SetIovlen(1)
	return s
}

// read returns the kernel's wall-clock stamp with the bytes, or 0 if it gave none.
func (s *socket) read(p []byte) (n int, wall int64, err error) {
	if len(p) == 0 {
		return 0, 0, nil
	}
	s.buffer.Base = &p[0]
	s.buffer.SetLen(len(p))
	switch err := s.raw.Read(s.receive); {
	case err != nil:
		return 0, 0, err
	case s.errno != 0:
		return 0, 0, os.NewSyscallError("read", s.errno)
	case s.received == 0:
		return 0, 0, io.EOF
	case s.header.Controllen != 0 && s.control.Level == unix.SOL_SOCKET && s.control.Type == unix.SCM_TIMESTAMPNS:
		wall = s.control.stamp.Nano()
	}
	return s.received, wall, nil
}

func (s *socket) recvmsg(fd uintptr) bool {
	s.header.SetControllen(int(unsafe.Sizeof(s.control)))
	n, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&s.header)), unix.MSG_DONTWAIT)
	s.received, s.errno = int(n), errno
	return errno != unix.EAGAIN
}

func (s *socket) tryWrite(p []byte) int {
	s.pending, s.sent = p, 0
	// Control, unlike Write, never waits behind another writer. It fails only on
	// a closed socket, which takes nothing.
	_ = s.raw.Control(s.send)
	return s.sent
}

func (s *socket) sendto(fd uintptr) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(unsafe.SliceData(s.pending))),
		uintptr(len(s.pending)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	if errno == 0 {
		s.sent = int(n)
	}
}

func (s *socket) hungUp() (closed bool) {
	err := s.raw.Control(func(fd uintptr) {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
		closed = n > 0
	})
	return closed || err != nil
}
