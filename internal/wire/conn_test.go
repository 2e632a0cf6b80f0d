package wire

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/clock"
	_ "github.com/tarebench/tare/internal/settings"
)

// pair returns a dialed connection and its plain peer.
func pair(t *testing.T, clk clock.Clock) (*Conn, net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	tcp, err := net.Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	peer, err := l.Accept()
	require.NoError(t, err)
	c := Dialed(tcp, clk)
	t.Cleanup(func() { _, _ = c.Close(), peer.Close() })
	return c, peer
}

func put(t *testing.T, to io.Writer, text string) {
	_, err := io.WriteString(to, text)
	require.NoError(t, err)
}

func expect(t *testing.T, from io.Reader, text string) {
	got := make([]byte, len(text))
	_, err := io.ReadFull(from, got)
	require.NoError(t, err)
	require.Equal(t, text, string(got))
}

func TestThePortablePathStampsAfterTheRead(t *testing.T) {
	c, peer := pair(t, clock.Clock{Portable: true})
	assert.Zero(t, c.Arrived())
	put(t, peer, "a")
	before := clock.Now()
	expect(t, c, "a")
	assert.False(t, c.Tuned())
	assert.GreaterOrEqual(t, c.Arrived(), before)
	assert.Equal(t, c.ReadAt(), c.Arrived())
}
