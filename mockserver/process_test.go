package mockserver

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	must "github.com/stretchr/testify/require"
)

func listens(url string) bool {
	c, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err == nil {
		_ = c.Close()
	}
	return err == nil
}

func TestStartAndClose(t *testing.T) {
	p, err := Start(t.Context(), Config{Text: Schedule{Chunks: 3}})
	must.NoError(t, err)
	defer p.Close()
	got := ask(t.Context(), newClient(t, "chat", p.URL), 5)
	must.Empty(t, got.Error)
	records, err := p.Records(t.Context())
	must.NoError(t, err)
	must.Len(t, records, 1)
	assert.Len(t, records[0].Sent, 3)
	const conversion = float64(100 * time.Microsecond)
	assert.InDelta(t, float64(got.Sent+got.Ended)/2, float64(records[0].Received), float64(got.Ended-got.Sent)/2+conversion, "one clock for both processes")

	busy := Config{Addr: strings.TrimPrefix(p.URL, "http://")}
	_, err = Start(t.Context(), busy)
	must.ErrorContains(t, err, "cannot listen: listen tcp "+busy.Addr)
	_, err = Listen(busy)
	must.ErrorContains(t, err, "cannot listen")

	must.NoError(t, p.Close())
	must.NoError(t, p.Close())
	assert.True(t, p.cmd.ProcessState.Exited())
}

func TestAConnectionServesOneAnswerAfterAnother(t *testing.T) {
	const first = 40 * time.Millisecond
	p, err := Start(t.Context(), Config{Text: Schedule{First: first, Chunks: 3}})
	must.NoError(t, err)
	defer p.Close()
	client := newClient(t, "chat", p.URL)
	for id := range 3 {
		got := ask(t.Context(), client, id)
		must.Empty(t, got.Error)
		assert.Len(t, got.Outputs, 3)
		assert.False(t, got.Resent)
	}
	records, err := p.Records(t.Context())
	must.NoError(t, err)
	must.Len(t, records, 3)
	for _, r := range records {
		assert.GreaterOrEqual(t, r.Sent[0]-r.Received, Stamp(first))
	}
}

func TestTheMockDiesWithAKilledParent(t *testing.T) {
	const asParent = "_TARE_TEST_MOCK_PARENT"
	if os.Getenv(asParent) != "" {
		p, err := Start(t.Context(), Config{})
		must.NoError(t, err)
		fmt.Println(p.URL)
		_, _ = io.Copy(io.Discard, os.Stdin)
		must.NoError(t, p.Close())
		return
	}
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), asParent+"=1")
	_, err := parent.StdinPipe()
	must.NoError(t, err)
	out, err := parent.StdoutPipe()
	must.NoError(t, err)
	must.NoError(t, parent.Start())
	url, _, err := bufio.NewReader(out).ReadLine()
	must.NoError(t, err)
	must.True(t, listens(string(url)), "%s", url)

	must.NoError(t, parent.Process.Kill())
	must.Error(t, parent.Wait())
	assert.Eventually(t, func() bool { return !listens(string(url)) }, 10*time.Second, 10*time.Millisecond)
}

func TestCloseEndsABlockedAnswer(t *testing.T) {
	srv, err := Listen(Config{Text: Schedule{Chunks: mostTokens}})
	must.NoError(t, err)
	resp, err := http.Post(srv.URL+completionsPath, "application/json", strings.NewReader(streamed))
	must.NoError(t, err)
	defer resp.Body.Close()
	awaitStall(t, srv.Handler)
	srv.Close()
	assert.Eventually(t, func() bool {
		stacks := make([]byte, 1<<20)
		return !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "(*exchange).play")
	}, 10*time.Second, 10*time.Millisecond)
}

func TestPlaybackAllocatesNothingForAChunk(t *testing.T) {
	allocations := func(chunks int) float64 {
		srv, err := Listen(Config{Text: Schedule{Gap: 10 * time.Microsecond, Chunks: chunks}})
		must.NoError(t, err)
		defer srv.Close()
		if !srv.clock.Tuned() {
			t.Skip("the portable path makes a timer for each chunk")
		}
		c := newClient(t, "chat", srv.URL)
		return testing.AllocsPerRun(5, func() { assert.Len(t, ask(t.Context(), c, 1).Outputs, chunks) })
	}
	assert.Less(t, allocations(410)-allocations(10), 40.0, "only the client's lists of stamps may grow")
}
