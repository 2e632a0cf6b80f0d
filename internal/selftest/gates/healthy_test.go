package gates_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// Healthy servers that differ from the usual one must be measured, and must not fail.

func TestALongChatTemplateMayBeCached(t *testing.T) {
	t.Parallel()
	template := func(alsoCached int) http.Handler {
		return scripted("", func(t *turn) {
			t.cached = new(134 + min(alsoCached, *t.prompt))
			*t.prompt += 134
		})
	}
	cfg := config(t, template(0))
	cfg.TTFT.PromptLengths = []int{256}
	record(t, cold, cfg, steady)
	assert.Contains(t, joined(run(t, cold, cfg, report.Pass).Notes), "the shortest prompt counts 136 tokens")

	cfg.URL = serve(t, template(50))
	assert.Contains(t, run(t, cold, cfg, report.Fail).Reasons[0], "want at most 136 cached tokens")
}

func TestACacheOfLargeBlocks(t *testing.T) {
	t.Parallel()
	cfg := config(t, scripted("", func(t *turn) {
		t.cached = new(0)
		if t.repeated {
			t.cached = new((*t.prompt - 1) / 528 * 528)
		}
	}))
	cfg.TTFT.PromptLengths = []int{256, 4096}
	assert.Contains(t, joined(run(t, warm, cfg, report.Info).Notes), "at 256 tokens: nothing was cached, while longer prompts were")
	cfg.TTFT.PromptLengths = []int{256}
	run(t, warm, cfg, report.Fail)
}

func TestADefaultLengthThatDoesNotFitIsLeftOut(t *testing.T) {
	t.Parallel()
	cutting := func(context int) http.Handler {
		return scripted("library", func(t *turn) { *t.prompt = min(*t.prompt, context) })
	}
	refusing := func(context int) http.Handler {
		return scripted("vllm", func(t *turn) {
			if *t.prompt+t.tokens > context {
				t.status, t.message = http.StatusBadRequest, "This model's maximum context length is too small"
			}
		})
	}
	for setting, server := range map[string]func(int) http.Handler{"OLLAMA_CONTEXT_LENGTH": cutting, "--max-model-len": refusing} {
		for context, kept := range map[int]int{4096: 2, 2048: 2, 1024: 1} {
			cfg := config(t, server(context))
			cfg.TTFT.PromptLengths = gates.Defaults().TTFT.PromptLengths
			o := run(t, cold, cfg, report.Info)
			assert.Len(t, o.lines, kept*cfg.TTFT.Repeats)
			assert.Regexp(t, "default length.* left out.*"+setting, joined(o.Notes))

			cfg.TTFT.PromptLengths = []int{256, context}
			assert.Contains(t, run(t, cold, cfg, report.Fail).Reasons[0], setting, "a length that the user chose")
		}

		cfg := config(t, server(4096))
		cfg.TTFT.PromptLengths = gates.Defaults().TTFT.PromptLengths
		record(t, cold, cfg, steady)
		cfg.URL = serve(t, server(8192))
		assert.Contains(t, joined(run(t, cold, cfg, report.Pass).Notes), "4096 is left out, as in the baseline")
		cfg.URL = serve(t, server(512))
		assert.Contains(t, run(t, cold, cfg, report.Fail).Reasons[0], setting, "a context that shrinks does not turn the gate off")
	}
}

func TestAServerNeedNotListAModelThatIsSet(t *testing.T) {
	t.Parallel()
	cfg := config(t, offering("m"))
	cfg.URL = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.NotFound(w, r)
			return
		}
		new(fake).complete(w, r)
	}))
	assert.Contains(t, run(t, cold, cfg, report.Fail).Reasons[0], "or set model")
	cfg.Model = "m"
	assert.Contains(t, joined(run(t, cold, cfg, report.Info).Notes), "gave http 404, so the model's name could not be checked")
}

func TestAModelThatMayBeTheWrongOne(t *testing.T) {
	t.Parallel()
	cfg := config(t, offering("a", "a", "b"))
	assert.Contains(t, joined(run(t, cold, cfg, report.Info).Warnings), "set it to one of a, b")
	cfg.Model = "a"
	assert.NotContains(t, joined(run(t, cold, cfg, report.Info).Warnings), "model")
	cfg.URL = serve(t, offering("a", "b", "c"))
	assert.Regexp(t, "model is a, which .* does not list.*it lists b, c", joined(run(t, cold, cfg, report.Info).Warnings))
	cfg.URL = serve(t, offering("a", "a:latest"))
	assert.NotContains(t, joined(run(t, cold, cfg, report.Info).Warnings), "model")
}

func TestChatIsWaitedForThoughTheModelsAreListed(t *testing.T) {
	t.Parallel()
	loading := func(t *turn) {
		if t.n < 5 {
			t.status, t.message = http.StatusServiceUnavailable, "loading"
		}
	}
	for _, c := range []gates.Check{cold, serving} {
		for _, warmup := range []bool{true, false} {
			cfg := config(t, scripted("", loading))
			cfg.WaitReady, cfg.Warmup = time.Minute, warmup
			assert.Zero(t, run(t, c, cfg, report.Info).Requests.Failed)
		}
	}
	assert.Contains(t, run(t, cold, config(t, scripted("", loading)), report.Fail).Reasons[0], "wait_ready_s")
}

func TestWarmUpReachesTheRunsConcurrency(t *testing.T) {
	t.Parallel()
	for name, rate := range map[string]float64{"closed loop": 0, "under a rate": 100} {
		var inFlight atomic.Int64
		var prepare sync.Once
		cfg := config(t, scripted("", func(*turn) {
			defer inFlight.Add(-1)
			if inFlight.Add(1) > 1 {
				prepare.Do(func() { time.Sleep(3 * time.Second) })
			}
			time.Sleep(100 * time.Millisecond)
		}))
		cfg.Serving.Rate, cfg.Serving.SLO.TTFT = rate, 2*time.Second
		assert.Equal(t, 8, run(t, serving, cfg, report.Pass).Requests.Scheduled, name)
	}
}

func TestAWarmCountThatLeavesOutTheCachedTokens(t *testing.T) {
	t.Parallel()
	cfg := config(t, scripted("", func(t *turn) {
		if t.repeated {
			t.prompt = new(1)
		}
	}))
	for _, c := range []gates.Check{warm, {Kind: report.Long, Warm: true}} {
		o := run(t, c, cfg, report.Info)
		assert.Contains(t, joined(o.Notes), "the rest are taken to be cached")
		assert.NotContains(t, o.text, "context")
		assert.NotContains(t, o.text, "tokenizer")
	}
}

func TestOneAtATimeGatesWaitAsTold(t *testing.T) {
	t.Parallel()
	limited := func(when func(n int) bool, after string) http.Handler {
		return scripted("", func(t *turn) {
			if when(t.n) {
				t.status = http.StatusTooManyRequests
				t.header.Set("Retry-After", after)
			}
		})
	}
	cfg := config(t, limited(func(n int) bool { return n == 1 }, "2"))
	cfg.Warmup = false
	o := run(t, cold, cfg, report.Info)
	assert.Equal(t, report.Requests{Scheduled: 2, OK: 2}, o.Requests)
	assert.Contains(t, joined(o.Warnings), "1 requests were refused with Retry-After (a 429, 503 or 529), and sent again after waiting 2s")
	assert.GreaterOrEqual(t, o.lines[1].Sent.Sub(o.lines[0].Ended), 2*time.Second)
	assert.Less(t, *o.Metrics["ttft_ms/100"].Max, 2000.0)

	cfg.URL = serve(t, limited(func(int) bool { return true }, "0"))
	assert.Contains(t, run(t, cold, cfg, report.Fail).Reasons[0], "http 429")
	cfg.URL = serve(t, limited(func(int) bool { return true }, "3600"))
	assert.Contains(t, run(t, cold, cfg, report.Fail).Reasons[0], "http 429")
}

// reasoning refuses what a hosted reasoning model does, one member at a time, and reasons
// unseen for 200 tokens.
func reasoning(t *turn) {
	for _, member := range []string{"temperature", "top_k", "ignore_eos", "max_tokens"} {
		if t.body.Get(member).Exists() {
			t.status, t.message = http.StatusBadRequest, "Unsupported parameter: '"+member+"'."
			return
		}
	}
	hidden := min(t.tokens, 200)
	t.tokens = min(t.tokens-hidden, 3)
	t.usage = fmt.Sprintf(`"completion_tokens":%d,"completion_tokens_details":{"reasoning_tokens":%d}`, hidden+t.tokens, hidden)
}

func TestTheFirstRefusalGivesTheCommandThatWorks(t *testing.T) {
	t.Parallel()
	for _, args := range []string{"ttft/cold", "serving", "serving --warmup=false --serving.concurrency=1"} {
		var requests atomic.Int64
		url := serve(t, scripted("", func(t *turn) {
			requests.Add(1)
			reasoning(t)
		}))
		u := testsupport.NewUser(t)
		u.Env = append(u.Env, "PATH="+filepath.Dir(testsupport.TareBinary(t)))
		refused := u.Tare(append([]string{"run", "--url", url, "--ttft.prompt_lengths=64", "--ttft.repeats=1"}, strings.Fields(args)...)...)
		require.Equal(t, 1, refused.Status, refused.Output)
		assert.EqualValues(t, 1, requests.Load(), args)
		assert.Contains(t, refused.Report().Reasons[0], "the server refuses temperature")

		_, command, _ := strings.Cut(refused.Report().Next[0], ": ")
		fixed := u.Run(u.Command("sh", "-c", command))
		assert.Equal(t, report.Info, fixed.Report().Verdict, fixed.Output)
	}
}

func TestUnseenReasoningIsNamed(t *testing.T) {
	t.Parallel()
	cfg := config(t, scripted("", reasoning))
	cfg.MaxTokensField = "max_completion_tokens"
	cfg.ExtraBody = map[string]json.RawMessage{"temperature": []byte("null"), "top_k": []byte("null"), "ignore_eos": []byte("null")}
	o := run(t, cold, cfg, report.Fail)
	assert.Contains(t, o.Reasons[0], "a warm-up request failed")
	assert.Contains(t, o.Reasons[0], "raise ttft.max_tokens")
	assert.Contains(t, o.Next[0], "TARE_TTFT_MAX_TOKENS=2048")

	o = run(t, serving, cfg, report.Fail)
	assert.Contains(t, joined(o.Warnings), "raise serving.output_tokens")
	assert.NotContains(t, o.text, "lower the load")
}
