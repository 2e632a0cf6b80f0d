package metrics_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
)

// sentLate returns 100 answers of 100 ms to the first token and 1 s in all, of which every tenth waited so long to be sent.
func sentLate(openLoop bool, late, forASlot time.Duration) (records []clients.Record) {
	for i := range 100 {
		sent := 1000 * float64(i)
		rec := answer(sent, sent+100, sent+1000)
		rec.OpenLoop, rec.Ready = openLoop, rec.Sent
		if i%10 == 0 {
			rec.Ready, rec.SlotWait = rec.Sent.Add(-late-forASlot), forASlot
		}
		records = append(records, rec)
	}
	return records
}

func TestTheReportSaysHowFarLatenessMovedAFigure(t *testing.T) {
	cfg := defaults()
	cfg.Serving.SLO.TTFT = 104 * time.Millisecond
	s := figures(cfg, sentLate(true, 8*time.Millisecond, 0)...)
	assert.Equal(t, []report.MovedFigure{{Metric: "ttft_ms", Stat: "p99", Value: 108, OnTime: 100}}, s.Moved)
	assert.Contains(t, fmt.Sprint(s.Warnings), "ttft_ms p99 misses its objective only because tare sent requests late")
	var text strings.Builder
	require.NoError(t, (&report.Report{Check: report.Serving, Requests: s.Requests, Metrics: s.Metrics, Moved: s.Moved}).WriteText(&text))
	assert.Contains(t, text.String(), "tare's own lateness added 8.00 ms to ttft_ms p99")

	s = figures(cfg, sentLate(true, 0, time.Second)...)
	assert.Empty(t, s.Moved, "a wait for a slot is the server's doing")
	assert.NotContains(t, fmt.Sprint(s.Warnings), "sent requests late")

	connecting := sentLate(true, time.Second, 0)
	for i := range connecting {
		connecting[i].ConnectWait = connecting[i].Sent.Sub(connecting[i].Ready)
	}
	assert.Empty(t, figures(cfg, connecting...).Moved, "and so is a slow handshake")

	assert.Empty(t, figures(cfg, sentLate(false, 50*time.Millisecond, 0)...).Moved)
	s = figures(cfg, sentLate(false, 500*time.Millisecond, 0)...)
	require.Len(t, s.Moved, 1)
	assert.InDelta(t, 1.05**s.Totals.OutputTokensPerS, s.Moved[0].OnTime, 1e-9)
}

func TestAStallThatHadTareReadLateIsInTheAccount(t *testing.T) {
	cfg := defaults()
	cfg.Serving.SLO.TTFT = 200 * time.Millisecond
	pool := metrics.NewLoad(cfg)
	for i, rec := range sentLate(false, 0, 0) {
		if i%20 == 0 {
			rec.Outputs[0] = rec.Sent.Add(500 * time.Millisecond)
			pool.Stalled(host.Stalls{{From: rec.Sent.Add(90 * time.Millisecond), To: rec.Outputs[0]}})
		}
		pool.Add(&rec)
	}
	pool.EndRound(100)
	s := pool.Summary()
	assert.Contains(t, s.Moved, report.MovedFigure{Metric: "ttft_ms", Stat: "p99", Value: 500, OnTime: 100, Stalled: true})
	assert.Contains(t, fmt.Sprint(s.Warnings), "may miss its objective only because tare's host stalled")
}
