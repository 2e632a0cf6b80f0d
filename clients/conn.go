package clients

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/tarebench/tare/internal/ground/fault"
	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/machine/wire"
)

// A conn is one open connection, with TLS on top if the server wants it.
type conn struct {
	net.Conn
	wire      *wire.Conn
	in        *bufio.Reader // made when HTTP first needs it
	roundTrip time.Duration // how long the TCP handshake took
	idleSince clock.Time
	served    int // answers that it has carried

	received int   // bytes of the present answer
	limit    int   // on received
	broke    error // what ended reading
	pause    time.Duration
}

func (c *conn) Read(p []byte) (int, error) {
	if c.received > c.limit {
		if c.limit == maxHeader {
			return 0, pastLimit("the response header", maxHeader)
		}
		return 0, pastLimit("the answer", c.limit)
	}
	if c.pause > 0 {
		time.Sleep(c.pause)
	}
	n, err := c.Conn.Read(p)
	c.received += n
	c.broke = err
	return n, err
}

// arrival describes the bytes that were read last.
func (c *conn) arrival() arrival {
	at := c.wire.Arrived()
	return arrival{at: at, lag: c.wire.ReadAt().Sub(at), kernel: c.wire.Tuned()}
}

// drop closes the socket at once, with no TLS farewell to wait for.
func (c *conn) drop() { _ = c.wire.Close() }

// withConn runs exchange on a connection, which it closes unless exchange says
// that it may serve again. If the server had already closed the connection, the
// exchange is made once more on a new one.
func (c *Builtin) withConn(ctx context.Context, rec *Record, exchange func(*conn) (keep func(), err error)) error {
	cn, err := c.pool.take(ctx)
	for err == nil {
		cn.received, cn.limit, cn.pause = 0, maxHeader, fault.From(ctx).SlowReader
		began := clock.Now()
		stop := context.AfterFunc(ctx, cn.drop)
		keep, err := exchange(cn)
		if cn.received > 0 && cn.served > 0 {
			c.pool.keepsAlive.Store(true)
		}
		if stop() && keep != nil {
			keep()
			return err
		}
		spent := err != nil && ctx.Err() == nil && !rec.Resent && c.pool.wasSpent(cn, began)
		cn.drop()
		if !spent {
			return err
		}
		rec.Resent = true
		if cn, err = c.pool.dial(ctx); err != nil {
			return err
		}
	}
	return err
}

// wasSpent reports whether cn failed because the server had closed it before the
// request, and not because the server took the request and then gave up. To take
// one for the other would hide a failure, or invent one.
func (p *pool) wasSpent(cn *conn, began clock.Time) bool {
	const (
		crossing  = time.Second // the longest that a close and a request can be on their way past each other
		idleClose = time.Second // servers close idle connections after this at the soonest
	)
	if cn.received > 0 || cn.idleSince == 0 || clock.Now().Sub(began) > crossing+2*cn.roundTrip {
		return false
	}
	if cn.served > 0 && !p.keepsAlive.Load() {
		p.closesEach.Store(true)
	}
	if !cn.wire.Tuned() && began.Sub(cn.idleSince) > idleClose {
		return true // take could not see a close that came while it was idle
	}
	if cn.broke != nil && !errors.Is(cn.broke, io.EOF) {
		return cn.served > 0
	}
	// A server that closed without reading the request answers it with a reset,
	// after which a write fails. One that read it all sends none.
	time.Sleep(2*cn.roundTrip + 10*time.Millisecond)
	_, err := cn.wire.Write([]byte("\r\n"))
	return err != nil
}
