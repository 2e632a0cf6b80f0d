package mockserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/wire"
)

// A Server is a mock that listens in this process.
type Server struct {
	*Handler
	URL         string            // http://host:port, or https
	Certificate *x509.Certificate // to trust, under Config.TLS

	close func()
}

// Listen serves a mock at cfg.Addr until Close.
func Listen(cfg Config) (*Server, error) { return listen(New(cfg)) }

func listen(h *Handler) (*Server, error) {
	tcp, err := (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp", cmp.Or(h.cfg.Addr, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("the mock cannot listen: %w", err)
	}
	s := &Server{Handler: h, URL: "http://" + tcp.Addr().String()}
	l := &listener{Listener: tcp, conns: make(chan net.Conn)}
	if h.cfg.TLS {
		certificate, err := selfSigned(tcp.Addr().(*net.TCPAddr).IP)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("making the mock's certificate: %w", err), tcp.Close())
		}
		l.tls = &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"http/1.1"}}
		s.URL = "https://" + tcp.Addr().String()
		s.Certificate = certificate.Leaf
	}
	ctx, cancel := context.WithCancel(context.Background())
	l.ctx = ctx
	srv := &http.Server{
		Handler:     h,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
	}
	var running sync.WaitGroup
	running.Go(func() { l.acceptAll(h.clock) })
	running.Go(func() { _ = srv.Serve(l) }) // it ends only when it is closed
	s.close = func() {
		cancel()
		_ = tcp.Close()
		_ = srv.Close()
		running.Wait()
	}
	return s, nil
}

// Close stops the server, and ends the requests under way.
func (s *Server) Close() { s.close() }

type connKey struct{}

// A listener gives net/http stamping connections: new ones, and those that
// playOnSocket is done with.
type listener struct {
	net.Listener
	ctx   context.Context
	conns chan net.Conn
	tls   *tls.Config // nil for plain HTTP
}

func (l *listener) acceptAll(clk clock.Clock) {
	for l.ctx.Err() == nil {
		c, err := l.Listener.Accept()
		if err != nil {
			time.Sleep(5 * time.Millisecond) // out of descriptors, or closed
			continue
		}
		newAcceptedConn(wire.Accepted(c, clk), l).serveAgain()
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}
