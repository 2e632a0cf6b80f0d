package metrics_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
)

func atSecond(s float64) clients.Stamp {
	return clients.Stamp(time.Hour).Add(time.Duration(s * float64(time.Second)))
}

// streamed returns an answer of so many tokens, by the seconds at which it was due, began and ended.
func streamed(due, first, last float64, tokens int) clients.Record {
	return clients.Record{
		Ready: atSecond(due), Sent: atSecond(due), Outputs: []clients.Stamp{atSecond(first), atSecond(last)}, Ended: atSecond(last),
		Usage: clients.Usage{Prompt: new(10), Completion: &tokens},
	}
}

func TestThroughputFollowsTheTokensAsTheyCame(t *testing.T) {
	s := figures(defaults(), streamed(0, 10, 60, 500), streamed(30, 40, 50, 300), streamed(5, 5.5, 5.5, 1))
	points := s.Timeline.Load[report.TotalOutputTokensPerS]
	require.Len(t, points, 60)
	for second, want := range map[int]float64{0: 0, 5: 1, 9: 0, 10: 10, 39: 10, 45: 40, 59: 10} {
		assert.InDelta(t, want, points[second].P50, 1e-3, "second %d", second)
		assert.InDelta(t, float64(second)+0.5, points[second].AtS, 1e-3)
	}
}

func TestAWindowHasTheWorkDoneInItAndTheLatenciesDueInIt(t *testing.T) {
	cfg := defaults()
	cfg.CostPerHour = 36
	fill, drain := streamed(0, 5, 15, 100), streamed(21, 22, 23, 1000)
	fill.Phase, drain.Phase = clients.Fill, clients.Drain
	pool := metrics.NewLoad(cfg)
	for _, rec := range []clients.Record{fill, streamed(11, 12, 14, 30), streamed(16, 18, 26, 80), drain} {
		pool.Add(&rec)
	}
	pool.Window(atSecond(10), atSecond(20), 10*time.Second)
	assert.InDelta(t, 10, pool.EndRound(0).Figures[report.TotalOutputTokensPerS], 1e-9) // 50, 30 and 20 tokens
	s := pool.Summary()
	totals := s.Totals
	assert.InDeltaSlice(t, []float64{10, 10, 0.175, 2, 1.2, 1000},
		[]float64{totals.DurationS, *totals.OutputTokensPerS, *totals.RequestsPerS, *totals.InputTokensPerS, *totals.MeanConcurrency, *totals.CostPerMillionOutputTokens}, 1e-9)
	assert.Equal(t, report.Requests{Scheduled: 2, OK: 2}, s.Requests)
	assert.Equal(t, 2000.0, *s.Metrics[report.MetricTTFT].Max)
	assert.Equal(t, []int{1, 1}, []int{s.Window.Fill.OK, s.Window.Drain.OK})
	assert.Regexp(t, "the window of 10 s is short beside a request of 6.5 s", s.Warnings)
}

func TestAnOutageAndASlowSpellAreOnTheTimeAxis(t *testing.T) {
	cfg := defaults()
	cfg.Serving.SLO.TTFT = 500 * time.Millisecond
	var records []clients.Record
	for tenth := range 600 {
		due := float64(tenth) / 10
		switch {
		case due > 20 && due <= 32:
			records = append(records, clients.Record{Ready: atSecond(due), Ended: atSecond(due), Cause: "refused", Error: "connection refused"})
		case due > 40 && due <= 43:
			records = append(records, streamed(due, due+1, due+1, 2))
		default:
			records = append(records, streamed(due, due+0.05, due+0.1, 2))
		}
	}
	s := figures(cfg, records...)
	assert.Contains(t, s.Notes, "requests failed from 20 to 32 s (120)")
	assert.Contains(t, s.Notes, "requests missed an objective from 40 to 43 s (30)")
	assert.Len(t, s.Timeline.Points, 48)
}
