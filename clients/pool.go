package clients

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/machine/wire"
)

const (
	connectTimeout = 30 * time.Second
	parallelDials  = 16
)

// A pool holds the idle connections to one server.
type pool struct {
	address string
	tls     *tls.Config // nil for plain HTTP
	clock   clock.Clock

	keepsAlive atomic.Bool // a connection has carried a second answer
	closesEach atomic.Bool // one was closed on us, or the server is known to: stop trying unless keepsAlive

	mu      sync.Mutex
	idle    []*conn // oldest first, which is the order in which a threaded server serves them
	dialing int
	closed  bool
}

func newPool(base *url.URL, config *tls.Config, clk clock.Clock) *pool {
	p := &pool{address: net.JoinHostPort(base.Hostname(), cmp.Or(base.Port(), "80")), clock: clk}
	if base.Scheme == "https" {
		p.address = net.JoinHostPort(base.Hostname(), cmp.Or(base.Port(), "443"))
		p.tls = cmp.Or(config, &tls.Config{}).Clone()
		p.tls.ServerName = cmp.Or(p.tls.ServerName, base.Hostname())
		p.tls.NextProtos = []string{"http/1.1"}
	}
	return p
}

func (p *pool) dial(ctx context.Context) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	began := time.Now()
	tcp, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", p.address)
	if err != nil {
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			return nil, &Error{Cause: CauseConnect, Text: err.Error() + ": this host has too few file descriptors; raise ulimit -n"}
		}
		return nil, &Error{Cause: CauseConnect, Text: err.Error()}
	}
	stamped := wire.Dialed(tcp, p.clock)
	c := &conn{Conn: stamped, wire: stamped, roundTrip: time.Since(began)}
	if p.tls != nil {
		secure := tls.Client(stamped, p.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			c.drop()
			return nil, &Error{Cause: CauseConnect, Text: "TLS handshake with " + p.address + ": " + err.Error()}
		}
		c.Conn = secure
	}
	return c, nil
}

// take returns an idle connection that is not known to be closed, or a new one.
func (p *pool) take(ctx context.Context) (*conn, error) {
	for {
		p.mu.Lock()
		if len(p.idle) == 0 {
			p.mu.Unlock()
			return p.dial(ctx)
		}
		c := p.idle[0]
		p.idle[0], p.idle = nil, p.idle[1:]
		p.mu.Unlock()
		if !c.wire.HungUp() && !p.distrusts(c) {
			return c, nil
		}
		c.drop()
	}
}

func (p *pool) distrusts(c *conn) bool {
	return c.served > 0 && p.closesEach.Load() && !p.keepsAlive.Load()
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.distrusts(c) {
		c.drop()
		return
	}
	c.idleSince = clock.Now()
	p.idle = append(p.idle, c)
}

// fill opens connections until n are idle or on their way.
func (p *pool) fill(ctx context.Context, n int) error {
	p.mu.Lock()
	// take goes in order, so only the first n matter. Closed ones must not count.
	for i := 0; i < min(n, len(p.idle)); i++ {
		if c := p.idle[i]; c.wire.HungUp() || p.distrusts(c) {
			c.drop()
			p.idle = append(p.idle[:i], p.idle[i+1:]...)
			i--
		}
	}
	missing := max(n-len(p.idle)-p.dialing, 0)
	p.dialing += missing
	p.mu.Unlock()

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var left atomic.Int64
	left.Store(int64(missing))
	var wg sync.WaitGroup
	for range min(missing, parallelDials) {
		wg.Go(func() {
			for left.Add(-1) >= 0 {
				if c, err := p.dial(ctx); err != nil {
					fail(err)
				} else {
					p.put(c)
				}
				p.mu.Lock()
				p.dialing--
				p.mu.Unlock()
			}
		})
	}
	wg.Wait()
	return context.Cause(ctx)
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.drop()
	}
	p.idle, p.closed = nil, true
}
