package paired_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

const ms = time.Millisecond

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func small(t *testing.T) gates.Config {
	cfg := gates.Defaults()
	cfg.BaselineDir = t.TempDir()
	cfg.TTFT.PromptLengths, cfg.TTFT.Repeats, cfg.TTFT.MaxRounds, cfg.TTFT.NoiseFloor = []int{100, 400}, 6, 3, 60*ms
	cfg.Serving.NumRequests, cfg.Serving.Concurrency, cfg.Serving.InputTokens, cfg.Serving.OutputTokens = 4, new(4), 400, 3
	cfg.Serving.MaxRounds, cfg.Serving.MaxTurns = 5, 20
	return cfg
}

func run(t *testing.T, c gates.Check, cfg gates.Config, want ...report.Verdict) *report.Report {
	t.Helper()
	r := gates.Run(t.Context(), c, cfg).Report
	var text strings.Builder
	require.NoError(t, r.WriteText(&text))
	require.Contains(t, want, r.Verdict, text.String())
	return r
}

func TestEachStageIsNamedAlone(t *testing.T) {
	cold, warm, load := gates.Check{Kind: report.Paired}, gates.Check{Kind: report.Paired, Warm: true}, gates.Check{Kind: report.PairedServing}
	stages := regexp.MustCompile(`overhead|prefill|decode|queue|cache`)
	for name, c := range map[string]struct {
		check                gates.Check
		candidate, reference script
	}{
		"overhead":            {cold, script{overhead: 200 * ms}, script{}},
		"prefill":             {cold, script{prefill: ms}, script{}},
		"cache":               {warm, script{cached: ms}, script{}},
		"overhead under load": {load, script{overhead: 230 * ms}, script{overhead: 30 * ms}}, // or a busy host decides its ratios
		"prefill under load":  {load, script{overhead: 30 * ms, prefill: ms / 2}, script{overhead: 30 * ms}},
		"decode under load":   {load, script{decode: 100 * ms}, script{}},
		"queue under load":    {load, script{overhead: 100 * ms, oneSlot: true}, script{overhead: 100 * ms}},
	} {
		assertNamed := func(t *testing.T, check gates.Check, cfg gates.Config) {
			reason := run(t, check, cfg, report.Fail).Reasons[0]
			t.Log(reason)
			assert.Equal(t, strings.Fields(name)[:1], stages.FindAllString(reason, -1), reason)
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := small(t)
			cfg.URL, cfg.Against = serve(t, c.candidate.handler()), serve(t, c.reference.handler())
			assertNamed(t, c.check, cfg)
		})
		t.Run(name+", against a baseline", func(t *testing.T) {
			t.Parallel()
			cfg, golden := small(t), gates.Check{Kind: report.TTFT, Warm: c.check.Warm}
			if c.check == load {
				golden.Kind = report.Serving
			}
			cfg.URL, cfg.Update = serve(t, c.reference.handler()), true
			run(t, golden, cfg, report.Info)
			testsupport.ForgetHosts(t, cfg.BaselineDir)
			cfg.URL, cfg.Update = serve(t, c.candidate.handler()), false
			assertNamed(t, golden, cfg)
		})
	}
}

func TestPairedServingComparesOnlyTheSameWork(t *testing.T) {
	cfg, healthy := small(t), script{}.handler()
	cfg.URL = serve(t, healthy)
	cfg.Against = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			http.Error(w, "broken", http.StatusInternalServerError)
			return
		}
		healthy.ServeHTTP(w, r)
	}))
	cfg.Warmup = false
	assert.Contains(t, run(t, gates.Check{Kind: report.PairedServing}, cfg, report.Fail).Reasons[0], "on the reference")

	cfg.URL, cfg.Against = cfg.Against, cfg.URL
	assert.Contains(t, run(t, gates.Check{Kind: report.PairedServing}, cfg, report.Fail).Reasons[0], "failed_fraction is 1")
}

func TestPairedServingWritesASummaryWithIntervals(t *testing.T) {
	h, u := script{decode: 20 * ms}.handler(), testsupport.NewUser(t)
	res := u.Tare("run", "paired-serving", "--url", serve(t, h), "--against", serve(t, h), "--serving.num_requests=4", "--serving.output_tokens=4",
		"--serving.max_turns=12", "--serving.throughput_limit_pct=90", "--ttft.noise_floor_ms=300")
	require.Equal(t, report.Pass, res.Report().Verdict, res.Output)
	for _, g := range res.Report().Gates[1:] {
		assert.True(t, *g.LowPct <= *g.DriftPct && *g.DriftPct <= *g.HighPct, g.Label())
		assert.Equal(t, g.Unit == "ratio", g.Band != nil && g.Sides != nil, g.Label())
	}
	assert.Regexp(t, `(?s)Summary.*could not have caught .30%`, res.Output)
	assert.Regexp(t, `(?s)could not have caught .30%.*Reference.*Interval.*tpot_ms p50. \| [\d.]+ ms \| [\d.]+ ms \|.*% to `, stored(t, u, "report.md"))
}

// stored returns the text of the one file of that name among a user's results.
func stored(t *testing.T, u *testsupport.User, name string) (text string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(u.OutputDir(), func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Name() != name {
			return err
		}
		data, err := os.ReadFile(path)
		text = string(data)
		return err
	}))
	require.NotEmpty(t, text, name)
	return text
}
