package host

import (
	"net/netip"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// listeners returns the addresses at which this process accepts connections.
func listeners() (addresses []netip.AddrPort, known bool) {
	files, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return nil, false
	}
	for _, file := range files {
		fd, err := strconv.Atoi(file.Name())
		if err != nil {
			continue
		}
		accepts, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
		if err != nil || accepts == 0 {
			continue
		}
		name, _ := unix.Getsockname(fd) // nil if it has been closed since
		switch a := name.(type) {
		case *unix.SockaddrInet4:
			addresses = append(addresses, netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port)))
		case *unix.SockaddrInet6:
			addresses = append(addresses, netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port)))
		}
	}
	return addresses, true
}
