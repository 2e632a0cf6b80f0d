package gates_test

import (
	"context"
	"fmt"
	"net/http/httptest"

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

	fmt.Println(r.Verdict, "with", r.Requests.OK, "completed, and a goodput of", *r.Totals.GoodputFraction)
	// Output: FAIL with 32 completed, and a goodput of 0
}
