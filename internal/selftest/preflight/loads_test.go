package preflight_test

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/fault"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestUnderARateRequestsDoNotWaitForEachOther(t *testing.T) {
	cfg := light()
	cfg.Rate = 100
	cfg.Concurrency = 1
	cfg.NumSessions = 21
	cfg.Text.ServerTTFC = time.Second
	m := fidelity.Measure(t.Context(), cfg, "chat", nil)
	r := fidelity.Judge(m)
	require.Equal(t, report.Pass, r.Verdict, r.Reasons)
	assert.InDelta(t, 200*time.Millisecond, m.Client[20].Ready.Sub(m.Client[0].Ready), float64(time.Microsecond))
	assert.Equal(t, 21, r.Totals.PeakConcurrency)
	assert.Equal(t, "100", r.Workload["rate"])
	assert.NotContains(t, r.Workload, "concurrency")
	assert.Contains(t, r.Notes[0], "a burst of 21 sessions")
	assert.Contains(t, strings.Join(r.Warnings, "\n"), "104 streams: set num_sessions to 312")
}

func TestUnderARateLatenessIsInTheTTFT(t *testing.T) {
	cfg := light()
	cfg.Rate = 50
	r := judgeUnexcused(fidelity.Measure(fault.Plant(t.Context(), fault.Set{LateScheduler: planted}), cfg, "chat", nil))
	assert.Equal(t, report.Fail, r.Verdict)
	assert.Contains(t, r.Reasons[0], "harness (scheduler)")
	assert.GreaterOrEqual(t, *r.Metrics["harness_ttft_share_ms"].Min, float64(planted.Milliseconds()))
	assert.Contains(t, strings.Join(r.Next, "\n"), "TARE_RATE=25")
}

func TestOverTLS(t *testing.T) {
	for _, clockName := range []string{"tuned", "portable"} {
		for _, pathway := range []string{"chat", "stt"} {
			cfg := light()
			cfg.TLS = true
			cfg.Clock = clockName
			r := fidelity.Judge(fidelity.Measure(t.Context(), cfg, pathway, nil))
			assert.Equal(t, report.Pass, r.Verdict, r.Reasons)
			assert.Equal(t, "true", r.Workload["tls"])
		}
	}
	cfg := light()
	cfg.TLS = true
	r := judgeUnexcused(fidelity.Measure(fault.Plant(t.Context(), fault.Set{SlowReader: planted}), cfg, "completions", nil))
	assert.Equal(t, report.Fail, r.Verdict)
}

func TestAGatewayWithAPrivateCertificate(t *testing.T) {
	cfg := light()
	cfg.Warmup = true
	cfg.MockAddr = testsupport.FreeAddress(t)
	gateway := httptest.NewTLSServer(proxyTo(cfg.MockAddr))
	defer gateway.Close()
	cfg.Via = gateway.URL
	require.ErrorContains(t, fidelity.Measure(t.Context(), cfg, "chat", nil).Err, "certificate")

	cfg.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(cfg.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw}), 0o600))
	r := fidelity.Judge(fidelity.Measure(t.Context(), cfg, "chat", nil))
	assert.Equal(t, report.Pass, r.Verdict, r.Reasons)
	assert.Contains(t, r.Notes[0], "over TLS")
}

func TestARateThatCannotFitIsRefusedAtOnce(t *testing.T) {
	for _, slowing := range [][]string{{"workers=2"}, {"text.turns=5", "text.think_s=60"}} {
		r := testsupport.NewUser(t).Test(chat, append(slowing, "rate=100", "-test.timeout=100s")...).Report()
		assert.Contains(t, r.Reasons[0], "-timeout", slowing)
	}
}

func TestEveryShapeOfTrafficIsCertified(t *testing.T) {
	for name, c := range map[string]struct {
		pathway string
		shape   func(*fidelity.Config)
		gaps    int
	}{
		"images":          {"messages", func(c *fidelity.Config) { c.Text.Images, c.Text.ImageSize = 2, "720p" }, 8 * 7},
		"whole answers":   {"responses", func(c *fidelity.Config) { c.Text.Stream = new(false) }, 0},
		"many documents":  {"rerank", func(c *fidelity.Config) { c.Text.BatchSize = 64 }, 0},
		"long sub-agents": {"chat", func(c *fidelity.Config) { c.Text.Turns, c.Text.SubAgents, c.Text.InputTokens = 2, 2, 100_000 }, 8 * 7},
	} {
		cfg := light()
		cfg.NumSessions = 8
		// On a busy host the mock reads large requests with what time is left over.
		cfg.DispatchDriftThreshold, cfg.DeliveryLagThreshold, cfg.ServerPacingThreshold = time.Minute, time.Minute, time.Minute
		c.shape(&cfg)
		r := fidelity.Judge(fidelity.Measure(t.Context(), cfg, c.pathway, nil))
		require.Equal(t, report.Pass, r.Verdict, "%s: %v", name, r.Reasons)
		assert.Equal(t, report.Pairing{Paired: 8}, *r.Requests.Pairing, name)
		assert.Equal(t, c.gaps, r.Metrics["server_tpoc_abs_error_ms"].N, name)
	}
}

func TestClientsThatLeaveAreNotLost(t *testing.T) {
	cfg := light()
	cfg.Concurrency, cfg.NumSessions, cfg.Text.CancelFraction, cfg.Text.ServerTPOC = 8, 8, 0.5, 150*time.Millisecond
	r := fidelity.Judge(fidelity.Measure(t.Context(), cfg, "chat", nil))
	require.Equal(t, report.Pass, r.Verdict, r.Reasons)
	assert.InDelta(t, 4, r.Requests.Cancelled, 1)
}
