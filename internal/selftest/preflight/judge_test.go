// Package preflight_test tests package fidelity.
package preflight_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/mockserver"
)

const origin = clients.Stamp(time.Hour)

func at(ms float64) clients.Stamp        { return origin.Add(stats.FromMillis(ms)) }
func mockAt(ms float64) mockserver.Stamp { return mockserver.Stamp(at(ms)) }

// lateness is how late each stage of every request is, in milliseconds.
type lateness struct{ toSend, request, response, ttfc, tpoc, input, pacing float64 }

// books writes out a run of n requests, ten seconds apart, with the default schedule.
func books(pathway string, n int, late lateness) *fidelity.Measurement {
	m := &fidelity.Measurement{Config: fidelity.Defaults(), Pathway: pathway}
	m.Config.NumSessions = n
	chunks, gap, segments := 100, 20.0, 0
	switch pathway {
	case "completions":
		chunks = 1
	case "realtime_tts", "vajra_tts_stream":
		segments = 25
	case "stt":
		chunks, gap, segments = 40, 50, 24
	}
	for id := range n {
		ready := 10000 * float64(id)
		sent := ready + late.toSend
		start := sent + late.request
		c := clients.Record{ID: id, Ready: at(ready), Dispatched: at(ready), PickedUp: at(ready), Sent: at(sent)}
		r := mockserver.Record{ID: id, Received: mockAt(start)}
		for j := range segments {
			due := sent + 80*float64(j+1)
			c.Inputs = append(c.Inputs, clients.Input{Due: at(due), Sent: at(due + late.pacing)})
			start = due + late.pacing + late.input
			r.Inputs, r.Start = append(r.Inputs, mockAt(start)), mockAt(start)
		}
		for i := range chunks {
			// Every other chunk is early by the gap's error, so that no deadline is missed by more than one figure.
			written := start + 200 + gap*float64(i) + late.ttfc - late.tpoc*float64(i%2)
			r.Sent = append(r.Sent, mockAt(written))
			c.Outputs, c.ReadLags = append(c.Outputs, at(written+late.response)), append(c.ReadLags, 0)
		}
		c.Ended = c.Outputs[chunks-1]
		m.Client, m.Mock = append(m.Client, c), append(m.Mock, r)
	}
	return m
}

func gate(t *testing.T, r *report.Report, metric string) report.Gate {
	t.Helper()
	i := slices.IndexFunc(r.Gates, func(g report.Gate) bool { return g.Metric == metric })
	require.GreaterOrEqual(t, i, 0, "no gate %s: %v", metric, r.Reasons)
	return r.Gates[i]
}

func failed(r *report.Report) (metrics []string) {
	for _, g := range r.Gates {
		if g.Result == report.Fail {
			metrics = append(metrics, g.Metric)
		}
	}
	return metrics
}

func TestFormulas(t *testing.T) {
	m := &fidelity.Measurement{Config: fidelity.Defaults(), Pathway: "chat",
		Client: []clients.Record{{Ready: at(0), Dispatched: at(1), PickedUp: at(3), Sent: at(4), Outputs: []clients.Stamp{at(207), at(227), at(247)}}},
		Mock:   []mockserver.Record{{Received: mockAt(5), Sent: []mockserver.Stamp{mockAt(206), mockAt(225), mockAt(246)}}},
	}
	m.Config.NumSessions, m.Config.Text.NumResponseChunks, m.Config.Clock = 1, 3, "portable"
	r := fidelity.Judge(m)
	for name, samples := range map[string][]float64{
		"lifecycle_ready_to_dispatch_ms": {1}, "lifecycle_dispatch_to_pickup_ms": {2}, "lifecycle_pickup_to_send_ms": {1},
		"lifecycle_ready_to_send_ms": {4}, "request_delivery_ms": {1}, "response_delivery_ms": {1, 2, 1},
		"first_chunk_delivery_ms": {1}, "harness_ttft_share_ms": {2},
		"server_ttfc_abs_error_ms": {1}, "server_tpoc_abs_error_ms": {1, 1}, "server_deadline_abs_error_ms": {1, 0, 1},
		"client_observed_ttfc_ms": {203}, "client_observed_tpoc_ms": {20, 20},
	} {
		assert.Equal(t, report.Summarize(samples), r.Metrics[name], name)
	}
	assert.Equal(t, report.Pass, r.Verdict, r.Reasons)
}

func TestVerdicts(t *testing.T) {
	under := lateness{9.9, 4.9, 4.9, 4.9, 4.9, 4.9, 9.9}
	for _, c := range []struct {
		name, pathway string
		late          lateness
		lost          int
		want          report.Verdict
		failed        int
	}{
		{"published", "chat", lateness{13.7, 15.4, 2.0, 1.4, 2.3, 0, 0}, 0, report.Fail, 2},
		{"published", "completions", lateness{15.7, 19.3, 16.2, 4.2, 0, 0, 0}, 0, report.Fail, 4},
		{"published", "tts", lateness{13.6, 73.6, 2.3, 6.1, 3.4, 0, 0}, 0, report.ServerAtCapacity, 4},
		{"published", "realtime_tts", lateness{7.0, 9.7, 2.1, 7.0, 4.4, 1.9, 3.7}, 0, report.ServerAtCapacity, 3},
		{"published", "vajra_tts_stream", lateness{8.8, 8.6, 2.0, 4.4, 3.9, 2.4, 6.4}, 0, report.Fail, 1},
		{"published", "stt", lateness{10.4, 11.3, 2.8, 3.0, 2.8, 2.4, 4.4}, 0, report.Fail, 2},
		{"just under, 10 unpaired", "stt", under, 10, report.Pass, 0},
		{"just under, 11 unpaired", "stt", under, 11, report.Fail, 1},
		{"on the line", "chat", lateness{10, 1, 1, 1, 1, 0, 0}, 0, report.Fail, 1},
	} {
		t.Run(c.pathway+" "+c.name, func(t *testing.T) {
			m := books(c.pathway, 500, c.late)
			m.Mock = m.Mock[c.lost:]
			r := fidelity.Judge(m)
			assert.Equal(t, c.want, r.Verdict)
			assert.Len(t, failed(r), c.failed)
			assert.Len(t, r.Reasons, c.failed, "a late mock must not hide a failure of the harness")
			assert.Equal(t, c.want != report.Pass, len(r.Next) > 0)
			assert.InDelta(t, c.late.request, *gate(t, r, "request_delivery_ms").Value, 1e-5)
		})
	}
}

func TestEachPathwayHasItsOwnGates(t *testing.T) {
	for pathway, without := range map[string][]string{
		"chat":        {"input_pacing_abs_error_ms", "input_delivery_ms"},
		"completions": {"input_pacing_abs_error_ms", "input_delivery_ms", "server_tpoc_abs_error_ms", "server_deadline_abs_error_ms"},
		"stt":         nil,
	} {
		r := fidelity.Judge(books(pathway, 3, lateness{}))
		for _, g := range r.Gates {
			if g.Metric != "read_lag_ms" { // which depends on the system
				assert.Equal(t, slices.Contains(without, g.Metric), g.Result == "", "%s %s", pathway, g.Metric)
			}
		}
	}
}

func TestAGateWithNoSamplesFails(t *testing.T) {
	m := books("realtime_tts", 10, lateness{})
	m.Config.MaxUnpairedFraction = 1
	for i := range m.Client {
		m.Client[i].Inputs = nil
	}
	r := fidelity.Judge(m)
	assert.Equal(t, report.Fail, r.Verdict, "and it is not the mock's capacity")
	assert.Contains(t, strings.Join(r.Reasons, "\n"), "input_pacing_abs_error_ms has no samples")
	assert.Nil(t, r.Metrics["input_delivery_ms"].P99)
}

func TestLateFirstChunksFailThoughThePooledP99Passes(t *testing.T) {
	m := books("chat", 500, lateness{response: 0.1})
	for i := range m.Client {
		m.Client[i].Outputs[0] += clients.Stamp(15 * time.Millisecond)
	}
	assert.Equal(t, []string{"first_chunk_delivery_ms"}, failed(fidelity.Judge(m)))
}

func TestAMockThatSlidesFailsThoughEachGapPasses(t *testing.T) {
	m := books("chat", 20, lateness{})
	for id := range m.Mock {
		for i := range m.Mock[id].Sent {
			slide := time.Duration(i) * 4 * time.Millisecond
			m.Mock[id].Sent[i] += mockserver.Stamp(slide)
			m.Client[id].Outputs[i] += clients.Stamp(slide)
		}
	}
	r := fidelity.Judge(m)
	assert.Equal(t, []string{"server_deadline_abs_error_ms"}, failed(r))
	assert.Equal(t, report.ServerAtCapacity, r.Verdict)
}

func TestPairing(t *testing.T) {
	m := books("chat", 10, lateness{})
	m.Client[0].Outputs, m.Mock[0].Sent = m.Client[0].Outputs[:50], m.Mock[0].Sent[:50] // the books agree, but not with the settings
	m.Client[1].Cause = clients.CauseIncomplete
	m.Mock[2].Repeats = 1
	m.Mock[3].ID = -1
	m.Client = m.Client[:9] // never came back
	r := fidelity.Judge(m)
	assert.Equal(t, report.Pairing{Paired: 5, Lost: 2, Mismatched: 2, Repeated: 1, Stray: 1}, *r.Requests.Pairing)
	assert.InDelta(t, 0.6, *gate(t, r, "unpaired_fraction").Value, 1e-9)
	assert.Equal(t, 500, r.Metrics["response_delivery_ms"].N)
	assert.Equal(t, 10, r.Requests.Scheduled)
}

func TestANegativeLagIsAClockFault(t *testing.T) {
	r := fidelity.Judge(books("chat", 10, lateness{request: -3, ttfc: 6}))
	assert.Equal(t, report.Fail, r.Verdict, "with a bad clock, the mock's lateness means nothing")
	assert.Equal(t, 10.0, *gate(t, r, "clock_faults").Value)
}

func TestStallsOfTheHost(t *testing.T) {
	stallAll := func(m *fidelity.Measurement, from, to float64) {
		for id := range m.Client {
			m.Host.Stalls = append(m.Host.Stalls, host.Stall{From: at(10000*float64(id) + from), To: at(10000*float64(id) + to)})
		}
	}
	t.Run("that account for a failure make it inconclusive, with its figure unchanged", func(t *testing.T) {
		m := books("chat", 10, lateness{toSend: 40})
		stallAll(m, 1, 38)
		r := fidelity.Judge(m)
		assert.Equal(t, report.Inconclusive, r.Verdict)
		g := gate(t, r, "lifecycle_ready_to_send_ms")
		assert.Equal(t, "host", g.Blames)
		assert.Equal(t, 40.0, *g.Value)
	})
	t.Run("that are too short, or at other times, excuse nothing", func(t *testing.T) {
		for _, span := range [][2]float64{{1, 5}, {100, 150}} {
			m := books("chat", 10, lateness{toSend: 40})
			stallAll(m, span[0], span[1])
			assert.Equal(t, report.Fail, fidelity.Judge(m).Verdict)
		}
	})
	t.Run("do not excuse another gate", func(t *testing.T) {
		m := books("chat", 10, lateness{toSend: 40, response: 8})
		stallAll(m, 1, 38)
		assert.Equal(t, report.Fail, fidelity.Judge(m).Verdict)
	})
	t.Run("stolen time and throttling are named", func(t *testing.T) {
		m := books("chat", 1, lateness{toSend: 40})
		m.Host.Stolen, m.Host.Throttled = 900*time.Millisecond, 300*time.Millisecond
		reasons := strings.Join(fidelity.Judge(m).Reasons, "\n")
		assert.Contains(t, reasons, "hypervisor stole 900 ms")
		assert.Contains(t, reasons, "quota throttled the run for 300 ms")
	})
}

func TestALateMockDoesNotExcuseLostIDs(t *testing.T) {
	for _, stalled := range []bool{true, false} {
		m := books("chat", 10, lateness{ttfc: 50})
		m.Mock = m.Mock[5:]
		if stalled {
			m.Host.Stalls = host.Stalls{{From: 1, To: m.Client[9].Ended}}
		}
		assert.Equal(t, report.Fail, fidelity.Judge(m).Verdict)
	}
}

func TestAnInterruptedRunFailsAndKeepsItsFigures(t *testing.T) {
	m := books("chat", 100, lateness{})
	m.Client, m.Err = m.Client[:99], errors.New("interrupted")
	r := fidelity.Judge(m)
	assert.Equal(t, report.Fail, r.Verdict)
	assert.Equal(t, "interrupted", r.Reasons[0])
	assert.Equal(t, 99, r.Metrics["request_delivery_ms"].N)
}
