package gates_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/mockserver"
)

// A bad answer must not pass for a good one, and a gate must not turn itself off.

func TestABadAnswerIsNeverStored(t *testing.T) {
	t.Parallel()
	for says, script := range map[string]func(*turn){
		"abort":                  func(t *turn) { t.tokens, t.finish = 3, "abort" },
		"error":                  func(t *turn) { t.tokens, t.finish = 3, "error" },
		"impossible token count": func(t *turn) { t.usage = `"completion_tokens":1000000000` },
	} {
		for _, c := range []gates.Check{cold, serving} {
			cfg := config(t, scripted("", script))
			cfg.Update = true
			o := run(t, c, cfg, report.Fail)
			assert.Contains(t, o.Reasons[0], says)
			assert.Zero(t, o.Totals.OutputTokens)
			assert.Empty(t, contents(t, cfg.BaselineDir))
		}
	}
}

func TestAnUnknownFinishReasonIsShown(t *testing.T) {
	t.Parallel()
	o := run(t, serving, config(t, scripted("", func(t *turn) { t.finish = "hiccup" })), report.Info)
	assert.Contains(t, joined(o.Warnings), `8 of 8 answers ended with the finish reason "hiccup"`)
	assert.Equal(t, "hiccup", o.lines[0].FinishReason)
}

func TestAServerThatCutsYourOwnPromptsFails(t *testing.T) {
	t.Parallel()
	cfg := config(t, &fake{cutAt: 2048})
	cfg.Serving.PromptsFile = write(t, "prompts.txt", "short\n"+strings.Repeat("word ", 3000))
	assert.Regexp(t, "cuts the prompt short.*serving.prompts_file", run(t, serving, cfg, report.Fail).Reasons[0])
	cfg.Warmup = false
	assert.Contains(t, joined(run(t, serving, cfg, report.Info).Warnings), "in 4 of 8 prompts, so it seems to cut them short")

	cfg.Warmup = true
	for _, whole := range []http.Handler{&fake{context: 3005}, &fake{noUsage: true}, scripted("", func(t *turn) { t.prompt = new(7) })} {
		cfg.URL = serve(t, whole)
		run(t, serving, cfg, report.Info)
	}
}

func TestShorterAnswersAreOtherWork(t *testing.T) {
	t.Parallel()
	cfg := config(t, scripted("", healthy))
	cfg.Serving.OutputTokens = 30
	record(t, serving, cfg, steady)
	stored := contents(t, cfg.BaselineDir)
	cfg.URL, cfg.Update = serve(t, scripted("", func(t *turn) { t.tokens = 10 })), true
	assert.Contains(t, run(t, serving, cfg, report.Inconclusive).Reasons[0], "the work changed: answers have 10 tokens on average, and had 30")
	assert.Equal(t, stored, contents(t, cfg.BaselineDir))
}

func TestTheResponseOfAPacedPathwayIsGated(t *testing.T) {
	t.Parallel()
	speech := func(first time.Duration) http.Handler {
		return mockserver.New(mockserver.Config{TTS: mockserver.Schedule{First: first, Chunks: 2}})
	}
	cfg := config(t, speech(0))
	cfg.Serving.Pathway, cfg.Serving.InputTokens, cfg.Serving.NumRequests = "realtime_tts", 4, 2
	// The pacing hides the slowdown from every figure but this one.
	record(t, serving, cfg, func(series string, _ int) float64 {
		return map[bool]float64{true: 0.001, false: 60_000}[strings.HasPrefix(series, "response_ms") || strings.HasSuffix(series, "_per_s")]
	})
	cfg.URL = serve(t, speech(slow))
	assert.Contains(t, run(t, serving, cfg, report.Fail).Reasons[0], "response_ms p50 is FAIL")
}

func TestABaselinesKeyDoesNotDependOnWhatIsSecret(t *testing.T) {
	t.Parallel()
	headers := []http.Header{nil, {"X-Priority": {"1"}}, {"X-Route": {"Llama-3.1"}}}
	for _, recordedWith := range headers {
		cfg := config(t, scripted("", healthy))
		cfg.Headers = recordedWith
		record(t, cold, cfg, steady)
		for _, cfg.Headers = range headers {
			run(t, cold, cfg, report.Pass)
		}
	}
}

func TestABaselineWhoseKeyTheFirstReleaseWroteIsFound(t *testing.T) {
	t.Parallel()
	cfg := config(t, scripted("", healthy))
	cfg.Headers = http.Header{"X-Priority": {"1"}}
	cfg.ExtraBody = map[string]json.RawMessage{"api_key": []byte(`"new-secret"`)}
	cfg.Update = true
	file := golden(t, run(t, cold, cfg, report.Info))

	cfg.BaselineDir, cfg.Update = t.TempDir(), false
	file.Model, file.Workload["extra_body"] = "Llama-3.[hidden]-8B", `{"api_key":"old-secret"}`
	require.NoError(t, baseline.Store{Dir: cfg.BaselineDir}.Reset(file.Key, file.Prompts, file.Runs[0]))
	o := run(t, cold, cfg, report.Pass)
	assert.Contains(t, joined(o.Warnings), "holds a secret member of extra_body")
	assert.NotContains(t, o.text, "-secret")
}

func TestAKeyInTheBodyOrThePathReachesNoOutput(t *testing.T) {
	t.Parallel()
	const key, member = "0123abcd-key", "4711wxyz-member"
	echo := scripted("", func(t *turn) {
		if t.n%9 == 8 {
			t.status, t.message = http.StatusInternalServerError, "echo: "+t.body.Get("auth").Raw+t.body.Get("user").Str
		}
	})
	url := serve(t, http.StripPrefix("/"+key, echo)) + "/" + key
	u := testsupport.NewUser(t)
	res := u.Tare("run", "--update", "--url", url, "--api_key", key, "--extra_body", fmt.Sprintf(`{"auth":{"accessToken":%q},"user":%q}`, member, key),
		"--ttft.prompt_lengths=32", "--ttft.repeats=1", "--serving.output_tokens=2", "--serving.max_failed_fraction=0.5")
	require.Contains(t, res.Output, "echo:")
	require.NotEmpty(t, contents(t, u.Dir+"/testdata"))
	files := contents(t, u.Dir)
	files["the output"] = res.Output
	for path, text := range files {
		assert.False(t, strings.Contains(path+text, key) || strings.Contains(path+text, member), path)
	}
}

func TestAnotherClockThanTheBaselinesIsNamed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has two clocks")
	}
	t.Parallel()
	cfg := config(t, &fake{})
	record(t, cold, cfg, steady)
	assert.NotContains(t, joined(run(t, cold, cfg, report.Pass).Warnings), "clock")
	cfg.Clock = "portable"
	assert.Contains(t, joined(run(t, cold, cfg, report.Pass).Warnings), "on the portable clock, and its baseline on the tuned one")
}

func TestCodeMaySayThatItIsNoShard(t *testing.T) {
	t.Setenv("SLURM_PROCID", "1")
	t.Setenv("SLURM_NTASKS", "4")
	for _, c := range []gates.Check{cold, serving} {
		cfg := config(t, &fake{})
		cfg.Shard.Count, cfg.Update = new(1), true
		assert.True(t, run(t, c, cfg, report.Info).Baseline.Stored)
	}
}

func TestRunWaitsForTheMachineAndWordsItsAdvice(t *testing.T) {
	t.Setenv(host.LockEnv, os.Getenv(host.LockEnv)+".other")
	defer os.Remove(os.Getenv(host.LockEnv))
	unlock, err := host.Lock(t.Context(), false, func() {})
	require.NoError(t, err)
	const held = 500 * time.Millisecond
	began := time.Now()
	time.AfterFunc(held, unlock)
	o := run(t, cold, config(t, &fake{}), report.Info)
	assert.GreaterOrEqual(t, o.Time.Sub(began), held)
	assert.Equal(t, []string{"record one: run the same check with TARE_UPDATE=1, or the same in its Config"}, o.Next)
}

func TestAHungServerIsNotWaitedForOnceTheRunHasFailed(t *testing.T) {
	t.Parallel()
	cfg := config(t, listing(func(_ http.ResponseWriter, r *http.Request) { hang(r) }))
	cfg.Warmup, cfg.RequestTimeout, cfg.Serving.NumRequests, cfg.Serving.MaxFailedFraction = false, 300*time.Millisecond, 1000, 0.01
	o := run(t, serving, cfg, report.Fail)
	assert.Contains(t, o.Reasons[0], "stopped early")
	assert.InDelta(t, 20, len(o.lines), 10, "the eleventh failure decides it, with eight in flight")
}
