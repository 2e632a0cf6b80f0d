// Package llama_test runs the gates against real llama-server processes.
package llama_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestMain(m *testing.M) { testsupport.Main(m) }

// serve starts a server of a small model, and returns its URL.
func serve(t *testing.T, feedForward string, flags ...string) string {
	t.Helper()
	testsupport.Need(t, "llama-server")
	return testsupport.LlamaServer(t, testsupport.TinyModel(t, "-dim", "64", "-heads", "1", "-ff", feedForward), flags...)
}

// coldAndWarm returns the two reports of a run in which no request failed.
func coldAndWarm(t *testing.T, res testsupport.Result) (cold, warm *report.Report) {
	t.Helper()
	require.Zero(t, res.Status, res.Output)
	require.Len(t, res.Reports, 2, res.Output)
	for _, r := range res.Reports {
		require.Equal(t, report.Info, r.Verdict, res.Output)
		require.Zero(t, r.Requests.Failed, res.Output)
	}
	return res.Reports[0], res.Reports[1]
}

func TestTTFT(t *testing.T) {
	res := testsupport.NewUser(t).Test("TestTTFT", "url="+serve(t, "3072"), "ttft.prompt_lengths=256,2048", "ttft.repeats=6")
	cold, warm := coldAndWarm(t, res)
	for _, r := range res.Reports {
		lines := res.Lines(r)
		require.Len(t, lines, 12)
		for _, l := range lines {
			assert.InDelta(t, l.Length, *l.PromptTokens, 11, "a word of the text is several tokens here")
			assert.Equal(t, r == warm, *l.CachedTokens > *l.PromptTokens/2)
		}
	}
	// Noise only adds time, so the fastest samples show the cache on a busy machine too.
	assert.Less(t, *warm.Metrics["ttft_ms/2048"].Min, *cold.Metrics["ttft_ms/2048"].Min/3)
	assert.Equal(t, 6, cold.Metrics["server_prompt_ms/2048"].N)
	t.Logf("p50 at 2048 tokens: cold %.1f ms, warm %.1f ms", *cold.Metrics["ttft_ms/2048"].P50, *warm.Metrics["ttft_ms/2048"].P50)
}

func TestLengthPastTheContextNamesItsSetting(t *testing.T) {
	url := serve(t, "1024", "-c", "1024")
	for test, setting := range map[string]string{
		"TestTTFT/cold": "ttft.prompt_lengths", "TestLongPrompt/warm": "long.min_prompt_tokens", "TestServing": "serving.input_tokens",
	} {
		res := testsupport.NewUser(t).Test(test, "url="+url, "long.profile=dense", setting+"=2048")
		assert.Equal(t, 1, res.Status)
		assert.Contains(t, res.Report().Reasons[0], "context is too small for this prompt: lower "+setting)
	}
}

func TestLongPrompt(t *testing.T) {
	res := testsupport.NewUser(t).Test("TestLongPrompt", "url="+serve(t, "1024"), "long.profile=dense", "long.min_prompt_tokens=4000", "update")
	cold, warm := coldAndWarm(t, res)
	for _, r := range res.Reports {
		assert.True(t, r.Baseline.Stored)
		lines := res.Lines(r)
		require.Contains(t, []int{3, 6}, len(lines))
		for _, l := range lines {
			assert.Equal(t, *lines[0].PromptTokens, *l.PromptTokens, "tags have a fixed width")
			assert.InDelta(t, 4100, *l.PromptTokens, 100)
		}
	}
	assert.Less(t, *warm.Metrics["ttft_ms/4000"].Min, *cold.Metrics["ttft_ms/4000"].Min/3)
}

func TestPaired(t *testing.T) {
	reference := serve(t, "1024")
	// Short prompts give many pairs for the time, and most of their cost is feed-forward.
	verdict := func(t *testing.T, url string, rounds int) (report.Verdict, string) {
		res := testsupport.NewUser(t).Test("^TestPaired$/cold", "url="+url, "against="+reference,
			"ttft.prompt_lengths=512", "ttft.repeats=24", fmt.Sprint("ttft.max_rounds=", rounds))
		r := res.Report()
		require.Zero(t, r.Requests.Failed, res.Output)
		t.Logf("%s after %d rounds, median ratio %.3f", r.Verdict, len(r.Rounds), *r.Gates[0].Value)
		return r.Verdict, res.Output
	}
	t.Run("slower", func(t *testing.T) {
		got, output := verdict(t, serve(t, "3072"), 10)
		assert.Equal(t, report.Fail, got, output)
	})
	t.Run("equal", func(t *testing.T) {
		got, output := verdict(t, serve(t, "1024"), 4)
		assert.Contains(t, []report.Verdict{report.Pass, report.Inconclusive}, got, output)
	})
}

func TestPairedServingOfTwoCommands(t *testing.T) {
	program := testsupport.Need(t, "llama-server")
	command := func(feedForward string) string {
		model := testsupport.TinyModel(t, "-dim", "64", "-heads", "1", "-ff", feedForward)
		return fmt.Sprintf("%q -m %q -a tiny --host 127.0.0.1 --port {port} -c 4096 -np 4 -t 1 --cache-ram 0", program, model)
	}
	compare := func(t *testing.T, feedForward string, launches int) (*report.Report, string) {
		res := testsupport.NewUser(t).Test("TestPairedServing", "server.command="+command(feedForward), "server.against_command="+command("1024"),
			"serving.num_requests=8", "serving.concurrency=4", "serving.input_tokens=128", "serving.output_tokens=16", fmt.Sprint("server.max_launches=", launches))
		r := res.Report()
		require.Zero(t, r.Requests.Failed, res.Output)
		require.NotEmpty(t, r.Rounds, res.Output)
		t.Logf("%s after %d launches, ratio of throughput %.3f", r.Verdict, len(r.Rounds), *r.Gates[len(r.Gates)-1].Value)
		return r, res.Output
	}
	t.Run("slower", func(t *testing.T) {
		r, output := compare(t, "4096", 20)
		assert.Equal(t, report.Fail, r.Verdict, output)
	})
	t.Run("equal", func(t *testing.T) {
		r, output := compare(t, "1024", 4)
		assert.Contains(t, []report.Verdict{report.Pass, report.Inconclusive}, r.Verdict, output)
	})
}

func TestServing(t *testing.T) {
	const requests, inputTokens, outputTokens = 60, 200, 16
	url := serve(t, "1024", "-np", "4")
	for _, load := range []string{
		"serving.concurrency=4",
		"serving.concurrency=4", // the same work again, which must find nothing cached
		"serving.concurrency=24",
		"serving.rate=30",
		"serving.rate=200 serving.arrival=constant",
		"serving.pathway=completions",
	} {
		t.Run(load, func(t *testing.T) {
			res := testsupport.NewUser(t).Test("TestServing", append(strings.Fields(load), "verbose", "url="+url, fmt.Sprint("serving.num_requests=", requests),
				fmt.Sprint("serving.input_tokens=", inputTokens), fmt.Sprint("serving.output_tokens=", outputTokens))...)
			require.Zero(t, res.Status, res.Output)
			r := res.Report()
			assert.Equal(t, report.Requests{Scheduled: requests, OK: requests}, r.Requests)
			assert.Equal(t, requests*outputTokens, r.Totals.OutputTokens)
			assert.Equal(t, requests*(outputTokens-1), r.Metrics["itl_ms"].N)
			for _, l := range res.Lines(r) {
				assert.Equal(t, outputTokens, *l.Usage.Completion)
				assert.InDelta(t, inputTokens, *l.PromptTokens, 8)
				assert.Less(t, *l.CachedTokens, 20, "only the template and a few digits of the tag may be cached")
			}
			for _, name := range []string{"server_prompt_ms", "server_decode_ms"} {
				assert.Equal(t, requests, r.Metrics[name].N)
				assert.Contains(t, res.Output, name)
			}
			// An idle connection holds a thread of llama-server for 5 s, and so may a request behind it.
			assert.Less(t, *r.Metrics["ttft_ms"].Max, 4500.0, res.Output)
		})
	}
}

func TestLaterTurnsAreFasterThanTheSameHistorySentCold(t *testing.T) {
	url := serve(t, "3072", "-np", "1")
	run := func(more ...string) *report.Report {
		res := testsupport.NewUser(t).Test("TestServing", append(more, "url="+url, "serving.concurrency=1", "serving.turns=4", "serving.num_requests=16",
			"serving.input_tokens=400", "serving.output_tokens=8")...)
		require.Equal(t, report.Requests{Scheduled: 16, OK: 16}, res.Report().Requests, res.Output)
		return res.Report()
	}
	warm, cold := run(), run(`extra_body={"cache_prompt":false}`)
	assert.Less(t, *warm.Metrics["cached_fraction/turn1"].Max, 0.1)
	assert.Greater(t, *warm.Metrics["cached_fraction/turn4"].Min, 0.7)
	assert.Less(t, *cold.Metrics["cached_fraction/turn4"].Max, 0.1)
	assert.InEpsilon(t, cold.Totals.InputTokens, warm.Totals.InputTokens, 0.03)
	assert.Less(t, *warm.Metrics["ttft_ms/turn4"].Min, *cold.Metrics["ttft_ms/turn4"].Min)
	t.Logf("turn 4, p50: %.1f ms with the cache, %.1f ms cold", *warm.Metrics["ttft_ms/turn4"].P50, *cold.Metrics["ttft_ms/turn4"].P50)
}

func TestSearchShowsTheQueue(t *testing.T) {
	res := testsupport.NewUser(t).Test("TestSearch", "update", "url="+serve(t, "1024", "-np", "2", "--metrics", "-a", "tiny"), "server.metrics=true",
		"search.by=rate", "search.step_s=1", "serving.arrival=constant", "serving.input_tokens=256", "serving.output_tokens=16")
	r, output := res.Report(), res.Output
	require.NotNil(t, r.Totals.MaxRatePerS, output)
	t.Logf("%g requests/s, interval %v, in %d steps", *r.Totals.MaxRatePerS, r.Gates[0].Band, len(r.Rounds))
	require.True(t, r.Baseline.Stored, output)
	assert.Positive(t, *r.Metrics[report.MetricServerWaiting].Max, output)
	assert.NotEmpty(t, r.Timeline.Server[report.MetricServerRunning])
	assert.NotEmpty(t, r.ServerVersion)
}
