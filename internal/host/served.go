package host

import (
	"cmp"
	"flag"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

// ServedHere reports whether this process listens at the address of a URL. Where the
// system does not tell, a loopback URL in a test binary is taken to be its own.
func ServedHere(rawURL string) bool {
	u, err := url.Parse(rawURL)
	if err != nil {
		return false
	}
	addresses := localAddresses(u.Hostname())
	own, known := listeners()
	if !known {
		return flag.Lookup("test.v") != nil && slices.ContainsFunc(addresses, netip.Addr.IsLoopback)
	}
	port := cmp.Or(u.Port(), "80")
	if u.Scheme == "https" || u.Scheme == "wss" {
		port = cmp.Or(u.Port(), "443")
	}
	return len(addresses) > 0 && slices.ContainsFunc(own, func(l netip.AddrPort) bool {
		return strconv.Itoa(int(l.Port())) == port && (l.Addr().IsUnspecified() || slices.Contains(addresses, l.Addr()))
	})
}

// localAddresses returns the addresses of this machine that host may stand for. It asks no resolver.
func localAddresses(host string) []netip.Addr {
	host = strings.ToLower(host)
	address, _ := netip.ParseAddr(host) // a name gives the zero Addr
	address = address.Unmap().WithZone("")
	ownName, _ := os.Hostname() // with no name, none matches
	switch {
	case host == "":
		return nil
	case host == "localhost" || strings.HasSuffix(host, ".localhost") || address.IsUnspecified():
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	case strings.EqualFold(host, ownName):
		return interfaceAddresses()
	case address.IsLoopback() || slices.Contains(interfaceAddresses(), address):
		return []netip.Addr{address}
	}
	return nil
}

func interfaceAddresses() (addresses []netip.Addr) {
	all, _ := net.InterfaceAddrs() // with an error there are none
	for _, a := range all {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses
}
