package mockserver

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/stats"
)

// An Engine behaves like an inference server: it pays to read a prompt unless
// its prefix cache has it, and serves a bounded number of requests from a queue.
// A word is a token.
//
// With its usage it reports "timings": queue_wait_ms, execution_ms, total_ms,
// ttft_ms and tokens_per_s. Each comes from two of its own stamps: arrival,
// start of work, first token and end. GET /metrics gives its queue and its cache's hits, under vLLM's names.
type Engine struct {
	Prefill       time.Duration // to read 1,000 uncached tokens
	Decode        time.Duration // to make one token, the first included
	Slots         int           // requests served at once; default 1
	ContextTokens int           // longest prompt; 0 is no limit

	// BatchDecode is added to Decode for each other request that is under way when a request starts.
	BatchDecode time.Duration

	// Linger is how long a request whose client has left keeps its slot, at most until its answer would have ended.
	Linger time.Duration

	// One request in StallEvery gets its first token Stall late, and holds its slot meanwhile. 0 is none.
	StallEvery int
	Stall      time.Duration

	// Once in FreezeEvery, no stream gets a chunk for Freeze. 0 is never.
	FreezeEvery, Freeze time.Duration
}

type engine struct {
	Engine
	slots chan clock.Time // each free slot, as the time when it became free
	cache prefixCache

	started, waiting, running, promptTokens, cachedTokens atomic.Int64
}

func newEngine(cfg Engine) *engine {
	e := &engine{Engine: cfg, slots: make(chan clock.Time, max(cfg.Slots, 1))}
	for range cap(e.slots) {
		e.slots <- 0
	}
	return e
}

// progress holds the four stamps of a request.
type progress struct{ enqueued, started, firstToken, ended clock.Time }

// timings gives each duration as the difference of two stamps, raised to 0.
func (p progress) timings(tokens int) string {
	between := func(from, to clock.Time) float64 { return stats.Millis(max(to.Sub(from), 0)) }
	execution, ttft, rate := between(p.started, p.ended), "null", 0.0
	if p.firstToken != 0 {
		ttft = fmt.Sprint(between(p.enqueued, p.firstToken))
	}
	if execution > 0 {
		rate = float64(tokens) * 1000 / execution
	}
	return fmt.Sprintf(`{"queue_wait_ms":%v,"execution_ms":%v,"total_ms":%v,"ttft_ms":%s,"tokens_per_s":%v}`,
		between(p.enqueued, p.started), execution, between(p.enqueued, p.ended), ttft, rate)
}

func (e *engine) answer(x *exchange, q question, w wording, tokens int) error {
	words := strings.Fields(q.prompt)
	if len(words)/max(q.batch, 1) > cmp.Or(e.ContextTokens, len(words)) {
		return &rejection{http.StatusBadRequest, fmt.Sprintf("the prompt (%d tokens) exceeds the context size (%d tokens)", len(words), e.ContextTokens)}
	}
	x.accept()
	ctx, p := x.r.Context(), progress{enqueued: x.received}
	free, err := e.awaitSlot(ctx)
	if err != nil {
		return err
	}
	p.started = max(free, p.enqueued)
	decode := e.Decode + e.BatchDecode*time.Duration(e.running.Add(1)-1)
	var s Schedule
	defer func() {
		release := func() {
			e.running.Add(-1)
			e.slots <- cmp.Or(p.ended, clock.Now())
		}
		if left := min(e.Linger, p.started.Add(s.Due(tokens-1)).Sub(clock.Now())); p.ended == 0 && left > 0 {
			time.AfterFunc(left, release)
		} else {
			release()
		}
	}()

	cached := 0
	if !q.skipsCache {
		cached = e.cache.use(words)
	}
	e.promptTokens.Add(int64(len(words)))
	e.cachedTokens.Add(int64(cached))
	s = Schedule{First: e.Prefill*time.Duration(len(words)-cached)/1000 + decode, Gap: decode, Chunks: tokens}
	if e.StallEvery > 0 && e.started.Add(1)%int64(e.StallEvery) == 0 {
		s.First += e.Stall
	}
	t := tally{prompt: len(words), output: tokens, ofEngine: true, cached: cached}
	end := func() tally {
		p.ended = clock.Now()
		t.timings = p.timings(tokens)
		return t
	}
	if !q.stream {
		p.firstToken = p.started.Add(s.First)
		if err := x.clock.SleepUntil(ctx, p.started.Add(s.Due(tokens-1))); err != nil {
			return err
		}
		return x.whole(0, p.started, w.whole(end()))
	}
	return e.stream(ctx, x, s, &p, w.tokens(t), func() []byte { return w.tail(end()) })
}

// awaitSlot returns when the slot became free.
func (e *engine) awaitSlot(ctx context.Context) (clock.Time, error) {
	e.waiting.Add(1)
	defer e.waiting.Add(-1)
	select {
	case free := <-e.slots:
		return free, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// awaitThaw waits out the freeze that is under way, if one is.
func (e *engine) awaitThaw(ctx context.Context, c clock.Clock) error {
	if e.FreezeEvery <= 0 {
		return nil
	}
	now := clock.Now()
	if left := e.Freeze - now.Sub(0)%e.FreezeEvery; left > 0 {
		return c.SleepUntil(ctx, now.Add(left))
	}
	return nil
}

// writeMetrics writes a Prometheus page.
func (e *engine) writeMetrics(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for _, m := range []struct {
		name, kind string
		value      *atomic.Int64
	}{
		{"num_requests_waiting", "gauge", &e.waiting}, {"num_requests_running", "gauge", &e.running},
		{"prefix_cache_queries_total", "counter", &e.promptTokens}, {"prefix_cache_hits_total", "counter", &e.cachedTokens},
	} {
		fmt.Fprintf(w, "# TYPE vllm:%[1]s %[2]s\nvllm:%[1]s{model_name=%[3]q} %[4]d\n", m.name, m.kind, Model, m.value.Load())
	}
}

// stream goes through net/http, since the end of the answer is not known ahead.
func (e *engine) stream(ctx context.Context, x *exchange, s Schedule, p *progress, r reel, tail func() []byte) error {
	x.answered = true
	x.w.Header().Set("Content-Type", "text/event-stream")
	control, left := x.control(s, p.started), s.Chunks
	return x.play(ctx, s, p.started, r, nil, func(chunk []byte) error {
		if err := e.awaitThaw(ctx, x.clock); err != nil {
			return err
		}
		p.firstToken = cmp.Or(p.firstToken, clock.Now())
		if left--; left == 0 {
			chunk = append(chunk, tail()...)
		}
		if _, err := x.w.Write(chunk); err != nil {
			return err
		}
		return control.Flush()
	})
}
