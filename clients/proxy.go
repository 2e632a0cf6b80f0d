package clients

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// A proxy is an HTTP proxy. It is handed a plain request as it is, and makes a tunnel for TLS or a WebSocket.
type proxy struct {
	address string
	header  http.Header
	tunnels bool
}

// newProxy returns nil for no URL.
func newProxy(raw string, tunnels bool) (*proxy, error) {
	if raw == "" {
		return nil, nil
	}
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "http" || u.Hostname() == "" {
		return nil, errors.New("the URL of the proxy must look like http://host:port") // it is not shown: it may hold a password
	}
	p := &proxy{address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")), header: http.Header{}, tunnels: tunnels}
	if u.User != nil {
		p.header.Set("Proxy-Authorization", basicAuth(u.User))
	}
	return p, nil
}

// forwards reports whether there is a proxy, and it reads each request.
func (p *proxy) forwards() bool { return p != nil && !p.tunnels }

// connect asks the proxy at the far end of c for a tunnel to the server at an address.
func (p *proxy) connect(ctx context.Context, c net.Conn, address string) error {
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: p.header}
	failed := func(why string, status int) error {
		return &Error{Cause: CauseConnect, Status: status, Text: "the proxy at " + p.address + " gave no tunnel to " + address + ": " + why}
	}
	if err := req.Write(c); err != nil {
		return failed(err.Error(), 0)
	}
	// The server says nothing before the client does, so the buffer takes no byte of the tunnel.
	resp, err := http.ReadResponse(bufio.NewReader(io.LimitReader(c, maxHeader)), req) //nolint:bodyclose // its body is the tunnel
	switch {
	case err != nil:
		return failed(cmp.Or(context.Cause(ctx), err).Error(), 0)
	case resp.StatusCode/100 != 2:
		return failed(resp.Status, resp.StatusCode)
	}
	return nil
}

// namesHost reports whether a request has a Host of its own, to which a proxy that read it would send it, with its key.
func namesHost(h http.Header) bool {
	for name := range h {
		if strings.EqualFold(name, "Host") {
			return true
		}
	}
	return false
}
