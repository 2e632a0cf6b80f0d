package preflight_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/fault"
)

// The limits are wide and the faults far wider, so that a stall of the host decides nothing.
const (
	wide    = 500 * time.Millisecond
	planted = 3 * wide
)

func light() fidelity.Config {
	cfg := fidelity.Defaults()
	cfg.Concurrency, cfg.NumSessions, cfg.Warmup = 4, 4, false
	cfg.DispatchDriftThreshold, cfg.DeliveryLagThreshold, cfg.ServerPacingThreshold, cfg.InputPacingThreshold = wide, wide, wide, wide
	cfg.Text.NumResponseChunks, cfg.TTS.NumResponseChunks, cfg.STT.NumResponseChunks = 8, 8, 8
	cfg.Text.ServerTTFC, cfg.TTS.ServerTTFC, cfg.STT.ServerTTFC = 30*time.Millisecond, 30*time.Millisecond, 30*time.Millisecond
	cfg.Text.ServerTPOC, cfg.TTS.ServerTPOC, cfg.STT.ServerTPOC = 5*time.Millisecond, 5*time.Millisecond, 5*time.Millisecond
	cfg.TTS.InputTokens, cfg.TTS.InputPacingTPS, cfg.STT.InputLength = 10, 400, 150*time.Millisecond
	return cfg
}

// judgeUnexcused judges m as if the host had never stalled, since a busy one can stall long enough
// to explain a planted fault.
func judgeUnexcused(m *fidelity.Measurement) *report.Report {
	m.Host.Stalls = nil
	return fidelity.Judge(m)
}

func TestEveryPathwayPassesOnBothClocks(t *testing.T) {
	require.Len(t, clients.Pathways(), 10)
	for _, clockName := range []string{"tuned", "portable"} {
		for _, p := range clients.Pathways() {
			t.Run(clockName+"/"+p.Name, func(t *testing.T) {
				cfg := light()
				cfg.Clock, cfg.Warmup, cfg.NumSessions = clockName, true, 8
				r := fidelity.Judge(fidelity.Measure(t.Context(), cfg, p.Name, nil))
				require.Equal(t, report.Pass, r.Verdict, r.Reasons)
				assert.Equal(t, report.Pairing{Paired: 8}, *r.Requests.Pairing, "the warm-up is no sample and no stray")
				assert.Equal(t, clock.Named(clockName).String(), r.Clock)
				assert.GreaterOrEqual(t, *r.Metrics["client_observed_ttfc_ms"].Min, 30.0)
				assert.Equal(t, p.Paced, r.Metrics["input_delivery_ms"].N > 0)
				assert.Equal(t, r.Clock == "tuned", r.Metrics["read_lag_ms"].N > 0)
			})
		}
	}
}

func TestCompletionsCanStream(t *testing.T) {
	cfg := light()
	cfg.Text.CompletionsStream = true
	r := fidelity.Judge(fidelity.Measure(t.Context(), cfg, "completions", nil))
	require.Equal(t, report.Pass, r.Verdict, r.Reasons)
	assert.Equal(t, 4*7, r.Metrics["server_tpoc_abs_error_ms"].N)
}

// More streams than Go's own poller is left, on each kind of connection.
func TestManyStreamsPair(t *testing.T) {
	for _, pathway := range []string{"chat", "realtime_tts"} {
		cfg := light()
		cfg.Concurrency, cfg.NumSessions, cfg.Rampup = 150, 300, new(time.Duration)
		r := fidelity.Judge(fidelity.Measure(t.Context(), cfg, pathway, nil))
		require.NotNil(t, r.Requests.Pairing, r.Reasons)
		assert.Equal(t, report.Pairing{Paired: 300}, *r.Requests.Pairing, pathway)
	}
}

func TestEachPlantedFaultIsBlamedOnItsOwnStage(t *testing.T) {
	const toSend, unpaired = "lifecycle_ready_to_send_ms", "unpaired_fraction"
	for _, c := range []struct {
		name, pathway string
		fault         fault.Set
		change        func(*fidelity.Config)
		verdict       report.Verdict
		gate, blame   string
		also          []string // the only other gates that may fail
	}{
		{name: "late scheduler", pathway: "chat", fault: fault.Set{LateScheduler: planted},
			verdict: report.Fail, gate: toSend, blame: "harness (scheduler)"},
		{name: "slow dispatcher", pathway: "tts", fault: fault.Set{SlowDispatcher: wide},
			verdict: report.Fail, gate: toSend, blame: "harness (dispatcher)"},
		{name: "too few workers", pathway: "completions",
			change:  func(c *fidelity.Config) { c.Workers, c.Text.ServerTTFC, c.Rampup = 1, wide, new(time.Duration) },
			verdict: report.Fail, gate: toSend, blame: "harness (workers)"},
		{name: "slow reader", pathway: "completions", fault: fault.Set{SlowReader: planted},
			verdict: report.Fail, gate: "read_lag_ms", blame: "harness (client reader)"},
		{name: "late input", pathway: "stt", fault: fault.Set{LateInput: planted},
			verdict: report.Fail, gate: "input_pacing_abs_error_ms", blame: "harness (input pacing)"},
		{name: "late mock", pathway: "vajra_tts_stream", fault: fault.Set{LateMock: planted},
			verdict: report.ServerAtCapacity, gate: "server_ttfc_abs_error_ms", blame: "mock (first chunk pacing)", also: []string{"server_deadline_abs_error_ms"}},
		{name: "sliding mock", pathway: "chat", fault: fault.Set{SlidingMock: planted / 50},
			change:  func(c *fidelity.Config) { c.Text.NumResponseChunks = 50 },
			verdict: report.ServerAtCapacity, gate: "server_deadline_abs_error_ms", blame: "mock (deadline pacing)"},
		{name: "lost ids", pathway: "chat", fault: fault.Set{LostIDs: true}, verdict: report.Fail, gate: unpaired, blame: "harness (lost ids)"},
		{name: "repeated ids", pathway: "chat", fault: fault.Set{RepeatedIDs: true}, verdict: report.Fail, gate: unpaired, blame: "harness (repeated ids)"},
		{name: "stray ids", pathway: "chat", fault: fault.Set{StrayIDs: true}, verdict: report.Fail, gate: unpaired, blame: "harness (stray ids)"},
		{name: "clock step back", pathway: "chat", fault: fault.Set{ClockStep: -planted},
			verdict: report.Fail, gate: "clock_faults", blame: "harness (clock)", also: []string{"first_chunk_delivery_ms", "response_delivery_ms"}},
		{name: "clock step forward", pathway: "realtime_tts", fault: fault.Set{ClockStep: planted},
			verdict: report.Fail, gate: "clock_faults", blame: "harness (clock)", also: []string{"request_delivery_ms", "input_delivery_ms"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.gate == "read_lag_ms" && !(clock.Clock{}).Tuned() {
				t.Skip("only kernel stamps show a slow reader as such")
			}
			t.Parallel()
			cfg := light()
			if c.change != nil {
				c.change(&cfg)
			}
			r := judgeUnexcused(fidelity.Measure(fault.Plant(t.Context(), c.fault), cfg, c.pathway, nil))
			assert.Equal(t, c.verdict, r.Verdict, r.Reasons)
			assert.ElementsMatch(t, append(c.also, c.gate), failed(r))
			assert.Contains(t, strings.Join(r.Reasons, "\n"), c.blame+": "+c.gate)
		})
	}
}

func TestAStreamCutHalfwayIsNeverPaired(t *testing.T) {
	for _, p := range clients.Pathways() {
		t.Run(p.Name, func(t *testing.T) {
			r := judgeUnexcused(fidelity.Measure(fault.Plant(t.Context(), fault.Set{CutStream: true}), light(), p.Name, nil))
			assert.Equal(t, report.Fail, r.Verdict)
			assert.Equal(t, 4, r.Requests.Failed)
			assert.Equal(t, "failed or cut streams", gate(t, r, "unpaired_fraction").Stage)
		})
	}
}
