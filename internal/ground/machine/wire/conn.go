// Package wire is the seam between the tuned and the portable path: a
// connection that knows when the bytes it returned arrived.
package wire

import (
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tarebench/tare/internal/ground/machine/clock"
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
		now := clock.Now()
		at := now
		if wall != 0 {
			// An accepted connection may hold bytes from before it was wrapped.
			earliest := max(c.Arrived(), c.opened.Add(-acceptBacklog))
			at = clock.SystemWall.Convert(wall, earliest, now)
		}
		c.arrived.Store(int64(at))
		c.readAt.Store(int64(now))
	}
	return n, err
}

// ErrWouldBlock is what Read returns within Pump, in place of waiting. It is a temporary
// net.Error, so TLS takes up again where it was.
var ErrWouldBlock error = syscall.EAGAIN

// Pump calls step until that returns true. A step reads from c, and returns false once a Read
// has given ErrWouldBlock; it is called again when there may be more. It must not wait for anything
// else, since among many connections a poll loop calls it, so that a chunk wakes no goroutine.
// Among few, and on the portable path, Read waits as ever.
func (c *Conn) Pump(step func() (done bool)) {
	if c.socket != nil && c.socket.pump(step) {
		return
	}
	for !step() { //nolint:revive // step does the work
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
