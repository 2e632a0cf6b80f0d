package wire

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/clock"
)

// onBothPollers runs test on a socket that Go polls, and on one that is swept.
func onBothPollers(t *testing.T, test func(t *testing.T, c *Conn, peer net.Conn)) {
	for name, others := range map[string]int{"polled": 0, "swept": crowd} {
		t.Run(name, func(t *testing.T) {
			for range others {
				pair(t, clock.Clock{})
			}
			c, peer := pair(t, clock.Clock{})
			require.Equal(t, others > 0, c.socket.swept != nil)
			defer time.AfterFunc(30*time.Second, func() { _ = c.Close() }).Stop() // a hang becomes a failure
			test(t, c, peer)
		})
		assert.Zero(t, dialedSockets.Load())
	}
}

func TestTheKernelsStampSurvivesALateRead(t *testing.T) {
	onBothPollers(t, func(t *testing.T, c *Conn, peer net.Conn) {
		// The kernel takes a moment to begin stamping, and may put off a delivery.
		const late = 50 * time.Millisecond
		for range 100 {
			before := clock.Now()
			put(t, peer, "a")
			time.Sleep(late)
			expect(t, c, "a")
			require.GreaterOrEqual(t, c.Arrived(), before.Add(-20*time.Microsecond))
			if c.ReadAt().Sub(c.Arrived()) > late*9/10 {
				return
			}
		}
		t.Error("every stamp moved with its read")
	})
}

func TestDeadlines(t *testing.T) {
	onBothPollers(t, func(t *testing.T, c *Conn, peer net.Conn) {
		for _, wait := range []time.Duration{-time.Second, 5 * time.Millisecond} {
			deadline := time.Now().Add(wait)
			require.NoError(t, c.SetDeadline(deadline))
			_, err := c.Read(make([]byte, 1))
			require.ErrorIs(t, err, os.ErrDeadlineExceeded)
			assert.False(t, time.Now().Before(deadline))
		}
		require.NoError(t, c.SetDeadline(time.Now().Add(20*time.Millisecond)))
		_, err := c.Write(make([]byte, 32<<20))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)

		require.NoError(t, c.SetDeadline(time.Time{}))
		put(t, peer, "a")
		expect(t, c, "a")
	})
}

func TestCloseEndsAReadAndAWrite(t *testing.T) {
	onBothPollers(t, func(t *testing.T, c *Conn, peer net.Conn) {
		errs := make(chan error)
		go func() { _, err := c.Read(make([]byte, 1)); errs <- err }()
		go func() { _, err := c.Write(make([]byte, 32<<20)); errs <- err }()
		expect(t, peer, "\x00")
		require.NoError(t, c.Close())
		require.ErrorIs(t, <-errs, net.ErrClosed)
		require.ErrorIs(t, <-errs, net.ErrClosed)
		assert.Zero(t, c.TryWrite([]byte("a")))
	})
}

func TestALargeWriteComesBackWhole(t *testing.T) {
	sent := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	onBothPollers(t, func(t *testing.T, c *Conn, peer net.Conn) {
		var running sync.WaitGroup
		defer running.Wait()
		taken := c.TryWrite(sent)
		assert.Less(t, taken, len(sent))
		running.Go(func() { _, err := c.Write(sent[taken:]); assert.NoError(t, err) })
		running.Go(func() { _, _ = io.CopyN(peer, peer, int64(len(sent))); _ = peer.Close() })
		got, err := io.ReadAll(c)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(sent, got))
	})
}

func TestDataFollowedByFIN(t *testing.T) {
	onBothPollers(t, func(t *testing.T, c *Conn, peer net.Conn) {
		assert.False(t, c.HungUp())
		put(t, peer, "last words")
		require.NoError(t, peer.Close())
		require.Eventually(t, c.HungUp, 10*time.Second, time.Millisecond)
		got, err := io.ReadAll(c)
		require.NoError(t, err)
		assert.Equal(t, "last words", string(got))
	})
}

func TestTLSOnTop(t *testing.T) {
	srv := httptest.NewTLSServer(nil)
	srv.Close() // only its certificate is wanted
	onBothPollers(t, func(t *testing.T, c *Conn, peer net.Conn) {
		go func() { s := tls.Server(peer, srv.TLS); _, _ = io.Copy(s, s) }()
		secure := tls.Client(c, &tls.Config{InsecureSkipVerify: true})
		for range 200 {
			before := c.Arrived()
			put(t, secure, "ping")
			expect(t, secure, "ping")
			require.Greater(t, c.Arrived(), before)
		}
	})
}

func TestReadAndTryWriteAllocateNothing(t *testing.T) {
	onBothPollers(t, func(t *testing.T, c *Conn, peer net.Conn) {
		buf, moved := make([]byte, 8), 0
		assert.Zero(t, testing.AllocsPerRun(99, func() {
			n, _ := peer.Read(buf[:c.TryWrite(buf[:1])])
			_, _ = peer.Write(buf[:n])
			n, _ = c.Read(buf)
			moved += n
		}))
		assert.Equal(t, 100, moved)
	})
}
