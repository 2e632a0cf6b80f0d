package clock

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// kernelStamps reports whether the kernel stamps what a TCP socket receives. gVisor accepts
// the option and gives none, so only a trial tells. If none can be made, it is taken to.
var kernelStamps = sync.OnceValue(func() bool {
	keepStamping()
	sender, receiver, err := loopbackPair()
	if err != nil {
		return true
	}
	defer unix.Close(sender)
	defer unix.Close(receiver)
	if os.Getenv(NoStampsEnv) == "" && unix.SetsockoptInt(receiver, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) != nil {
		return false
	}
	// The kernel takes a moment to turn stamping on. A count of tries, unlike a deadline,
	// outlasts a stall.
	const tries = 200
	pause := unix.NsecToTimespec(int64(time.Millisecond))
	for range tries {
		stamped, err := sendsStamp(sender, receiver)
		if stamped || err != nil && err != unix.EINTR { //nolint:errorlint // a bare Errno
			return true
		}
		_ = unix.Nanosleep(&pause, nil) // a signal only shortens it
	}
	return false
})

// keepStamping holds one stamping socket open for good, since the kernel turns
// stamping off with the last such socket.
func keepStamping() {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) // without it, early reads are stamped late
	}
}

func sendsStamp(sender, receiver int) (bool, error) {
	data := make([]byte, 16)
	if err := unix.Send(sender, data[:1], unix.MSG_NOSIGNAL); err != nil {
		return false, err
	}
	control := make([]byte, 128)
	_, size, _, _, err := unix.Recvmsg(receiver, data, control, 0)
	if err != nil {
		return false, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	return len(messages) > 0 && messages[0].Header.Type == unix.SCM_TIMESTAMPNS, err
}

// loopbackPair returns the two ends of a TCP connection, on which no call waits for long.
func loopbackPair() (dialed, accepted int, err error) {
	listener, err := boundedSocket()
	if err != nil {
		return 0, 0, err
	}
	defer unix.Close(listener)
	if err := unix.Bind(listener, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, 0, err
	}
	if err := unix.Listen(listener, 1); err != nil {
		return 0, 0, err
	}
	address, err := unix.Getsockname(listener)
	if err != nil {
		return 0, 0, err
	}
	dialed, err = boundedSocket()
	if err != nil {
		return 0, 0, err
	}
	err = unix.Connect(dialed, address)
	if err == nil || err == unix.EINTR { //nolint:errorlint // a bare Errno; the connecting goes on
		accepted, _, err = unix.Accept4(listener, unix.SOCK_CLOEXEC)
	}
	if err != nil {
		_ = unix.Close(dialed)
	}
	return dialed, accepted, err
}

// boundedSocket returns a TCP socket with time limits, which one that it accepts inherits.
func boundedSocket() (fd int, err error) {
	fd, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	// These only guard against a loopback interface that drops packets.
	limit := unix.NsecToTimeval(int64(time.Second))
	_ = unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &limit)
	_ = unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &limit)
	return fd, nil
}
