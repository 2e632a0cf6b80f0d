package gates_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/mockserver"
)

// Run needs no testing.T. With no golden baseline, its verdict is INFO.
func ExampleRun() {
	srv := httptest.NewServer(mockserver.New(mockserver.Config{Engine: &mockserver.Engine{}}))
	defer srv.Close()

	cfg := gates.Defaults()
	cfg.URL = srv.URL
	cfg.TTFT.PromptLengths = []int{256}
	r := gates.Run(context.Background(), gates.Check{Kind: report.TTFT, Warm: true}, cfg).Report

	fmt.Println(r.Verdict, "from", r.Metrics["ttft_ms/256"].N, "samples")
	// Output: INFO from 12 samples
}

// An objective gives a verdict without a baseline. The embedded engine takes at
// least a millisecond for each token, so it must miss this one.
func ExampleRun_objective() {
	cfg := gates.Defaults()
	cfg.Serving.OutputTokens = 20
	cfg.Serving.SLO.E2E = 10 * cfg.Engine.Decode
	r := gates.Run(context.Background(), gates.Check{Kind: report.Serving}, cfg).Report

	if goodput := r.Totals.GoodputFraction; goodput != nil {
		fmt.Println(r.Verdict, "with", r.Requests.OK, "completed, and a goodput of", *goodput)
	}
	// Output: FAIL with 32 completed, and a goodput of 0
}

// In a test, pass its t and gates.Settings(t). An example has neither, so a benchmark lends
// this one a testing.TB.
func ExampleAssert() {
	test := func(t testing.TB) {
		cfg := gates.Defaults()
		cfg.OutputDir = t.TempDir()
		cfg.Serving.OutputTokens = 4
		cfg.Serving.SLO = config.SLO{TTFT: time.Minute}

		r := gates.Assert(t, gates.Check{Kind: report.Serving}, cfg)

		// A figure is nil if no request succeeded, as when the server is down. Assert has then failed t.
		if p99 := r.Metrics[report.MetricE2E].P99; p99 != nil && *p99 > 60_000 {
			t.Errorf("e2e p99 is %.0f ms, want at most a minute", *p99)
		}
		fmt.Println(r.Verdict, "with", r.Metrics[report.MetricTTFT].N, "samples")
	}
	testing.Benchmark(func(b *testing.B) {
		test(b)
		b.SkipNow() // once is enough
	})
	// Output: PASS with 32 samples
}

// Under go test -bench, the figures are printed on the benchmark's line.
func ExampleBenchmark() {
	benchmarkTTFT := func(b *testing.B) {
		cfg := gates.Defaults()
		cfg.TTFT.PromptLengths = []int{256}
		gates.Benchmark(b, gates.Check{Kind: report.TTFT}, cfg)
	}
	figures := testing.Benchmark(benchmarkTTFT).Extra

	// The embedded engine takes 20 ms for 1,000 tokens.
	fmt.Println(figures["256-ttft-p50-sec"] > 0.004, figures["256-ttft-p90-sec"] >= figures["256-ttft-p50-sec"])
	// Output: true true
}
