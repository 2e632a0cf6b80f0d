package mockserver

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/machine/wire"
)

// A Server is a mock that listens in this process.
type Server struct {
	*Handler
	URL string // http://host:port

	close func()
}

// Listen serves a mock at cfg.Addr until Close.
func Listen(cfg Config) (*Server, error) { return listen(New(cfg)) }

func listen(h *Handler) (*Server, error) {
	tcp, err := (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp", cmp.Or(h.cfg.Addr, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("the mock cannot listen: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	l := &listener{Listener: tcp, ctx: ctx, conns: make(chan net.Conn)}
	srv := &http.Server{
		Handler:     h,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
	}
	var running sync.WaitGroup
	running.Go(func() { l.acceptAll(h.clock) })
	running.Go(func() { _ = srv.Serve(l) }) // it ends only when it is closed
	return &Server{Handler: h, URL: "http://" + tcp.Addr().String(), close: func() {
		cancel()
		_ = tcp.Close()
		_ = srv.Close()
		running.Wait()
	}}, nil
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
}

func (l *listener) acceptAll(clk clock.Clock) {
	for l.ctx.Err() == nil {
		c, err := l.Listener.Accept()
		if err != nil {
			time.Sleep(5 * time.Millisecond) // out of descriptors, or closed
			continue
		}
		(&acceptedConn{wire.Accepted(c, clk), l}).serveAgain()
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

type acceptedConn struct {
	*wire.Conn
	from *listener
}

// serveAgain hands c to net/http, to wait for its next request.
func (c *acceptedConn) serveAgain() {
	select {
	case c.from.conns <- c:
	case <-c.from.ctx.Done():
		_ = c.Close()
	}
}

func (c *acceptedConn) writeAll(p []byte) error { return writeAll(c, p) }

func writeAll(c net.Conn, p []byte) error {
	if err := c.SetWriteDeadline(time.Now().Add(writeWait)); err != nil {
		return err
	}
	if _, err := c.Write(p); err != nil {
		return err
	}
	return c.SetWriteDeadline(time.Time{})
}
