package report_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	_ "github.com/tarebench/tare/internal/settings"
)

// forged tries every way of passing for something other than text.
const forged = "x</td></title></text></svg><script>alert(1)</script><img src=//evil.test onerror=a> \" onload=\"a\x1b[2J\u202e" +
	"\n| forged | row |\n# forged\n`[a](http://evil.test)`\\|\r\nBenchmarkForged 1 1 ns/op\nforged: key\n::error::forged"

// A runMaker makes up runs, each a minute after the last.
type runMaker struct {
	rng  *rand.Rand
	made int
}

func newRunMaker() *runMaker { return &runMaker{rng: rand.New(rand.NewPCG(1, 2))} }

func (m *runMaker) metric(median, sigma float64) report.Metric {
	values := make([]float64, 400)
	for i := range values {
		values[i] = median * math.Exp(sigma*m.rng.NormFloat64())
	}
	return report.Summarize(values)
}

func (m *runMaker) run(name string, check report.Check, timeline string, median float64) *report.Report {
	m.made++
	r := &report.Report{
		Schema: report.Schema, Name: name, Check: check, Verdict: report.Pass, Dir: fmt.Sprintf("runs/%d", m.made),
		Server: "http://127.0.0.1:8080", Machine: "linux-2cpu", Clock: "tuned", Commit: fmt.Sprintf("c0ffee%d", m.made),
		Time:     time.Date(2026, 1, 2, 3, m.made, 0, 0, time.UTC),
		Requests: report.Requests{Scheduled: 400, OK: 400}, Workload: map[string]string{"model": "tiny"},
		Timeline: &report.Timeline{Metric: timeline},
		Metrics: map[string]report.Metric{
			"lifecycle_ready_to_dispatch_ms": m.metric(0.03, 0.7), "lifecycle_dispatch_to_pickup_ms": m.metric(0.02, 0.7),
			"lifecycle_pickup_to_send_ms": m.metric(0.01, 0.5), "lifecycle_ready_to_send_ms": m.metric(0.07, 0.7),
		},
	}
	for i := range 40 {
		slice := m.metric(median, 0.3)
		r.Timeline.Points = append(r.Timeline.Points, report.Moment{AtS: float64(i) * 0.6, P50: *slice.P50, Max: *slice.Max})
	}
	return r
}

func (m *runMaker) preflight() *report.Report {
	r := m.run("TestPreflight/chat", report.Preflight, "response_delivery_ms", 0.03)
	r.Metrics["request_delivery_ms"], r.Metrics["response_delivery_ms"] = m.metric(0.1, 0.6), m.metric(0.03, 0.5)
	r.Metrics["input_delivery_ms"] = report.Metric{}
	for i, name := range []string{"request_delivery_ms", "response_delivery_ms", "lifecycle_ready_to_send_ms"} {
		r.Gates = append(r.Gates, report.Gate{
			Metric: name, Stat: "p99", Unit: "ms", Value: r.Metrics[name].P99, Limit: report.Figure(float64(5 + 5*(i/2))),
			Result: report.Pass, Blames: "harness", Stage: "delivery",
		})
	}
	return r
}

// ttft makes a run that is slower than its baseline by the factor slow.
func (m *runMaker) ttft(slow float64) *report.Report {
	r := m.run("TestTTFT/cold", report.TTFT, "ttft_ms/1024", 100*slow)
	for _, length := range []int{256, 1024, 4096} {
		name, base := fmt.Sprintf("ttft_ms/%d", length), float64(length)/10
		r.Metrics[name] = m.metric(base*slow, 0.04)
		for i, stat := range []string{"p50", "p90"} {
			base := base * (1 + 0.05*float64(i))
			g := report.Gate{
				Metric: name, Stat: stat, Unit: "ms", Value: r.Metrics[name].Stat(stat), Result: report.Pass,
				Baseline: &base, Limit: report.Figure(base * 1.05), Band: &report.Band{Low: base * 0.98, High: base * 1.02},
			}
			g.DriftPct = report.Figure(100 * (*g.Value/base - 1))
			if *g.Value > *g.Limit {
				g.Result, r.Verdict = report.Fail, report.Fail
				r.Reasons, r.Next = []string{name + " is over its limit"}, []string{"TARE_RESET=1 go test ./fidelity -run TestTTFT"}
			}
			r.Gates = append(r.Gates, g)
		}
	}
	return r
}

func (m *runMaker) serving() *report.Report {
	r := m.run("TestServing", report.Serving, "ttft_ms", 40)
	for _, metric := range []struct {
		name   string
		median float64
	}{{"ttft_ms", 40}, {"itl_ms", 6}, {"e2e_ms", 800}, {"server_prompt_ms", 30}, {"server_decode_ms", 750}, {"wire_ms", 1}} {
		r.Metrics[metric.name] = m.metric(metric.median, 0.2)
	}
	r.Totals.OutputTokensPerS = report.Figure(1250)
	r.Gates = []report.Gate{{Metric: "ttft_ms", Stat: "p99", Unit: "ms", Value: r.Metrics["ttft_ms"].P99, Limit: report.Figure(200), Result: report.Pass}}
	return r
}

// hostile makes a run with forged in every field that holds text.
func (m *runMaker) hostile() *report.Report {
	r := m.ttft(1.3)
	r.Name, r.Server, r.Machine, r.Clock, r.Commit, r.Dir = forged, forged, forged, forged, forged, "javascript:"+forged
	r.Reasons, r.Next, r.Warnings, r.Notes = []string{forged}, []string{forged}, []string{forged}, []string{forged}
	r.Requests.Failures = []report.Failure{{Cause: forged, Count: 1, Example: forged}}
	r.Workload, r.Timeline.Metric = map[string]string{forged: forged}, forged
	r.Metrics["ttft_ms/"+forged], r.Metrics["server_prompt_ms/"+forged] = m.metric(1, 1), m.metric(1, 1)
	r.Gates = append(r.Gates, report.Gate{Metric: forged, Stat: forged, Unit: forged, Result: forged, Stage: forged})
	r.Rounds = []report.Round{{Label: forged, Note: forged}, {Verdict: forged, Figures: map[string]float64{forged: 1}}}
	r.Shards = []report.Shard{{Node: forged, Machine: forged}}
	return r
}

func unmadeRun() *report.Report {
	return &report.Report{Name: "TestLongPrompt/cold", Check: report.Long, Verdict: report.Fail, Reasons: []string{"connection refused"}}
}
