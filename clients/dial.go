package clients

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/tarebench/tare/internal/fault"
	"github.com/tarebench/tare/internal/wire"
)

const connectTimeout = 30 * time.Second

// dial opens a connection. It closes connected, unless that is nil, once TCP is done.
func (p *pool) dial(ctx context.Context, connected chan<- struct{}) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	began := time.Now()
	tcp, err := p.reach(ctx)
	number := p.opened.Add(1)
	if connected != nil {
		close(connected)
	}
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return nil, &Error{Cause: CauseConnect, Text: err.Error() + ": this host has too few file descriptors; raise ulimit -n", OutOfFiles: true}
	}
	if refused, ok := errors.AsType[*Error](err); ok {
		return nil, refused
	} else if err != nil {
		return nil, &Error{Cause: CauseConnect, Text: err.Error()}
	}
	stamped := wire.Dialed(tcp, p.clock)
	c := &conn{Conn: stamped, wire: stamped, pool: p, number: number, roundTrip: time.Since(began)}
	if p.tls != nil {
		secure := tls.Client(stamped, p.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			c.drop()
			return nil, p.handshakeError(err)
		}
		c.Conn = secure
	}
	return c, nil
}

// reach returns a connection to the server, or to a proxy that stands for it.
func (p *pool) reach(ctx context.Context) (net.Conn, error) {
	if p.proxy == nil {
		return dialTCP(ctx, p.address)
	}
	tcp, err := dialTCP(ctx, p.proxy.address)
	if err != nil {
		return nil, fmt.Errorf("the proxy: %w", err)
	}
	if p.proxy.tunnels {
		if err := p.proxy.connect(ctx, tcp, p.address); err != nil {
			_ = tcp.Close()
			return nil, err
		}
	}
	return tcp, nil
}

func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	if machine := fault.Simulated(ctx); machine != nil {
		return machine.Dial(ctx, address)
	}
	return (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", address)
}

func (p *pool) handshakeError(err error) error {
	// crypto/tls has no exported type for an alert that it receives over TCP.
	if strings.Contains(err.Error(), "no application protocol") {
		return errOnlyHTTP2
	}
	text := err.Error()
	mismatch, ok := errors.AsType[x509.HostnameError](err)
	if ok && len(mismatch.Certificate.DNSNames) == 0 && len(mismatch.Certificate.IPAddresses) == 0 {
		text = "tls: the certificate has no subject alternative name, and a common name alone is not accepted: issue one that names " + mismatch.Host
	}
	return &Error{Cause: CauseConnect, Text: "TLS handshake with " + p.address + ": " + text}
}
