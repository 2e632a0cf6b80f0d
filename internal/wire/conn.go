// Package wire is the seam between the tuned and the portable path: a
// connection that knows when the bytes it returned arrived.
package wire

import (
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tarebench/tare/internal/clock"
)

// acceptBacklog is the longest that a connection is taken to wait for Accept.
const acceptBacklog = 10 * time.Second

// A Conn stamps what it reads. On the tuned path the stamp is the kernel's, so a
// late wake-up does not move it. The kernel stamps a read with its last packet:
// bytes that waited in the socket get the stamp of the newest among them.
type Conn struct {
	net.Conn
	socket  *socket // nil on the portable path
	opened  clock.Time
	arrived atomic.Int64
	readAt  atomic.Int64
}

// Dialed takes over a client's connection. TLS and WebSocket framing go on top of
// the result.
func Dialed(c net.Conn, clk clock.Clock) *Conn { return stamp(c, clk, true) }

// Accepted takes over a server's connection.
func Accepted(c net.Conn, clk clock.Clock) *Conn { return stamp(c, clk, false) }

func stamp(c net.Conn, clk clock.Clock, dialed bool) *Conn {
	conn := &Conn{Conn: c, opened: clock.Now()}
	if clk.Tuned() {
		if conn.socket = openSocket(c, dialed); conn.socket != nil {
			conn.Conn = conn.socket
		}
	}
	return conn
}

func (c *Conn) Read(p []byte) (n int, err error) {
	var wall int64
	if c.socket != nil {
		n, wall, err = c.socket.read(p)
	} else {
		n, err = c.Conn.Read(p)
	}
	if n > 0 {
		c.stampRead(wall)
	}
	return n, err
}

// stampRead takes in a read that has just returned, with the kernel's stamp or 0.
func (c *Conn) stampRead(wall int64) (arrived, now clock.Time) {
	now = clock.Now()
	arrived = now
	if wall != 0 {
		// An accepted connection may hold bytes from before it was wrapped.
		earliest := max(c.Arrived(), c.opened.Add(-acceptBacklog))
		arrived = clock.SystemWall.Convert(wall, earliest, now)
	}
	c.arrived.Store(int64(arrived))
	c.readAt.Store(int64(now))
	return arrived, now
}

// ErrWouldBlock is what Read returns within Pump, in place of waiting. It is a temporary
// net.Error, so TLS takes up again where it was.
var ErrWouldBlock error = syscall.EAGAIN

// A Sink consumes a stream. Its methods must not wait, since a poll loop may call them.
type Sink interface {
	// Step reads from the connection until it is done, or a Read gives ErrWouldBlock.
	Step() (done bool)

	// Take is offered the bytes of one read ahead of a Step, which then reads those that it did not take.
	// It takes all or none, and does not keep p.
	Take(p []byte, arrived, readAt clock.Time) (taken, done bool)
}

// Pump feeds sink until that is done. Among many connections a poll loop does that, so that a chunk
// wakes no goroutine. Among few, and on the portable path, Pump calls Step, and Read waits as ever.
func (c *Conn) Pump(sink Sink) {
	done := c.socket != nil && c.socket.pump(c, sink)
	for !done {
		done = sink.Step()
	}
}

// Reuse readies a dialed connection for another exchange. Nothing else may use c meanwhile.
func (c *Conn) Reuse() {
	if c.socket != nil {
		c.socket.joinCrowd()
	}
}

// MostLoops bounds the poll loops that new connections are spread over. 0 is GOMAXPROCS.
var MostLoops atomic.Int64

// Arrived returns when the bytes of the latest Read reached this machine, or 0
// before the first.
func (c *Conn) Arrived() clock.Time { return clock.Time(c.arrived.Load()) }

// ReadAt returns when the latest Read returned.
func (c *Conn) ReadAt() clock.Time { return clock.Time(c.readAt.Load()) }

// Tuned reports whether c has kernel stamps, TryWrite and HungUp.
func (c *Conn) Tuned() bool { return c.socket != nil }

// TryWrite writes as much of p as the socket takes without waiting, and returns
// how much that was. An error is left for the next Write to find. c must be Tuned,
// and nothing else may be in TryWrite.
func (c *Conn) TryWrite(p []byte) int { return c.socket.tryWrite(p) }

// HungUp reports whether the peer is known to have closed its side.
func (c *Conn) HungUp() bool { return c.socket != nil && c.socket.hungUp() }
