package gates_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/progress"
)

// recordAsEarlier stores a baseline as an earlier release would have.
func recordAsEarlier(t *testing.T, c gates.Check, cfg gates.Config) {
	t.Helper()
	cfg.Update = true
	file := golden(t, run(t, c, cfg, report.Info))
	require.True(t, file.Runs[0].CheckedAnswers)
	file.Runs[0].CheckedAnswers, file.Runs[0].Steady, file.Runs[0].Host = false, false, nil
	require.NoError(t, baseline.Store{Dir: cfg.BaselineDir}.Reset(file.Key, file.Prompts, file.Runs[0]))
}

// opening returns a server whose answers begin with what first writes.
func opening(first func(http.ResponseWriter)) http.Handler {
	rest := scripted("", healthy)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		rest.ServeHTTP(answer, r)
		if r.Method == http.MethodPost {
			first(w)
		}
		_, _ = answer.Body.WriteTo(w)
	})
}

func TestAnEarlierBaselineGatesWhatItTookForTheFirstToken(t *testing.T) {
	t.Parallel()
	atOnce(t, map[string]gates.Check{"ttft": cold, "serving": serving}, func(t *testing.T, c gates.Check) {
		cfg := config(t, scripted("", healthy))
		cfg.Warmup, cfg.TTFT.MaxRounds, cfg.Serving.MaxRounds = false, 3, 3
		recordAsEarlier(t, c, cfg)
		cfg.URL = serve(t, opening(func(w http.ResponseWriter) {
			fmt.Fprint(w, `data: {"choices":[{"delta":{"reasoning_details":[{"text":"hm"}]}}]}`+"\n\n")
			_ = http.NewResponseController(w).Flush()
			time.Sleep(2 * slow)
		}))
		o := run(t, c, cfg, report.Fail)
		assert.Contains(t, joined(o.Reasons), report.MetricTTFT)
		assert.Contains(t, joined(o.Warnings), "misread this server's reasoning")
		assert.Len(t, o.lines[len(o.lines)-1].RareOutputs, 1)
	})
}

func TestADoubtInTheRoundsForAnEarlierBaselineWithholdsThePass(t *testing.T) {
	t.Parallel()
	var meter progress.Meter
	cfg := config(t, opening(func(w http.ResponseWriter) {
		time.Sleep(20 * time.Millisecond)
		model := "first"
		if strings.HasPrefix(meter.Status().Place(), "round 2") { // the first after that of the steady state
			model = "another"
		}
		fmt.Fprintf(w, `data: {"model":%q}`+"\n\n", model)
	}))
	cfg.Serving.NumRequests, cfg.Serving.Duration, cfg.Serving.ThroughputLimitPct = gates.Defaults().Serving.NumRequests, 300*time.Millisecond, 100
	recordAsEarlier(t, serving, cfg)
	o := runIn(progress.With(t.Context(), &meter), t, serving, cfg, report.Inconclusive)
	assert.Contains(t, joined(o.Doubts), "another")
}

func TestARunThatEndsOnAStuckServerSaysSo(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits")
	}
	t.Parallel()
	var meter progress.Meter
	ctx, cancel := context.WithCancel(progress.With(t.Context(), &meter))
	cfg := config(t, scripted("", func(*turn) {
		if strings.HasPrefix(meter.Status().Place(), "round") {
			time.AfterFunc(11*time.Second, cancel)
			<-ctx.Done()
			time.Sleep(slow)
		}
	}))
	defer cancel()
	cfg.Serving.NumRequests, cfg.Serving.Concurrency = 60, new(60)
	o := runIn(ctx, t, serving, cfg, report.Fail)
	assert.Contains(t, joined(o.Warnings), "the server may be stuck")
	assert.NotContains(t, o.text, "not certified")
}
