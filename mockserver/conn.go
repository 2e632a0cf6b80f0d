package mockserver

import (
	"crypto/tls"
	"net"
	"time"

	"github.com/tarebench/tare/internal/wire"
)

// An acceptedConn is a connection that stamps what it reads, with TLS on top if the mock has that.
type acceptedConn struct {
	net.Conn
	wire     *wire.Conn
	underTLS *holdingConn // nil for plain HTTP
	from     *listener
}

func newAcceptedConn(stamped *wire.Conn, from *listener) *acceptedConn {
	c := &acceptedConn{Conn: stamped, wire: stamped, from: from}
	if from.tls != nil {
		c.underTLS = &holdingConn{Conn: stamped}
		c.Conn = tls.Server(c.underTLS, from.tls)
	}
	return c
}

// Close closes the socket at once, with no TLS farewell to wait for.
func (c *acceptedConn) Close() error { return c.wire.Close() }

// serveAgain hands c to net/http, to wait for its next request.
func (c *acceptedConn) serveAgain() {
	select {
	case c.from.conns <- c:
	case <-c.from.ctx.Done():
		_ = c.Close()
	}
}

// tryWrite writes p without waiting. It returns what the socket did not take, to be written to c.wire.
func (c *acceptedConn) tryWrite(p []byte) (unsent []byte) {
	if c.underTLS == nil {
		return p[c.wire.TryWrite(p):]
	}
	c.underTLS.hold()
	_, _ = c.Write(p) // an error is left for the next write to find
	return c.underTLS.release()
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
