package gates_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
)

func TestSpoiledRuns(t *testing.T) {
	t.Parallel()
	long := gates.Check{Kind: report.Long}
	type spoiled struct {
		check  gates.Check
		server *fake
		want   report.Verdict
		says   string
	}
	atOnce(t, map[string]spoiled{
		"warm with no cache":     {warm, &fake{noCache: true}, report.Fail, "the cache did not serve 2 of 2 warm requests"},
		"cold from the cache":    {cold, &fake{cachesAll: true}, report.Fail, "the cache served 2 of 2 cold requests"},
		"no count and no faster": {warm, &fake{noCache: true, noCacheCount: true, delay: slowerEachTime()}, report.Inconclusive, "--enable-prompt-tokens-details"},
		"too few samples":        {cold, &fake{mute: func(n int) bool { return n%2 == 0 }}, report.Fail, "only 1 of 2 requests in round 1 gave a token"},
		"a failed priming":       {warm, &fake{refuse: func(int) int { return http.StatusInternalServerError }}, report.Fail, "a priming request failed: http 500: not now"},
		"long, cut short":        {long, &fake{cutAt: 1500}, report.Fail, "cuts the prompt short: it counts 1500 prompt tokens, want 2000"},
		"long, small context":    {long, &fake{context: 1500}, report.Fail, "context is too small for this prompt: lower long.min_prompt_tokens"},
		"long, with no count":    {long, &fake{noUsage: true}, report.Fail, "states no usage.prompt_tokens"},
	}, func(t *testing.T, c spoiled) {
		cfg := config(t, c.server)
		cfg.Warmup, cfg.Update = false, c.want == report.Fail
		assert.Contains(t, run(t, c.check, cfg, c.want).Reasons[0], c.says)
		assert.Empty(t, contents(t, cfg.BaselineDir))
	})
}

// slowerEachTime makes each warm request slower than its priming one, stalls or not.
func slowerEachTime() func(int) time.Duration {
	turns := make(chan time.Duration, 4)
	for range 2 {
		turns <- 0
		turns <- floor
	}
	close(turns)
	return func(int) time.Duration { return <-turns }
}

func TestSpeedShowsACacheThatStatesNoCount(t *testing.T) {
	t.Parallel()
	cfg := config(t, &fake{noCacheCount: true, prefill: slow})
	cfg.Warmup = false
	o := run(t, warm, cfg, report.Info)
	assert.Contains(t, joined(o.Notes), "the evidence of a cache is speed alone")
	assert.Nil(t, o.lines[0].CachedTokens)
}

func TestTruncatingServerIsFoundWhileSizing(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, "cuts the prompt short.*lower ttft.prompt_lengths", run(t, cold, config(t, &fake{cutAt: 60}), report.Fail).Reasons[0])
}

func TestWithoutWarmUpNothingUnmeasuredIsSent(t *testing.T) {
	t.Parallel()
	for c, sent := range map[gates.Check]int{cold: 2, warm: 4, {Kind: report.Long}: 1, serving: 8} {
		server := &fake{}
		cfg := config(t, server)
		cfg.Warmup = false
		run(t, c, cfg, report.Info)
		assert.Len(t, server.completions(), sent, c)
		if c.Kind == report.TTFT {
			first := server.completions()[0]
			assert.Len(t, strings.Fields(first.prompt()), 100)
			assert.Equal(t, 8, first.MaxTokens)
			assert.Equal(t, new(0.0), first.Temperature)
		}
	}
}

func TestLongPrompt(t *testing.T) {
	t.Parallel()
	server := &fake{perLetter: true}
	cfg := config(t, server)
	cfg.Long.MinPromptTokens, cfg.Update = 32768, true
	paths := map[string]bool{}
	for _, cfg.Long.Profile = range []string{"dense", "moe"} {
		for _, isWarm := range []bool{false, true} {
			o := run(t, gates.Check{Kind: report.Long, Warm: isWarm}, cfg, report.Info)
			paths[o.Baseline.Path] = true
			require.Contains(t, []int{3, 6}, len(o.lines), "a busy host doubles the rounds")
			for _, l := range o.lines {
				assert.Equal(t, *o.lines[0].PromptTokens, *l.PromptTokens)
				assert.InDelta(t, 32768+100, *l.PromptTokens, 100)
			}
		}
	}
	assert.Len(t, paths, 4, "each profile has baselines of its own")
	assert.JSONEq(t, `{"enable_thinking":false}`, string(server.completions()[0].Template))
}

func TestLongPromptFile(t *testing.T) {
	t.Parallel()
	server, long := &fake{}, gates.Check{Kind: report.Long}
	cfg := config(t, server)
	text := strings.Repeat("Call me. ", 1000) + "Why?"
	cfg.Long.PromptFile = write(t, "long.txt", text+"\n")
	run(t, long, cfg, report.Info)
	sent := server.completions()
	assert.Equal(t, text, sent[len(sent)-1].prompt()[len("[000000000000] "):])

	cfg.Long.PromptFile = write(t, "short.txt", "Why?")
	assert.Contains(t, run(t, long, cfg, report.Fail).Reasons[0], "long.prompt_file is too short")
	cfg.Long.PromptFile = write(t, "empty.txt", "\n")
	assert.Contains(t, run(t, long, cfg, report.Fail).Reasons[0], "long.prompt_file")
}

func TestPaired(t *testing.T) {
	t.Parallel()
	cfg := config(t, &fake{})
	cfg.Against, cfg.TTFT.Repeats, cfg.Warmup, cfg.Update = serve(t, &fake{}), 10, false, true
	for _, c := range []gates.Check{paired, {Kind: report.Paired, Warm: true}} {
		// One stall of the reference, or two of the candidate, leave a doubt and no more.
		o := run(t, c, cfg, report.Pass, report.Inconclusive)
		require.Len(t, o.lines, 20)
		for i := 0; i < len(o.lines); i += 2 {
			assert.ElementsMatch(t, []string{"candidate", "reference"}, []string{o.lines[i].Side, o.lines[i+1].Side})
		}
	}

	cfg.URL, cfg.TTFT.NoiseFloor = serve(t, &fake{delay: after(floor)}), 0
	assert.Contains(t, run(t, paired, cfg, report.Fail).Reasons[0], "p50 ratio is FAIL")
	assert.Empty(t, contents(t, cfg.BaselineDir))

	cfg.URL, cfg.Against = cfg.Against, serve(t, &fake{cachesAll: true})
	assert.Contains(t, run(t, paired, cfg, report.Fail).Reasons[0], "on the reference")
	cfg.URL = ""
	assert.Contains(t, run(t, paired, cfg, report.Fail).Reasons[0], "needs both url")
}
