package gates_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/progress"
)

// paysOnce returns a server that takes some time for each value at a path of a body that it has not seen.
func paysOnce(path string, cost *atomic.Int64) http.Handler {
	var seen sync.Map
	return scripted("", func(t *turn) {
		if v := t.body.Get(path); v.Exists() {
			if _, cached := seen.LoadOrStore(v.Raw, true); !cached {
				time.Sleep(time.Duration(cost.Load()))
			}
		}
	})
}

func requestsWith(t *testing.T, part func(i int) string) (path string) {
	var lines strings.Builder
	for i := range 4 {
		fmt.Fprintf(&lines, `{"max_tokens":4,"messages":[{"role":"user","content":[{"type":"text","text":"a"},%s]}]}`+"\n", part(i))
	}
	return write(t, "log.jsonl", lines.String())
}

func imagePart(i int) string {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, 20+i, 20))) // a buffer takes it
	return `{"type":"image_url","image_url":{"url":"data:image/png;base64,` + base64.StdEncoding.EncodeToString(file.Bytes()) + `"}}`
}

func TestASlowerVisionEncoderFailsThoughItCaches(t *testing.T) {
	t.Parallel()
	var cost atomic.Int64
	cfg := config(t, paysOnce("messages.0.content.1", &cost))
	cfg.Serving.RequestsFile, cfg.Serving.NumRequests, cfg.Serving.MaxRounds = requestsWith(t, imagePart), 4, 3
	record(t, serving, cfg, steady)
	cost.Store(int64(slow))
	o := run(t, serving, cfg, report.Fail)
	for _, line := range o.lines {
		assert.GreaterOrEqual(t, *line.TTFT, 400.0, "every round pays")
	}
}

func TestARunThatMayHaveMeasuredACacheCannotPass(t *testing.T) {
	t.Parallel()
	type doubtCase struct {
		part func(int) string
		cost time.Duration
		want string
	}
	atOnce(t, map[string]doubtCase{
		"media at a URL":   {func(int) string { return `{"type":"image_url","image_url":{"url":"http://127.0.0.1:1/a"}}` }, 0, "cannot make new in each round"},
		"an unknown cache": {func(i int) string { return fmt.Sprintf(`{"type":"text","text":"%d"}`, i) }, 3 * slow, "far cheaper than the first"},
	}, func(t *testing.T, c doubtCase) {
		var cost atomic.Int64
		cfg := config(t, paysOnce("messages.0.content.1", &cost))
		cfg.Target, cfg.Serving.ThroughputLimitPct = "remote", 100
		cfg.Serving.RequestsFile, cfg.Serving.NumRequests, cfg.Serving.MaxRounds = requestsWith(t, c.part), 4, 3
		record(t, serving, cfg, func(series string, _ int) float64 {
			return map[bool]float64{true: 1, false: 5000}[strings.HasSuffix(series, "per_s")]
		})
		cost.Store(int64(c.cost))
		cfg.URL = serve(t, paysOnce("messages.0.content.1", &cost))
		o := run(t, serving, cfg, report.Inconclusive)
		assert.Contains(t, joined(o.Reasons), c.want)
		assert.Equal(t, o.Doubts, o.Reasons)
	})
}

func TestAnOlderBaselineGatesTheWorkThatItWasMadeOf(t *testing.T) {
	t.Parallel()
	var delay, turns atomic.Int64
	cfg := config(t, scripted("", func(t *turn) {
		time.Sleep(time.Duration(delay.Load()))
		turns.Store(t.body.Get("messages.#").Int())
		t.tokens = 4
	}))
	cfg.Serving.NumRequests, cfg.Serving.MaxRounds, cfg.Warmup, cfg.Update = 4, 3, false, true
	cfg.Serving.RequestsFile = write(t, "talk.jsonl", `{"id":1,"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"}]}`)
	o := run(t, serving, cfg, report.Info)
	assert.EqualValues(t, 1, turns.Load(), "a conversation of one turn")

	file := golden(t, o)
	file.Workload["input"] = "requests e74b731080f39cce" // as commit 8e2cbc0 has it
	cfg.BaselineDir, cfg.Update = t.TempDir(), false
	require.NoError(t, baseline.Store{Dir: cfg.BaselineDir}.Reset(file.Key, file.Prompts, file.Runs[0]))
	delay.Store(int64(2 * slow))
	o = run(t, serving, cfg, report.Fail)
	assert.EqualValues(t, 2, turns.Load(), "both messages in one request")
	assert.Contains(t, joined(o.Warnings), "read this file otherwise")
}

func TestTheAccountComesBeforeAnyLoad(t *testing.T) {
	t.Parallel()
	server := &fake{}
	cfg := config(t, server)
	cfg.Serving.RequestsFile = write(t, "log.jsonl", `{"timestamp":0,"prompt":"a","max_tokens":1,"status":200}`+"\n"+`{"timestamp":0.25,"prompt":"b","max_tokens":1}`)
	var said []string
	meter := &progress.Meter{Say: func(line string) {
		assert.Empty(t, server.completions())
		said = append(said, line)
	}}
	o := runIn(progress.With(t.Context(), meter), t, serving, cfg, report.Info)
	assert.Contains(t, joined(said), "from JSONL: it has 2 entries to send, which span 250ms as recorded, with times in seconds")
	assert.Contains(t, joined(said), `time from "timestamp" (2); sent "prompt" (2), "max_tokens" (2); left out "status" (1)`)
	assert.Subset(t, o.Notes, said)
}

func TestEntriesForOtherEndpointsAreSkippedWhateverTheyHold(t *testing.T) {
	t.Parallel()
	cfg := config(t, nil)
	cfg.Serving.Pathway = "completions"
	cfg.Serving.RequestsFile = write(t, "log.jsonl", `{"url":"/v1/rerank","body":{"query":"a","documents":["b"]}}
{"url":"/v1/chat/completions","body":{"messages":[{"role":"user","content":"a"}]}}
{"url":"/v1/completions","body":{"prompt":"a","max_tokens":2}}
`)
	o := run(t, serving, cfg, report.Info)
	assert.Contains(t, o.text, "entries for another endpoint (2)")
	assert.Zero(t, o.Requests.Failed)
}

func TestOneRefusedEntryIsOneFailedRequest(t *testing.T) {
	t.Parallel()
	for _, warmup := range []bool{true, false} {
		cfg := config(t, scripted("", func(t *turn) {
			if t.body.Get("temperature").Num > 2 {
				t.status, t.message = http.StatusBadRequest, "temperature 7 is not supported"
			}
		}))
		cfg.Warmup, cfg.Serving.MaxFailedFraction, cfg.Serving.NumRequests, cfg.Serving.Concurrency = warmup, 0.05, 40, new(1)
		cfg.Serving.RequestsFile = write(t, "log.jsonl", `{"prompt":"a","temperature":7}`+strings.Repeat("\n"+`{"prompt":"a","max_tokens":1}`, 39))
		o := run(t, serving, cfg, report.Info)
		assert.Equal(t, []int{39, 1}, []int{o.Requests.OK, o.Requests.Failed})
		assert.NotContains(t, o.text, "reasoning")
	}
}

func TestCachedTokensThatAreLeftOutOfTheCountAreNoCut(t *testing.T) {
	t.Parallel()
	for _, cuts := range []bool{false, true} {
		var systems sync.Map
		cfg := config(t, scripted("", func(t *turn) {
			texts := t.body.Get("messages.#.content").Array()
			last := len(strings.Fields(texts[len(texts)-1].Str))
			if _, cached := systems.LoadOrStore(texts[0].Str, true); len(texts) > 1 && cached && !cuts {
				t.prompt = &last
			} else if len(texts) > 1 {
				*t.prompt += last
			}
			if cuts {
				*t.prompt = min(*t.prompt, 1500)
			}
		}))
		cfg.Serving.PrefixTokens = 2000
		if cuts {
			assert.Contains(t, run(t, serving, cfg, report.Fail).Reasons[0], "cuts the prompt short")
		} else {
			assert.Contains(t, joined(run(t, serving, cfg, report.Info).Warnings), "counted 7 prompts short, and a fresh one as long in full")
		}
	}
}

func TestUsersWaitAsARefusalTellsThem(t *testing.T) {
	t.Parallel()
	cfg := config(t, scripted("", func(t *turn) {
		t.status = http.StatusTooManyRequests
		t.header.Set("Retry-After-Ms", "300")
	}))
	cfg.Warmup, cfg.Serving.Concurrency = false, new(4)
	o := run(t, serving, cfg, report.Fail)
	assert.GreaterOrEqual(t, o.lines[7].Sent.Sub(o.lines[0].Sent), 250*time.Millisecond)
	assert.Contains(t, joined(o.Warnings), "8 requests were refused with Retry-After")
}

func TestUsersWhoSleepThroughTheWindowAreADoubt(t *testing.T) {
	t.Parallel()
	cfg := config(t, scripted("", func(t *turn) {
		time.Sleep(5 * time.Millisecond)
		if t.n < 3 {
			t.status = http.StatusTooManyRequests
			t.header.Set("Retry-After", "50")
		}
	}))
	s := &cfg.Serving
	cfg.Warmup, s.Concurrency, s.Duration, s.NumRequests, s.MaxFailedFraction, s.SLO.TTFT = false, new(4), time.Second, 1000, 0.5, time.Minute
	assert.Contains(t, run(t, serving, cfg, report.Inconclusive).Reasons[0], "3 requests were refused with Retry-After")
}

func TestAServerThatWithholdsItsListOrIsOverloadedIsMeasured(t *testing.T) {
	t.Parallel()
	chat := scripted("", func(t *turn) {
		if t.n%3 == 1 {
			t.status = 529
			t.header.Set("Retry-After-Ms", "1")
		}
	})
	cfg := config(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.Error(w, "no", http.StatusUnauthorized)
			return
		}
		chat.ServeHTTP(w, r)
	}))
	assert.Contains(t, run(t, cold, cfg, report.Fail).Reasons[0], "with model set, tare needs no list")
	cfg.Model = "m"
	assert.Contains(t, joined(run(t, cold, cfg, report.Info).Warnings), "sent again")
}

func TestAnswersOfAnotherModelDoNotPass(t *testing.T) {
	t.Parallel()
	var n atomic.Int64
	cfg := config(t, listing(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `data: {"model":%q,"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n", []string{"big", "small"}[min(n.Add(1)/7, 1)])
	}))
	cfg.Warmup, cfg.Serving.Concurrency, cfg.Serving.SLO.TTFT = false, new(1), time.Minute
	o := run(t, serving, cfg, report.Inconclusive)
	assert.Equal(t, []string{`the model changed: 2 of 8 answers came from "small", and the first of the run from "big"`}, o.Reasons)
	assert.Equal(t, "small", o.lines[7].Model)

	n.Store(0)
	cfg.Update, cfg.Serving.SLO.TTFT, cfg.Serving.NumRequests = true, 0, 2
	assert.False(t, run(t, serving, cfg, report.Inconclusive).Baseline.Stored)
}
