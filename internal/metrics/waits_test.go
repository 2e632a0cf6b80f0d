package metrics_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
)

func TestAStallOfTheHostIsInTheFiguresButNotInTheWaits(t *testing.T) {
	pool := metrics.NewLoad(defaults())
	for id, rec := range map[string]clients.Record{
		"held at the start": answer(0, 210, 220), "held in a gap": answer(400, 410, 620), "late itself": answer(880, 990, 1000),
	} {
		rec.RequestID = id
		pool.Add(&rec)
	}
	pool.Stalled(host.Stalls{{From: at(5), To: at(205)}, {From: at(415), To: at(615)}})
	round := pool.EndRound(3)

	assert.ElementsMatch(t, []metrics.Wait{{MS: 10}, {MS: 10}, {MS: 110}}, round.Waits[report.MetricTTFT])
	assert.Equal(t, []metrics.Wait{{MS: 10}, {MS: 10}, {MS: 10}}, round.Waits[report.MetricITL])
	for series, want := range map[string][2]float64{"ttft_ms p99": {210, 110}, "e2e_ms p50": {220, 20}, "tpot_ms p90": {210, 10}, "output_tokens_per_s": {6, 10}} {
		assert.InDeltaSlice(t, want[:], []float64{round.Figures[series], round.Net[series]}, 1e-3, series)
	}

	s := pool.Summary()
	slowest := s.Slowest[report.MetricTTFT]
	assert.Equal(t, "late itself", slowest[0].RequestID)
	assert.Equal(t, []float64{0, 200, 200}, []float64{slowest[0].HostStall, slowest[1].HostStall, slowest[2].HostStall})
	assert.Contains(t, s.Notes[0], "stalled for 400 ms")
}

func TestUnderARateAStallAlsoExplainsTheQueueThatItLeaves(t *testing.T) {
	pool := metrics.NewLoad(defaults())
	for _, rec := range []clients.Record{answer(0, 10), answer(900, 1080), answer(9000, 9180)} {
		rec.OpenLoop = true
		pool.Add(&rec)
	}
	pool.Stalled(host.Stalls{{From: at(100), To: at(250)}})
	assert.Equal(t, []metrics.Wait{{MS: 10}, {MS: 180}}, pool.EndRound(3).Waits[report.MetricTTFT])
}

func TestALateFinishIsAGap(t *testing.T) {
	_, round := pooled(defaults(), with(answer(0, 10, 20), func(rec *clients.Record) { rec.FinishedAt = at(320) }))
	assert.Equal(t, []metrics.Wait{{MS: 300}}, round.Waits[report.MetricITL])
}
