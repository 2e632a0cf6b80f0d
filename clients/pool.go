package clients

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/internal/clock"
)

const (
	parallelDials = 16

	// Up to mostOrdered connections are opened in a known order: each waits for the one
	// before to connect, or for dialStagger, by when that one's first packet has left.
	mostOrdered = 64
	dialStagger = 5 * time.Millisecond

	// fill replaces a connection that has been idle so long. The portable path cannot see
	// that one was closed, and neither can see that a router has forgotten it.
	portableIdleLife = 1500 * time.Millisecond
	tunedIdleLife    = 30 * time.Second
)

// A pool holds the idle connections to one server.
type pool struct {
	address string
	tls     *tls.Config // nil for plain HTTP
	proxy   *proxy      // nil if there is none
	clock   clock.Clock
	opened  atomic.Int64

	mu      sync.Mutex
	idle    []*conn // the first to be opened is last, and is taken first: a threaded server serves it first
	dialing int
	closed  bool
	habits  habits
	threads threads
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

// take returns an idle connection that is not known to be closed, or a new one.
func (p *pool) take(ctx context.Context) (*conn, error) {
	for {
		p.mu.Lock()
		if len(p.idle) == 0 {
			p.mu.Unlock()
			return p.dial(ctx, nil)
		}
		c := p.popIdle()
		distrusted := p.habits.distrusts(c)
		p.mu.Unlock()
		if !distrusted && !c.wire.HungUp() {
			return c, nil
		}
		p.discard(c)
	}
}

func (p *pool) popIdle() *conn {
	last := len(p.idle) - 1
	c := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	return c
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.habits.isUsedUp(c) {
		p.discardLocked(c)
		return
	}
	c.idleSince = clock.Now()
	i, _ := slices.BinarySearchFunc(p.idle, c.number, func(other *conn, number int64) int { return cmp.Compare(number, other.number) })
	p.idle = slices.Insert(p.idle, i, c)
	p.watchBlocker()
}

// discard closes a connection that is not idle.
func (p *pool) discard(c *conn) {
	c.drop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.threads.move(c, unused)
}

func (p *pool) discardLocked(c *conn) {
	c.drop()
	p.threads.move(c, unused)
}

// reuseNone is for a server that is known to close after each answer.
func (p *pool) reuseNone() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.habits.explainByCount(1)
}

// fill opens connections until n are idle or on their way.
func (p *pool) fill(ctx context.Context, n int) error {
	missing := p.reserve(n)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var dials sync.WaitGroup
	slots := make(chan struct{}, parallelDials)
	for range missing {
		slots <- struct{}{}
		connected := make(chan struct{})
		dials.Go(func() {
			c, err := p.dial(ctx, connected)
			if err != nil {
				fail(err)
			} else {
				p.put(c)
			}
			p.mu.Lock()
			p.dialing--
			p.mu.Unlock()
			<-slots
		})
		if n <= mostOrdered {
			select {
			case <-connected:
			case <-time.After(dialStagger):
			}
		}
	}
	dials.Wait()
	return context.Cause(ctx)
}

// reserve returns how many connections are missing of n, and counts them as on their way.
func (p *pool) reserve(n int) (missing int) {
	life := portableIdleLife
	if p.clock.Tuned() {
		life = tunedIdleLife
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// take goes in order, so only the last n matter. Closed ones must not count.
	good := 0
	now := clock.Now()
	for i := len(p.idle) - 1; i >= 0 && good < n; i-- {
		c := p.idle[i]
		if now.Sub(c.idleSince) > life || p.habits.distrusts(c) || c.wire.HungUp() {
			p.idle = slices.Delete(p.idle, i, i+1)
			p.discardLocked(c)
		} else {
			good++
		}
	}
	missing = max(n-len(p.idle)-p.dialing, 0)
	p.dialing += missing
	return missing
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		p.discardLocked(c)
	}
	p.idle = nil
	p.closed = true
}
