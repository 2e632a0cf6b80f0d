package wire

import (
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A receiver reads with the kernel's stamp. The arguments of the system call live here, so that
// it allocates nothing.
type receiver struct {
	header  unix.Msghdr
	buffer  unix.Iovec
	control struct {
		unix.Cmsghdr
		stamp unix.Timespec
	}
}

// A receipt is the result of one read.
type receipt struct {
	data  []byte
	wall  int64 // the kernel's stamp, or 0 if it gave none
	errno syscall.Errno
}

// receive never waits. p must not be empty.
func (r *receiver) receive(fd uintptr, p []byte) receipt {
	r.buffer.Base = &p[0]
	r.buffer.SetLen(len(p))
	r.header.Iov = &r.buffer
	r.header.SetIovlen(1)
	r.header.Control = (*byte)(unsafe.Pointer(&r.control))
	r.header.SetControllen(int(unsafe.Sizeof(r.control)))
	n, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&r.header)), unix.MSG_DONTWAIT)
	if errno != 0 {
		return receipt{errno: errno}
	}
	got := receipt{data: p[:n]}
	if r.header.Controllen != 0 && r.control.Level == unix.SOL_SOCKET && r.control.Type == unix.SCM_TIMESTAMPNS {
		got.wall = r.control.stamp.Nano()
	}
	return got
}

// err returns what a Read would.
func (r receipt) err() error {
	switch {
	case r.errno != 0:
		return os.NewSyscallError("read", r.errno)
	case len(r.data) == 0:
		return io.EOF
	}
	return nil
}
