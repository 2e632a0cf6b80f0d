package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/clock"
)

// A collector gathers so many bytes. It takes reads of an even size, and leaves the others to Step.
type collector struct {
	conn    *Conn
	want    int
	got     []byte
	err     error
	offered atomic.Int64
}

func (c *collector) Step() bool {
	for buf := make([]byte, 100); len(c.got) < c.want; {
		n, err := c.conn.Read(buf[:min(len(buf), c.want-len(c.got))])
		c.got = append(c.got, buf[:n]...)
		if errors.Is(err, ErrWouldBlock) {
			return false
		}
		if c.err = err; err != nil {
			break
		}
	}
	return true
}

func (c *collector) Take(p []byte, _, _ clock.Time) (taken, done bool) {
	c.offered.Add(1)
	if len(p)%2 == 1 || len(c.got)+len(p) > c.want {
		return false, false
	}
	c.got = append(c.got, p...)
	return true, len(c.got) == c.want
}

func TestPumpsLoseAndRepeatNothing(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	sent := make([]byte, 600_000)
	_, _ = source.Read(sent)
	onBothPollers(t, func(t *testing.T, c *Conn, peer net.Conn) {
		go func() {
			sizes := rand.New(rand.NewPCG(1, 2))
			for rest := sent; len(rest) > 0; time.Sleep(200 * time.Microsecond) {
				n, err := peer.Write(rest[:min(len(rest), 1+sizes.IntN(1<<sizes.IntN(15)))])
				assert.NoError(t, err)
				rest = rest[n:]
			}
			_ = peer.Close()
		}()
		var got []byte
		offered := int64(0)
		for ended := false; !ended; { // each pump but the last stops within a read
			sink := &collector{conn: c, want: 7001}
			c.Pump(sink)
			got = append(got, sink.got...)
			offered += sink.offered.Load()
			if ended = sink.err != nil; ended {
				require.ErrorIs(t, sink.err, io.EOF)
			}
		}
		assert.True(t, bytes.Equal(sent, got))
		assert.Equal(t, c.socket.swept != nil, offered > 0, "only a loop offers reads")
	})
}

func TestADeadlineOrACloseEndsAPump(t *testing.T) {
	onBothPollers(t, func(t *testing.T, c *Conn, _ net.Conn) {
		sink := &collector{conn: c, want: 1}
		require.NoError(t, c.SetReadDeadline(time.Now().Add(5*time.Millisecond)))
		c.Pump(sink)
		require.ErrorIs(t, sink.err, os.ErrDeadlineExceeded)

		require.NoError(t, c.SetReadDeadline(time.Time{}))
		time.AfterFunc(5*time.Millisecond, func() { _ = c.Close() })
		c.Pump(sink)
		require.ErrorIs(t, sink.err, net.ErrClosed)
	})
}

func TestManySocketsAreSpreadOverLoops(t *testing.T) {
	const most = 16
	MostLoops.Store(most)
	defer MostLoops.Store(0)
	early, peer := pair(t, clock.Clock{})
	used := map[*loop]int{}
	for range crowd + perLoop(most) + 10 {
		c, peer := pair(t, clock.Clock{})
		if s := c.socket.swept; s != nil {
			used[s.loop]++
			put(t, peer, "a")
			expect(t, c, "a")
		}
	}
	assert.Len(t, used, 2)

	put(t, peer, "before")
	early.Reuse()
	assert.NotNil(t, early.socket.swept, "one that was opened among few joins a loop")
	expect(t, early, "before")
}
