package gates_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/mockserver"
)

func TestEveryPathwayUnderLoad(t *testing.T) {
	t.Parallel()
	type figures struct{ tokens, sound, underruns bool }
	atOnce(t, map[string]figures{
		"chat": {tokens: true}, "completions": {tokens: true}, "stt": {sound: true},
		"tts": {sound: true, underruns: true}, "realtime_tts": {sound: true, underruns: true}, "vajra_tts_stream": {sound: true, underruns: true},
	}, func(t *testing.T, has figures) {
		cfg := config(t, nil)
		_, cfg.Serving.Pathway, _ = strings.Cut(t.Name(), "/")
		cfg.Serving.InputTokens, cfg.STT.InputLength = 8, 200*time.Millisecond
		o := run(t, serving, cfg, report.Info)
		assert.Equal(t, report.Requests{Scheduled: 8, OK: 8}, o.Requests)
		assert.Equal(t, 8, o.Metrics["ttft_ms"].N)
		assert.Equal(t, o.Totals.Chunks-8, o.Metrics["itl_ms"].N)
		assert.Equal(t, has, figures{o.Totals.OutputTokensPerS != nil, o.Metrics["real_time_factor"].N == 8, o.Totals.Underruns != nil})
		assert.Equal(t, has.tokens, o.Metrics["server_queue_wait_ms"].N == 8)
	})
}

func TestOpenLoopIsDueAtItsRate(t *testing.T) {
	t.Parallel()
	for _, arrival := range []string{"constant", "poisson"} {
		mock := mockserver.New(mockserver.Config{})
		cfg := config(t, mock)
		cfg.Warmup, cfg.Serving.NumRequests, cfg.Serving.Rate, cfg.Serving.Arrival = false, 201, 200, arrival
		o := run(t, serving, cfg, report.Info)
		require.Len(t, o.lines, 201)
		assert.Len(t, mock.Records(), 201)
		assert.InDelta(t, time.Second, o.lines[200].Ready.Sub(o.lines[0].Ready), float64(time.Microsecond))
		for _, l := range o.lines {
			assert.GreaterOrEqual(t, l.Sent, l.Ready)
			assert.InDelta(t, l.Outputs[0].Sub(l.Ready).Seconds()*1000, *l.TTFT, 1e-6)
		}
	}
}

func TestOverloadShowsInTTFT(t *testing.T) {
	t.Parallel()
	// Two slots of 46.5 ms serve 43 a second. The queue is in the server, or else in the harness.
	atOnce(t, map[string]*int{"server_queue_wait_ms": nil, "slot_wait_ms": new(2)}, func(t *testing.T, concurrency *int) {
		cfg := config(t, nil)
		cfg.Engine.Slots, cfg.Engine.Prefill, cfg.Engine.Decode = 2, 0, 46500*time.Microsecond
		cfg.Serving.NumRequests, cfg.Serving.OutputTokens, cfg.Serving.Rate, cfg.Serving.Concurrency = 110, 1, 100, concurrency
		o := run(t, serving, cfg, report.Info)
		_, wait, _ := strings.Cut(t.Name(), "/")
		assert.Greater(t, *o.Metrics["ttft_ms"].P99, 1000.0)
		assert.Greater(t, *o.Metrics[wait].P99, 1000.0)
		assert.Less(t, *o.Totals.RequestsPerS, 43.1)
		assert.Equal(t, concurrency != nil, strings.Contains(joined(o.Warnings), "waited for a slot"))
	})
}

func TestFailuresAndObjectives(t *testing.T) {
	t.Parallel()
	oneInFour := func(n int) int { return n % 4 / 3 * http.StatusTooManyRequests }
	cfg := config(t, &fake{refuse: oneInFour, delay: after(20 * time.Millisecond)})
	cfg.Warmup, cfg.Update = false, true
	o := run(t, serving, cfg, report.Fail)
	assert.Regexp(t, `failed_fraction is 0.25, want at most 0 \(serving.max_failed_fraction\).*http 429: not now`, o.Reasons[0])
	assert.Len(t, o.Rounds, 1)
	assert.Empty(t, contents(t, cfg.BaselineDir))

	cfg.Update, cfg.Serving.MaxFailedFraction, cfg.Serving.SLO.TTFT = false, 0.25, time.Minute
	assert.Equal(t, new(0.75), run(t, serving, cfg, report.Pass).Totals.GoodputFraction)
	cfg.Serving.SLO.E2E = 10 * time.Millisecond
	o = run(t, serving, cfg, report.Fail)
	assert.Contains(t, o.Reasons[0], "serving.slo.e2e_ms")
	assert.Equal(t, new(0.0), o.Totals.GoodputFraction)
}

func TestFailedWarmUpDoesNotEndARunUnderLoad(t *testing.T) {
	t.Parallel()
	cfg := config(t, &fake{refuse: func(n int) int {
		if n < 3 {
			return http.StatusInternalServerError
		}
		return 0
	}})
	cfg.Update = true
	o := run(t, serving, cfg, report.Info)
	assert.Contains(t, joined(o.Warnings), "a warm-up request failed: http 500")
	assert.Equal(t, baseline.Prompt{Words: 128}, golden(t, o).Prompts["input"], "later runs must send the same work")
}

func TestServingAgainstABaseline(t *testing.T) {
	t.Parallel()
	cfg := config(t, &fake{})
	record(t, serving, cfg, steady)
	stored := contents(t, cfg.BaselineDir)
	cfg.Serving.OutputTokens = 5
	assert.Contains(t, run(t, serving, cfg, report.Info).Reasons[0], "output_tokens")
	cfg.Serving.OutputTokens = 4
	run(t, serving, cfg, report.Pass)
	cfg.URL, cfg.Update = serve(t, &fake{delay: after(slow)}), true
	assert.Contains(t, run(t, serving, cfg, report.Fail).Reasons[0], "ttft_ms p50")
	assert.Equal(t, stored, contents(t, cfg.BaselineDir))
}

func TestPromptsFileIsSentFreshAndPinned(t *testing.T) {
	t.Parallel()
	server := &fake{}
	cfg := config(t, server)
	cfg.Warmup, cfg.Serving.NumRequests = false, 3
	cfg.Serving.PromptsFile = write(t, "prompts.jsonl", `{"prompt":"one"}`+"\n"+`{"prompt":"two\nlines"}`)
	run(t, serving, cfg, report.Info)
	var texts []string
	for _, c := range server.completions() {
		_, text, _ := strings.Cut(c.prompt(), "] ")
		texts, c.Messages = append(texts, text), nil
		assert.Equal(t, completion{MaxTokens: 4, Temperature: new(0.0), TopK: 1, IgnoreEOS: true}, c)
	}
	assert.ElementsMatch(t, []string{"one", "two\nlines", "one"}, texts)

	cfg.URL = serve(t, &fake{context: 1})
	assert.Contains(t, joined(run(t, serving, cfg, report.Fail).Warnings), "lower the length of the prompts in serving.prompts_file")
	cfg.Serving.PromptsFile += ".missing"
	assert.Contains(t, run(t, serving, cfg, report.Fail).Reasons[0], "serving.prompts_file")
}

func TestSecondRunGetsNoCacheHit(t *testing.T) {
	t.Parallel()
	cfg := config(t, mockserver.New(mockserver.Config{Engine: &mockserver.Engine{Slots: 4}}))
	own := write(t, "prompts.txt", strings.Repeat("word ", 100))
	for _, cfg.Serving.PromptsFile = range []string{"", "", own, own} {
		o := run(t, serving, cfg, report.Info)
		require.Len(t, o.lines, 8)
		for _, l := range o.lines {
			assert.Equal(t, new(0), l.CachedTokens)
		}
	}
}

func TestLoadPastTheCertificateWarns(t *testing.T) {
	t.Parallel()
	cfg := config(t, &fake{delay: after(time.Second)})
	cfg.Warmup, cfg.Serving.NumRequests, cfg.Serving.Concurrency = false, 60, new(60)
	o := run(t, serving, cfg, report.Info)
	assert.Contains(t, joined(o.Warnings), "not certified: 60 requests were in flight, more than the default preflight's 50")
}
