package clients

import (
	"bufio"
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/fault"
	"github.com/tarebench/tare/internal/wire"
)

// A conn is one open connection, with TLS on top if the server wants it.
type conn struct {
	net.Conn
	wire      *wire.Conn
	pool      *pool
	number    int64         // in the order of connecting, which is that in which the server accepts
	in        *bufio.Reader // made when HTTP first needs it
	roundTrip time.Duration // how long the TCP handshake took
	idleSince clock.Time    // 0 if it was never idle
	served    int           // answers that it has carried

	standing standing // guarded by pool.mu

	began    clock.Time // when the present request took it
	received int        // bytes of the present answer
	limit    int        // on received
	broke    error      // what ended reading
	pause    time.Duration

	resetBefore, resetMidway bool // a write failed at its first byte, or met a reset later
}

// begin readies c for a request.
func (c *conn) begin(ctx context.Context) {
	c.wire.Reuse()
	c.received = 0
	c.limit = maxHeader
	c.pause = fault.From(ctx).SlowReader
	c.began = clock.Now()
	if c.served == 0 {
		c.pool.awaitFirstAnswer(c)
	}
}

// idleFor returns how long c had been idle before the present request.
func (c *conn) idleFor() time.Duration {
	if c.idleSince == 0 {
		return 0
	}
	return c.began.Sub(c.idleSince)
}

// writeRequest writes the first bytes of an exchange, and notes how that failed.
func (c *conn) writeRequest(p []byte) (int, error) {
	n, err := c.Write(p)
	c.resetBefore = err != nil && n == 0
	c.resetMidway = n > 0 && errors.Is(err, syscall.ECONNRESET)
	return n, err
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
	if wouldBlock(err) {
		return n, err
	}
	first := c.received == 0 && n > 0
	c.received += n
	c.broke = err
	if first {
		if isHTTP2Frame(p[:n]) {
			return 0, errOnlyHTTP2
		}
		c.pool.answered(c)
	}
	return n, err
}

func wouldBlock(err error) bool { return err == wire.ErrWouldBlock } //nolint:errorlint // nothing on its way wraps it

// arrival describes the bytes that were read last.
func (c *conn) arrival() arrival {
	at := c.wire.Arrived()
	return arrival{at: at, lag: c.wire.ReadAt().Sub(at), kernel: c.wire.Tuned()}
}

// drop closes the socket at once, with no TLS farewell to wait for.
func (c *conn) drop() { _ = c.wire.Close() }

// leaveAfter closes the socket after a time, unless its result is called first. That returns when it was closed, or 0.
func (c *conn) leaveAfter(d time.Duration) (stay func() clock.Time) {
	left := make(chan clock.Time, 1)
	timer := time.AfterFunc(d, func() {
		left <- clock.Now()
		c.drop()
	})
	return func() clock.Time {
		if timer.Stop() {
			return 0
		}
		return <-left
	}
}

// withConn runs exchange on a connection, which it closes unless exchange says
// that it may serve again. If the server may have closed the connection before the
// request, the exchange is made once more on a new one.
func (c *Builtin) withConn(ctx context.Context, rec *Record, exchange func(*conn) (keep func(), err error)) error {
	const noticeable = 100 * time.Microsecond // more than it takes to get one that is ready
	asked := clock.Now()
	cn, err := c.pool.take(ctx)
	if waited := clock.Now().Sub(asked); waited > noticeable {
		rec.ConnectWait = waited
	}
	for err == nil {
		cn.begin(ctx)
		stop := context.AfterFunc(ctx, cn.drop)
		keep, err := exchange(cn)
		if stop() && keep != nil {
			keep()
			return err
		}
		fate := failed
		if err != nil && ctx.Err() == nil && !rec.Resent && !errors.Is(err, errLeft) {
			fate = c.pool.judge(cn)
		}
		c.pool.discard(cn)
		if fate == failed {
			return err
		}
		rec.Resent = true
		rec.Dropped = fate == dropped
		cn, err = c.pool.dial(ctx, nil)
		if err != nil {
			return err
		}
	}
	return err
}
