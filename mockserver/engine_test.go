package mockserver

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	must "github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/clock"
)

// inBubble runs test on a fake clock, moved on to the present so that stamps are positive.
func inBubble(t *testing.T, test func(*testing.T)) {
	present := time.Now().Round(0)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(present))
		test(t)
	})
}

func timingsOf(queue, execution, total int, ttft string, rate float64) string {
	return fmt.Sprintf(`{"queue_wait_ms":%d,"execution_ms":%d,"total_ms":%d,"ttft_ms":%s,"tokens_per_s":%v}`, queue, execution, total, ttft, rate)
}

func TestEachTimingComesFromTwoStamps(t *testing.T) {
	const ms = clock.Time(time.Millisecond)
	assert.Equal(t, timingsOf(4000, 1000, 5000, "4100", 50), progress{0, 4000 * ms, 4100 * ms, 5000 * ms}.timings(50), "queued")
	assert.Equal(t, timingsOf(10, 20, 30, "null", 0), progress{0, 10 * ms, 0, 30 * ms}.timings(0), "no token")
	assert.Equal(t, timingsOf(0, 150, 100, "20", 20), progress{100 * ms, 50 * ms, 120 * ms, 200 * ms}.timings(3), "out of order")
}

func complete(h *Handler, prompt string, stream bool) string {
	return serve(h, "POST", completionsPath,
		fmt.Sprintf(`{"model":"m","prompt":%q,"max_tokens":4,"stream":%v,"stream_options":{"include_usage":true}}`, prompt, stream)).Body.String()
}

func TestTheEnginePaysOnlyForWhatIsNotCached(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		h := New(Config{Engine: &Engine{Prefill: time.Second, Decode: 10 * time.Millisecond, ContextTokens: 100}, PortableClock: true})
		prompt := strings.Repeat("a ", 100)
		for _, c := range []struct {
			prompt string
			cached int
		}{{prompt, 0}, {prompt, 99}, {prompt[:80] + strings.Repeat("b ", 60), 32}, {"b " + prompt[2:], 0}} {
			answer := complete(h, c.prompt, true)
			assert.Contains(t, answer, fmt.Sprintf(`"cached_tokens":%d}`, c.cached))
			assert.Contains(t, answer, fmt.Sprintf(`"ttft_ms":%d,`, 100-c.cached+10))
		}
		assert.Contains(t, complete(h, prompt+"a", true), "exceeds the context size")
	})
}

func TestTheEngineQueuesInOrder(t *testing.T) {
	for _, stream := range []bool{true, false} {
		inBubble(t, func(t *testing.T) {
			h := New(Config{Engine: &Engine{Decode: 25 * time.Millisecond, Slots: 2}, PortableClock: true})
			var requests sync.WaitGroup
			for _, wait := range []int{0, 0, 80, 80, 160} {
				requests.Go(func() {
					assert.Contains(t, complete(h, "p", stream), timingsOf(wait, 100, wait+100, fmt.Sprint(wait+25), 40))
				})
				time.Sleep(10 * time.Millisecond)
			}
			requests.Wait()
		})
	}
}

func TestAClientThatStopsReadingGivesUpItsSlot(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		h := New(Config{Engine: &Engine{}, PortableClock: true})
		client, server := net.Pipe()
		defer client.Close()
		l := &listener{ctx: t.Context(), conns: make(chan net.Conn, 1)}
		l.conns <- server
		go func() { _ = http.Serve(pipeListener{l}, h) }()
		req, err := http.NewRequest(http.MethodPost, "http://mock"+completionsPath, strings.NewReader(streamed))
		must.NoError(t, err)
		req.Header.Set("Content-Type", "application/json")
		must.NoError(t, req.Write(client))
		synctest.Wait()

		time.Sleep(writeWait + time.Second)
		assert.Contains(t, complete(h, "p", true), `"queue_wait_ms":0,`)
	})
}

type pipeListener struct{ *listener }

func (pipeListener) Close() error { return nil }

func TestTheEnginePlantsAStallAndAFreeze(t *testing.T) {
	took := func(h *Handler) time.Duration {
		began := time.Now()
		complete(h, "p", true)
		return time.Since(began)
	}
	const ms = time.Millisecond
	inBubble(t, func(t *testing.T) {
		h := New(Config{Engine: &Engine{Decode: 10 * ms, StallEvery: 3, Stall: 300 * ms}, PortableClock: true})
		assert.Equal(t, []time.Duration{40 * ms, 40 * ms, 340 * ms, 40 * ms}, []time.Duration{took(h), took(h), took(h), took(h)})

		h = New(Config{Engine: &Engine{Decode: 10 * ms, FreezeEvery: time.Second, Freeze: 100 * ms}, PortableClock: true})
		time.Sleep(2*time.Second - 15*ms - clock.Now().Sub(0)%time.Second)
		assert.Equal(t, []time.Duration{115 * ms, 40 * ms}, []time.Duration{took(h), took(h)})
	})
}
