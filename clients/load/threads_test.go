package load

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
)

const answer = `data: {"choices":[{"delta":{"content":"a"}}]}` + "\n\ndata: [DONE]\n\n"

// serveWithThreads answers in 10 ms. Each thread serves one connection until it is
// closed, and never times out, so a request behind an idle connection would wait for good.
func serveWithThreads(t *testing.T, threads int, keepAlive bool) (url string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	serve := func(c net.Conn) {
		defer c.Close()
		in := bufio.NewReader(c)
		for {
			r, err := http.ReadRequest(in)
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, r.Body)
			time.Sleep(10 * time.Millisecond)
			if !keepAlive {
				fmt.Fprint(c, "HTTP/1.0 200 OK\r\n\r\n"+answer)
				return
			}
			fmt.Fprintf(c, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(answer), answer)
		}
	}
	for range threads {
		go func() {
			for c, err := l.Accept(); err == nil; c, err = l.Accept() {
				serve(c)
			}
		}()
	}
	return "http://" + l.Addr().String()
}

// sortedTTFTs runs plan, and requires that every request succeeds.
func sortedTTFTs(t *testing.T, url string, plan Plan) (ttfts []time.Duration) {
	c, err := clients.New("chat", clients.Config{URL: url, PortableClock: plan.PortableClock})
	require.NoError(t, err)
	defer c.Close()
	plan.Timeout = 20 * time.Second
	plan.Request = func(i int) clients.Request { return clients.Request{ID: i, Prompt: "p"} }
	for _, rec := range Run(t.Context(), c, plan) {
		require.Empty(t, rec.Error)
		ttfts = append(ttfts, rec.Outputs[0].Sub(rec.Origin()))
	}
	slices.Sort(ttfts)
	return ttfts
}

func TestNoRequestWaitsBehindAnIdleConnection(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: takes seconds")
	}
	const n = 30
	for _, threads := range []int{1, 2, 4} {
		for _, keepAlive := range []bool{true, false} {
			t.Run(fmt.Sprintf("%d threads, keep-alive %v", threads, keepAlive), func(t *testing.T) {
				t.Parallel()
				url := serveWithThreads(t, threads, keepAlive)
				ttfts := sortedTTFTs(t, url, Plan{Requests: n, Arrivals: Poisson(n, 20, uint64(threads)), PortableClock: threads == 2})
				t.Logf("median %v, greatest %v", ttfts[n/2], ttfts[n-1])
				assert.Less(t, ttfts[n/4], 200*time.Millisecond)

				sortedTTFTs(t, url, Plan{Requests: 6, Arrivals: make([]time.Duration, 6)})
				sortedTTFTs(t, url, Plan{Requests: 12, Concurrency: 6})
			})
		}
	}
}

func TestAServerWithRoomKeepsItsConnections(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: takes seconds")
	}
	const n = 600
	var opened atomic.Int64
	srv := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(30 * time.Millisecond) // even the headers are late
		fmt.Fprint(w, answer)
	}))
	srv.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	srv.Start()
	defer srv.Close()
	sortedTTFTs(t, srv.URL, Plan{Requests: n, Arrivals: Poisson(n, 400, 1), Concurrency: 40})
	t.Logf("%d connections", opened.Load())
	assert.Less(t, opened.Load(), int64(n/3))
}
