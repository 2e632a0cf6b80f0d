// Package program_test is a user's program, written against the release. It must
// go on compiling and passing as it is.
package program_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/mockserver"
)

const beyondAnyStall = 10 * time.Second

func preflightConfig(t *testing.T) fidelity.Config {
	cfg := fidelity.Settings(t)
	cfg.OutputDir = t.TempDir()
	cfg.BaselineDir = t.TempDir()
	cfg.Concurrency = 2
	cfg.NumSessions = 4
	cfg.Rampup = new(time.Duration(0))
	cfg.DispatchDriftThreshold = beyondAnyStall
	cfg.DeliveryLagThreshold = beyondAnyStall
	cfg.ServerPacingThreshold = beyondAnyStall
	cfg.InputPacingThreshold = beyondAnyStall
	cfg.Text.NumResponseChunks = 3
	cfg.Text.ServerTTFC = 5 * time.Millisecond
	cfg.Text.ServerTPOC = time.Millisecond
	return cfg
}

func gatesConfig(t *testing.T) gates.Config {
	cfg := gates.Settings(t)
	cfg.OutputDir = t.TempDir()
	cfg.BaselineDir = t.TempDir()
	cfg.Headers = http.Header{"X-Team": {"tare"}}
	cfg.ExtraBody = map[string]json.RawMessage{"seed": json.RawMessage("7")}
	cfg.TTFT.PromptLengths = []int{64}
	cfg.TTFT.Repeats = 1
	cfg.TTFT.NoiseFloor = beyondAnyStall
	cfg.Long.Profile = "moe"
	cfg.Long.MinPromptTokens = 200
	cfg.Long.MedianLimitPct = new(5.0)
	cfg.Serving.NumRequests = 4
	cfg.Serving.Concurrency = new(2)
	cfg.Serving.OutputTokens = 2
	cfg.Serving.SLO.TTFT = beyondAnyStall
	return cfg
}

func verdictsIn(t *testing.T, dir string) (verdicts []report.Verdict) {
	runs, err := report.ReadAll(dir)
	require.NoError(t, err)
	for _, r := range runs {
		verdicts = append(verdicts, r.Verdict)
	}
	return verdicts
}

func TestConfigsShareTheirParts(t *testing.T) {
	f := fidelity.Defaults()
	g := gates.Defaults()
	g.Machine = "box"
	f.Common = g.Common
	g.TTS = f.TTS.TTSInput
	g.STT = f.STT.STTInput
	assert.Equal(t, "box", f.Machine)
	assert.Equal(t, 80*time.Millisecond, g.TTS.SegmentGap())
	assert.Equal(t, 80*time.Millisecond, f.TTS.SegmentGap())

	f = fidelity.Config{Common: g.Common, Concurrency: 1, Text: f.Text, TTS: f.TTS, STT: f.STT}
	g = gates.Config{Common: f.Common, Model: "tiny", TTFT: g.TTFT, Long: g.Long, Serving: g.Serving, Engine: g.Engine}
	g.Shard.Index = new(1)
	g.Shard.Count = new(3)
	index, count, err := g.Shard.Place()
	require.NoError(t, err)
	assert.Equal(t, 1, index)
	assert.Equal(t, 3, count)
}

func TestPreflightAndCapacity(t *testing.T) {
	cfg := preflightConfig(t)
	cfg.CheckCompletions = false
	cfg.CheckTTS = false
	cfg.CheckRealtimeTTS = false
	cfg.CheckVajraTTS = false
	cfg.CheckSTT = false
	cfg.Capacity = true
	cfg.CapacityMax = 2
	t.Run("preflight", func(t *testing.T) { fidelity.Preflight(t, cfg) })
	t.Run("capacity", func(t *testing.T) { fidelity.Capacity(t, cfg) })
	assert.Equal(t, []report.Verdict{report.Pass, report.Pass}, verdictsIn(t, cfg.OutputDir))
}

func TestPreflightClient(t *testing.T) {
	cfg := preflightConfig(t)
	t.Run("own", func(t *testing.T) { fidelity.PreflightClient(t, cfg, "chat", ownClient) })
	assert.Equal(t, []report.Verdict{report.Pass}, verdictsIn(t, cfg.OutputDir))
}

func TestMeasureAndJudge(t *testing.T) {
	m := fidelity.Measure(context.Background(), preflightConfig(t), "chat", fidelity.NewClient(ownClient))
	require.NoError(t, m.Err)
	var lines bytes.Buffer
	require.NoError(t, m.WriteRequests(&lines))
	assert.Equal(t, 4, bytes.Count(lines.Bytes(), []byte("\n")))

	var evidence fidelity.HostEvidence = m.Host
	first := m.Client[0]
	assert.LessOrEqual(t, evidence.Stalls.Unqueued().Within(first.Sent, first.Ended), first.Ended.Sub(first.Sent))

	r := fidelity.Judge(&fidelity.Measurement{
		Config: m.Config, Pathway: m.Pathway, OwnClient: m.OwnClient, Client: m.Client, Mock: m.Mock, Host: evidence,
	})
	assert.Equal(t, report.Pass, r.Verdict)
	assert.Equal(t, &report.Pairing{Paired: 4}, r.Requests.Pairing)
	assert.Equal(t, 12, r.Metrics["response_delivery_ms"].N)
}

func TestGates(t *testing.T) {
	cfg := gatesConfig(t)
	cfg.URL = listen(t, mockserver.Config{Engine: &mockserver.Engine{Slots: 2}}).URL
	cfg.Against = listen(t, mockserver.Config{Engine: &mockserver.Engine{Slots: 2}}).URL
	t.Run("ttft", func(t *testing.T) { gates.TTFT(t, cfg) })
	t.Run("long", func(t *testing.T) { gates.LongPrompt(t, cfg) })
	t.Run("serving", func(t *testing.T) { gates.Serving(t, cfg) })
	cfg.TTFT.Repeats = 12
	t.Run("paired", func(t *testing.T) { gates.Paired(t, cfg) })
	want := []report.Verdict{report.Info, report.Info, report.Info, report.Info, report.Pass, report.Pass, report.Pass}
	assert.Equal(t, want, verdictsIn(t, cfg.OutputDir))
}

func TestRun(t *testing.T) {
	check := gates.Check{Kind: report.TTFT, Warm: true}
	assert.Equal(t, "ttft-warm", check.String())
	var result gates.Result = gates.Run(context.Background(), check, gatesConfig(t))
	assert.Equal(t, report.Info, result.Report.Verdict)
	var lines bytes.Buffer
	require.NoError(t, result.WriteRequests(&lines))
	assert.Contains(t, lines.String(), `"outcome":"ok"`)
}
