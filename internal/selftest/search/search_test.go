// Package search_test runs the search for the highest load, and reads Prometheus pages.
package search_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/fault"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/mockserver"
)

func TestMain(m *testing.M) { testsupport.Main(m) }

// engine starts a server with four slots, each of which takes so long for a request of two tokens. Its
// times count from when a slot became free, so a stall of the machine does not lower its capacity.
func engine(t *testing.T, perRequest time.Duration) *mockserver.Server {
	s, err := mockserver.Listen(mockserver.Config{Engine: &mockserver.Engine{Decode: perRequest / 2, Slots: 4}})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func search(u *testsupport.User, url string, more ...string) testsupport.Result {
	return u.Tare(append([]string{"run", "search", "--url=" + url, "--serving.output_tokens=2", "--serving.input_tokens=8", "--search.step_s=2"}, more...)...)
}

// takesLong skips under -short a test that waits through a whole search.
func takesLong(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: a whole search takes half a minute")
	}
	t.Parallel()
}

func stored(t *testing.T, u *testsupport.User, name string) string {
	data, err := os.ReadFile(filepath.Join(u.OutputDir(), name))
	require.NoError(t, err)
	return string(data)
}

func TestALooseObjectiveHidesNoQueueAndASlowerServerFails(t *testing.T) {
	takesLong(t)
	u, given := testsupport.NewUser(t), []string{"--search.by=rate", "--serving.slo.ttft_ms=2000", "--server.metrics=true", "--search.demand=60", "--cost_per_hour=1"}
	res := search(u, engine(t, 100*time.Millisecond).URL, append(given, "--update")...)
	r := res.Report()
	require.True(t, r.Baseline.Stored, res.Output)
	assert.InDelta(t, 40, *r.Totals.MaxRatePerS, 4, res.Output)
	t.Logf("%g requests/s in %d steps", *r.Totals.MaxRatePerS, len(r.Rounds))
	assert.Equal(t, report.StageQueue, r.Stage)
	assert.Regexp(t, `the bottleneck is queue: up to \d+ requests waited`, res.Output)
	assert.Regexp(t, `the search will take about \d+`, res.Output)
	assert.Regexp(t, `step \d+, [\d.]+ requests/s.*; PASS at \d+`, res.Output)
	assert.Regexp(t, `takes: +[\d.]+ requests/s \([\d.]+ to [\d.]+\), serving [\d.]+ requests/s and [\d.]+ tokens/s; 2 replicas for 60 requests/s; a million output tokens cost \d`, res.Output)
	for name, want := range map[string]string{"steps.csv": ",requests/s,FAIL,", "timeline.csv": "at_s,requests,failed,missed_objective,", "curve.svg": "90% interval"} {
		assert.Contains(t, stored(t, u, filepath.Join(r.Dir, name)), want)
	}
	assert.Regexp(t, `BenchmarkSearch 1 [\d.]+ max-requests/s`, stored(t, u, "bench.txt"))
	for _, want := range []string{"Latency against load", "ttft objective", "tokens/s per user", "The server&#39;s queue"} {
		assert.Contains(t, stored(t, u, "index.html"), want)
	}
	var step int
	var ended clients.Stamp
	for _, l := range slices.SortedFunc(slices.Values(res.Lines(r)), func(a, b metrics.Line) int { return cmp.Compare(a.Sent, b.Sent) }) {
		require.True(t, l.Round == step || l.Sent > ended, "step %d began before the server had drained", l.Round)
		step, ended = l.Round, max(ended, l.Ended)
	}

	testsupport.ForgetHosts(t, filepath.Join(u.Dir, "testdata", "baselines"))
	res = search(u, engine(t, 300*time.Millisecond).URL, given...)
	assert.Equal(t, 1, res.Status, res.Output)
	assert.Contains(t, res.Report().Reasons[0], "max_rate_per_s is FAIL")
}

func TestTheMostUsers(t *testing.T) {
	takesLong(t)
	for objective, want := range map[string]float64{"0": 4, "700": 8} { // each four more wait another 400 ms
		t.Run("ttft_ms="+objective, func(t *testing.T) {
			t.Parallel()
			res := search(testsupport.NewUser(t), engine(t, 400*time.Millisecond).URL, "--search.by=concurrency", "--serving.slo.ttft_ms="+objective)
			require.NotNil(t, res.Report().Totals.MaxConcurrency, res.Output)
			assert.InDelta(t, want, *res.Report().Totals.MaxConcurrency, 1, res.Output)
		})
	}
}

func TestTheSpeedOfATrace(t *testing.T) {
	takesLong(t)
	trace := "Timestamp,Request tokens,Response tokens\n"
	for second := range 10 { // which a step plays many times over
		trace += fmt.Sprintf("%d,8,2\n", second)
	}
	u := testsupport.NewUser(t)
	require.NoError(t, os.WriteFile(filepath.Join(u.Dir, "trace.csv"), []byte(trace), 0o600))
	res := search(u, engine(t, 100*time.Millisecond).URL, "--search.by=rate", "--serving.trace_file=trace.csv", "--search.min=8")
	require.NotNil(t, res.Report().Totals.MaxTraceSpeed, res.Output)
	assert.InDelta(t, 40, *res.Report().Totals.MaxTraceSpeed, 4, res.Output)
}

func TestAHopelessStepEndsEarlyAndNoPassFails(t *testing.T) {
	takesLong(t)
	res := search(testsupport.NewUser(t), engine(t, 100*time.Millisecond).URL, "--search.by=rate", "--search.min=200", "--serving.slo.ttft_ms=50", "--search.step_s=10")
	r := res.Report()
	assert.Equal(t, report.Fail, r.Verdict)
	assert.Contains(t, r.Reasons[0], "no load passed, down to 200 requests/s")
	assert.Contains(t, r.Rounds[0].Note, "ended early")
	assert.Less(t, r.Requests.Scheduled, 1200, "of 2,000")
}

func TestAStepThatTareCannotTimeIsNotTheServersFailure(t *testing.T) {
	t.Parallel()
	cfg := gates.Defaults()
	cfg.BaselineDir, cfg.Search.By, cfg.Search.Min, cfg.Search.Step = t.TempDir(), "rate", 10, time.Second
	cfg.Serving.OutputTokens, cfg.Serving.SLO.TTFT = 2, time.Second
	r := gates.Run(fault.Plant(t.Context(), fault.Set{LateScheduler: 1500 * time.Millisecond}), gates.Check{Kind: report.Search}, cfg).Report
	assert.Equal(t, report.Inconclusive, r.Verdict)
	assert.Contains(t, r.Reasons[0], "tare itself was late")
}

func TestASweepGetsTheSameTableAndCurvesInNumericOrder(t *testing.T) {
	t.Parallel()
	u := testsupport.NewUser(t)
	res := u.Tare("run", "serving", "--sweep=serving.concurrency=16,2,8", "--serving.output_tokens=4", "--serving.slo.tpot_ms=5000")
	assert.Regexp(t, `sweep +verdict +served/s +tokens/s +per user.*tpot_ms p99\n.*=2 .*\n.*=8 .*\n.*=16 `, res.Output)
	assert.Regexp(t, `(?s)<h2>TestServing/serving.concurrency</h2>.*=2<.*=8<.*=16<.*Latency against load.*tokens/s per user`, stored(t, u, "index.html"))
}

func TestCapacityNamesTheSearchWhenThereIsAServer(t *testing.T) {
	res := testsupport.NewUser(t).Tare("run", "capacity/chat", "--url=http://127.0.0.1:1", "--capacity_max=1", "--concurrency=1",
		"--text.num_response_chunks=2", "--text.server_ttfc_ms=5")
	assert.Regexp(t, "warning: this measures tare .* TestSearch", res.Output)
}
