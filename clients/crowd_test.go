package clients

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// amongMany holds so many connections open that the test's own are read by a poll loop.
func amongMany(t *testing.T) {
	c := open(t, "chat", serveRaw(t, peer.awaitClose), Config{})
	require.NoError(t, c.Connect(t.Context(), 100))
}

func TestCasesAmongManyConnections(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: waits out a stall")
	}
	amongMany(t)
	for _, c := range streamCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			checkOverASocket(t, c, Config{Model: "m"}, 3*time.Millisecond)
		})
	}
}

// Each answer has pauses in which the loop reads, and a rush that it must hand on.
func TestLongAnswersAmongManyConnections(t *testing.T) {
	const paced, rushed = 10, 2000
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		send := func(text string) {
			_, _ = io.WriteString(w, text)
			_ = http.NewResponseController(w).Flush()
			time.Sleep(2 * time.Millisecond)
		}
		for range paced {
			send(tokenEvent)
		}
		send(tokenEvent[:20])
		send(tokenEvent[20:] + strings.Repeat(tokenEvent, rushed-1))
		send(finishEvent + doneEvent)
	})
	amongMany(t)
	for name, start := range map[string]func(http.Handler) *httptest.Server{"plain": httptest.NewServer, "TLS": httptest.NewTLSServer} {
		t.Run(name, func(t *testing.T) {
			srv := start(handler)
			defer srv.Close()
			c := open(t, "chat", srv.URL, Config{TLS: &tls.Config{InsecureSkipVerify: true}})
			var streams sync.WaitGroup
			for range 8 {
				streams.Go(func() {
					for range 3 {
						rec := ask(c)
						assert.Empty(t, rec.Error)
						assert.Len(t, rec.Outputs, paced+rushed)
						assert.False(t, rec.Resent)
					}
				})
			}
			streams.Wait()
		})
	}
}
