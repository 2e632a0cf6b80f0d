package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/perf/benchfmt"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/stats"
)

const (
	window     = 10 * time.Second
	agentTrace = "agents.json"
)

// No conversation or agent pauses, so the time to build a turn is all lateness.
var traffic = []struct{ name, settings string }{
	{"chat_1000", "concurrency=1000 rampup_s=5"},
	{"chat_1300", "concurrency=1300 rampup_s=5"},
	{"conversations", "rate=50 turns=4 input_tokens=1925"},
	{"long_conversations", "concurrency=50 turns=5 input_tokens=19920"},
	{"agents", "concurrency=50 trace_file=" + agentTrace},
	{"images", "rate=20 images=1 image_size=1280x720"},
	{"embeddings", "pathway=embeddings batch_size=256 concurrency=8"},
	{"embeddings_rate", "pathway=embeddings batch_size=256 rate=20"},
}

// heavyTraffic runs them all, unless only names one. With growth it runs each for ten times as long too.
func (w workshop) heavyTraffic(out *benchfmt.Writer, only string, count int, growth bool) {
	writeAgentTrace(filepath.Join(w.dir, agentTrace))
	for range count {
		for _, load := range traffic {
			if only != "" && only != load.name {
				continue
			}
			lasting := func(d time.Duration) served {
				return w.serve(append(strings.Fields(load.settings), fmt.Sprint("duration_s=", d.Seconds()))...)
			}
			stolen := host.Stolen()
			one := lasting(window)
			late := one.Metrics[report.MetricReadyToSend]
			write(out, "Traffic/load="+load.name, []benchfmt.Value{
				{Value: float64(stats.FromMillis(*late.P50)), Unit: "late-p50-ns"}, {Value: float64(stats.FromMillis(*late.P99)), Unit: "late-p99-ns"},
				{Value: *one.Totals.RequestsPerS, Unit: "requests/s"}, {Value: one.peakBytes(), Unit: "peak-B"},
				{Value: float64(cpuOf(one.client)), Unit: "client-cpu-ns"}, {Value: float64(cpuOf(one.mock)), Unit: "mock-cpu-ns"},
				{Value: float64(host.Stolen() - stolen), Unit: "stolen-ns"},
			})
			if !growth {
				continue
			}
			ten := lasting(10 * window)
			write(out, "TenTimesTheWindow/load="+load.name, []benchfmt.Value{
				{Value: float64(cpuOf(ten.client)) / float64(cpuOf(one.client)), Unit: "cpu-ratio"}, {Value: ten.peakBytes(), Unit: "peak-B"},
				{Value: float64(stats.FromMillis(*ten.Metrics[report.MetricReadyToSend].P99)), Unit: "late-p99-ns"},
			})
		}
	}
}

type agentEntry struct {
	Type     string       `json:"type,omitempty"`
	In       int          `json:"in,omitempty"`
	Out      int          `json:"out,omitempty"`
	Blocks   []int        `json:"hash_ids,omitempty"`
	Requests []agentEntry `json:"requests,omitempty"`
}

// writeAgentTrace makes sessions whose prompts grow from 20,000 tokens to 100,000, with two sub-agents half-way.
func writeAgentTrace(path string) {
	const sessions, blockTokens, apart = 10, 64, 1 << 20
	request := func(agent, in, out int) agentEntry {
		e := agentEntry{In: in, Out: out}
		for block := range in / blockTokens {
			e.Blocks = append(e.Blocks, agent*apart+block)
		}
		return e
	}
	all := make([]agentEntry, sessions)
	for i := range all {
		for turn := range 9 {
			out := 50 + (37*i+61*turn)%100
			all[i].Requests = append(all[i].Requests, request(0, 20_000+10_000*turn, out))
			for sub := 1; sub <= 2 && turn == 4; sub++ {
				all[i].Requests = append(all[i].Requests, agentEntry{Type: "subagent", Requests: []agentEntry{request(sub, 20_000, out+sub), request(sub, 30_000, out)}})
			}
		}
	}
	text, err := json.Marshal(all)
	must(err)
	must(os.WriteFile(path, text, 0o600))
}
