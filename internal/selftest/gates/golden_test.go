package gates_test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestLifeOfABaseline(t *testing.T) {
	atOnce(t, map[string]gates.Check{"cold": cold, "warm": warm, "long": {Kind: report.Long}}, func(t *testing.T, c gates.Check) {
		cfg := config(t, &fake{})
		cfg.TTFT.Repeats = 1
		first := run(t, c, cfg, report.Info)
		assert.Len(t, first.Rounds, 1)
		assert.Contains(t, joined(first.Next), "TARE_UPDATE=1")
		assert.Empty(t, contents(t, cfg.BaselineDir))

		record(t, c, cfg, steady)
		stored := contents(t, cfg.BaselineDir)
		same := run(t, c, cfg, report.Pass)
		assert.Equal(t, "abc123", same.Baseline.Commit)
		assert.Contains(t, joined(same.Notes), "smallest slowdown")

		elsewhere := cfg
		elsewhere.Machine = "there"
		assert.Regexp(t, `differs in machine.*here`, run(t, c, elsewhere, report.Info).Reasons[0])
		elsewhere = cfg
		elsewhere.Model = "other"
		assert.Regexp(t, `differs in model.*other`, run(t, c, elsewhere, report.Info).Reasons[0])

		cfg.URL, cfg.Update = serve(t, &fake{delay: after(slow)}), true
		if c.Kind == report.Long {
			cfg.URL = serve(t, &fake{delay: func(tokens int) time.Duration { return time.Duration(tokens/2000) * 3 * slow }})
		}
		slower := run(t, c, cfg, report.Fail)
		assert.Contains(t, joined(slower.Next), "TARE_RESET=1")
		assert.Equal(t, stored, contents(t, cfg.BaselineDir), "a failing run is not stored")
		if c != cold {
			return
		}

		cfg.Update, cfg.Reset = false, true
		accepted := golden(t, run(t, c, cfg, report.Info))
		require.Len(t, accepted.Runs, 1)
		assert.Contains(t, []int{5, 10}, len(accepted.Runs[0].Series["ttft_ms/100"]))
		assert.Len(t, accepted.Runs[0].Host, len(accepted.Runs[0].Series["ttft_ms/100"]))
		cfg.Reset = false
		run(t, c, cfg, report.Pass)
	})
}

func TestOnlyTheShortestPromptIsSlower(t *testing.T) {
	t.Parallel()
	cfg := config(t, &fake{})
	cfg.TTFT.PromptLengths = []int{400, 100, 200}
	record(t, cold, cfg, steady)
	cfg.URL = serve(t, &fake{delay: func(tokens int) time.Duration { return time.Duration(100/tokens) * slow }})
	o := run(t, cold, cfg, report.Fail)
	for _, reason := range o.Reasons {
		assert.Contains(t, reason, "at 100 tokens")
	}
}

func TestUpdatesCannotCreep(t *testing.T) {
	t.Parallel()
	cfg := config(t, &fake{})
	cfg.TTFT.NoiseFloor, cfg.TTFT.Repeats = 600*time.Millisecond, 1
	record(t, cold, cfg, steady)
	cfg.Update, cfg.URL = true, serve(t, &fake{delay: after(310 * time.Millisecond)})
	assert.Len(t, golden(t, run(t, cold, cfg, report.Pass)).Runs, 2)
	cfg.URL = serve(t, &fake{delay: after(620 * time.Millisecond)})
	assert.Len(t, golden(t, run(t, cold, cfg, report.Fail)).Runs, 2)
}

func TestInconclusiveRunIsNotStored(t *testing.T) {
	t.Parallel()
	cfg := config(t, &fake{})
	cfg.TTFT.Repeats = 1
	record(t, cold, cfg, func(_ string, round int) float64 { return float64(1 + 70*round) })
	stored := contents(t, cfg.BaselineDir)
	cfg.URL, cfg.Update = serve(t, &fake{delay: after(650 * time.Millisecond)}), true
	o := run(t, cold, cfg, report.Inconclusive)
	assert.Contains(t, joined(o.Next), "TestPaired")
	assert.Equal(t, stored, contents(t, cfg.BaselineDir))
}

func TestBaselineKeepsThePromptSize(t *testing.T) {
	t.Parallel()
	for _, c := range []gates.Check{cold, serving} {
		// The context holds the right size, and not a word for each token.
		cfg := config(t, &fake{perLetter: true, context: 1050})
		cfg.TTFT.PromptLengths, cfg.Serving.InputTokens = []int{16, 1000}, 1000
		record(t, c, cfg, steady)
		again := &fake{perLetter: true, context: 1050}
		cfg.URL = serve(t, again)
		o := run(t, c, cfg, report.Pass)
		assert.InDelta(t, 1000, *o.lines[len(o.lines)-1].PromptTokens, 6)
		warmUps := map[gates.Check]int{cold: 2, serving: 1 + 8}[c] // one for each length, and under load a batch
		assert.Len(t, again.completions(), len(o.lines)+warmUps, "no sizing")
	}
}

func TestTargetStandsForTheMachine(t *testing.T) {
	t.Parallel()
	cfg := config(t, &fake{})
	cfg.Target = "staging"
	record(t, cold, cfg, steady)
	cfg.Machine, cfg.URL = "another runner", serve(t, &fake{})
	assert.Equal(t, "staging", run(t, cold, cfg, report.Pass).Machine)
}

func TestGatingNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		test, setting string
		status        int
		says          string
	}{
		{"TestTTFT/cold", "warmup=true", 0, "--- SKIP: TestTTFT/cold"},
		{"TestTTFT/cold", "update", 0, "--- PASS: TestTTFT/cold"},
		{"TestTTFT/cold", "strict", 1, "because strict is set"},
		{"TestTTFT/warm", "require_url", 1, "require_url forbids"},
		{"TestTTFT/warm", "require_baseline", 1, "require_baseline is set"},
		{"TestServing", "strict", 0, "embedded mock engine"},
		{"TestServing", "require_url", 1, "require_url forbids"},
		{"TestServing", "require_baseline", 1, "require_baseline is set"},
		{"TestPaired", "strict", 0, "set against"},
		{"TestLongPrompt", "strict", 0, "set long.profile"},
	} {
		res := testsupport.NewUser(t).Test(c.test, c.setting, "ttft.prompt_lengths=64", "ttft.repeats=1", "serving.output_tokens=2")
		assert.Equal(t, c.status, res.Status, res.Output)
		assert.Contains(t, res.Output, c.says)
	}
}

func TestHTTPS(t *testing.T) {
	t.Parallel()
	srv := httptest.NewUnstartedServer(&fake{})
	srv.Config.ErrorLog = log.New(io.Discard, "", 0)
	srv.StartTLS()
	t.Cleanup(srv.Close)
	cfg := config(t, nil)
	cfg.URL, cfg.WaitReady = srv.URL+"/v1", time.Hour // a certificate is not waited for
	assert.Contains(t, run(t, cold, cfg, report.Fail).Reasons[0], "set ca_file")

	cfg.CAFile = write(t, "ca.pem", "not a certificate")
	assert.Contains(t, run(t, cold, cfg, report.Fail).Reasons[0], "holds no PEM certificate")

	cfg.CAFile = write(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: srv.Certificate().Raw})))
	assert.Equal(t, 2, run(t, warm, cfg, report.Info).Requests.OK)
	assert.Equal(t, 8, run(t, serving, cfg, report.Info).Requests.OK)
}
