package clients

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAConnectionServesAgain(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		c := open(t, "chat", serveRaw(t, func(p peer) {
			for p.request() != nil {
				p.send(goodAnswer)
			}
		}), cfg)
		require.NoError(t, c.Connect(t.Context(), 2))
		for range 10 {
			require.Empty(t, ask(c).Error)
		}
		// The server cannot count them: the kernel completes a connection, and one that
		// carries no request may not have been accepted yet.
		assert.EqualValues(t, 2, c.pool.opened.Load())
	})
}

func TestACloseAfterEachStreamIsNoFailure(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		for name, c := range map[string]struct {
			answer string
			linger func(peer)
		}{
			"at once":        {goodAnswer, func(peer) {}},
			"a little later": {goodAnswer, func(peer) { time.Sleep(20 * time.Millisecond) }},
			"llama.cpp behind a forwarder, which reads on": {
				strings.Replace(goodAnswer, "\r\n", "\r\nServer: llama.cpp\r\n", 1), func(p peer) { p.request() }},
		} {
			var seen atomic.Int64
			client := open(t, "chat", serveRaw(t, func(p peer) {
				if p.request() != nil {
					seen.Add(1)
					p.send(c.answer)
					c.linger(p)
				}
			}), cfg)
			for range 10 {
				require.Empty(t, ask(client).Error, name)
			}
			assert.EqualValues(t, 10, seen.Load(), name)
		}
	})
}

func TestACloseWhileIdleIsNoFailure(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		for served := range 3 {
			var conns, seen atomic.Int64
			closed := make(chan struct{})
			c := open(t, "chat", serveRaw(t, func(p peer) {
				first := conns.Add(1) == 1
				for n := 0; (!first || n < served) && p.request() != nil; n++ {
					seen.Add(1)
					p.send(goodAnswer)
				}
				if first {
					_ = p.Close()
					close(closed)
				}
			}), cfg)
			require.NoError(t, c.Connect(t.Context(), 1))
			for range served {
				require.Empty(t, ask(c).Error)
			}
			<-closed
			require.Empty(t, ask(c).Error)
			assert.EqualValues(t, served+1, seen.Load())
		}
	})
}

func TestARequestThatWasReadAndDroppedFailsOnce(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		for dropped := range 3 {
			var seen atomic.Int64
			c := open(t, "chat", serveRaw(t, func(p peer) {
				for p.request() != nil && int(seen.Add(1)) != dropped+1 {
					p.send(goodAnswer)
				}
			}), cfg)
			require.NoError(t, c.Connect(t.Context(), 1))
			for i := range 5 {
				rec := ask(c)
				assert.Equal(t, i != dropped, rec.OK(), "request %d with %d dropped: %s", i, dropped, rec.Error)
				assert.False(t, rec.Resent)
			}
			assert.EqualValues(t, 5, seen.Load())
		}
	})
}

// endless serves head, and then unit until the client leaves.
func endless(t *testing.T, head, unit string, sent *atomic.Int64) string {
	block := strings.Repeat(unit, 1+32<<10/len(unit))
	return serveRaw(t, func(p peer) {
		p.request()
		for ok := p.send(head); ok; ok = p.send(block) {
			sent.Add(int64(len(block)))
		}
	})
}

func TestSizeLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: reads up to every limit")
	}
	long := strings.Repeat("x", 1000)
	for name, c := range map[string]struct{ pathway, head, unit, want string }{
		"header":     {"chat", "HTTP/1.1 200 OK\r\nX: ", "x", "response header is past the limit of 1 MiB"},
		"interim":    {"chat", "", "HTTP/1.1 103 " + long + "\r\n\r\n", "response header is past the limit of 1 MiB"},
		"upgrade":    {"stt", "HTTP/1.1 101 OK\r\nX: ", "x", "response header is past the limit of 1 MiB"},
		"line":       {"chat", plainHead, "x", "a line is past the limit of 8 MiB"},
		"event":      {"chat", plainHead, "data: " + long + "\n", "an event is past the limit of 8 MiB"},
		"gzip":       {"chat", "HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n", gzipped(strings.Repeat(long, 1000)), "a line is past"},
		"chunks":     {"chat", plainHead, data(`{"choices":[{"text":"a"}]}`), "limit of 131072 chunks"},
		"body":       {"completions", plainHead, "x", "the body is past the limit of 16 MiB"},
		"WAV header": {"tts", plainHead + wavHead[:12] + "LIST\xff\xff\xff\xff", "x", "WAV header is past"},
		"refusal":    {"chat", "HTTP/1.0 500 X\r\n\r\n", "x", "http 500: xxx"},
	} {
		t.Run(name, func(t *testing.T) {
			var sent atomic.Int64
			rec := ask(open(t, c.pathway, endless(t, c.head, c.unit, &sent), Config{Unstreamed: true}))
			assert.Contains(t, rec.Error, c.want)
			assert.LessOrEqual(t, len(rec.Error), maxErrorText)
			assert.Less(t, sent.Load(), int64(64<<20), "the limit, and what the sockets hold")
		})
	}
}

func TestTheLimitOfAWholeAnswer(t *testing.T) {
	_, err := (&conn{received: maxStream + 1, limit: maxStream}).Read(nil)
	require.ErrorContains(t, err, "the answer is past the limit of 1024 MiB")

	body, err := decode("gzip", strings.NewReader(gzipped("ab")))
	require.NoError(t, err)
	body.(*gzipBody).decoded = maxStream - 1
	_, err = readAll(body, maxJSONBody)
	require.ErrorContains(t, err, "the answer is past the limit of 1024 MiB")
}

func TestARequestEndsAtItsDeadline(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		check := func(pathway, url string) {
			began := time.Now()
			rec := askWithin(open(t, pathway, url, cfg), 50*time.Millisecond)
			assert.Equal(t, CauseTimeout, rec.Cause, fmt.Sprint(pathway, ": ", rec.Error))
			assert.Less(t, time.Since(began), 5*time.Second)
		}
		check("chat", endless(t, plainHead, ": still here\n\n", new(atomic.Int64)))
		for _, p := range Pathways() {
			check(p.Name, serveRaw(t, peer.awaitClose))
			if p.Paced {
				check(p.Name, serveSocket(t, new(heard), created))
			}
		}
	})
}
