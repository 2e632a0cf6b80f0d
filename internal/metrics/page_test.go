package metrics_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
)

func TestCountersOfAPageGrowOverRounds(t *testing.T) {
	page := func(seconds, waiting, preempted, hits, asked float64) metrics.Page {
		return metrics.Page{At: at(1000 * seconds), Figures: map[metrics.PageFigure]float64{
			metrics.PageWaiting: waiting, metrics.PagePreemptions: preempted, metrics.PageCacheHits: hits, metrics.PageCacheAsked: asked,
		}}
	}
	s := figures(defaults(), answer(0, 12000))
	s.AddPages([][]metrics.Page{
		{page(0, 0, 100, 1000, 1000), page(1, 3, 101, 1010, 1100), page(2, 9, 103, 1015, 1150), page(3, 0, 103, 1015, 1150)},
		{page(10, 0, 50, 500, 500), page(11, 6, 50, 535, 550), page(12, 0, 50, 535, 550)},
	})
	assert.Equal(t, 3.0, *s.Totals.ServerPreemptions)
	assert.Equal(t, 0.25, *s.Totals.ServerCacheHitFraction)
	assert.Nil(t, s.Totals.ServerDraftAcceptedFraction)
	assert.Equal(t, 6.0, *s.Metrics[report.MetricServerWaiting].Mean)
	assert.NotContains(t, s.Metrics, report.MetricServerRunning)
	assert.Len(t, s.Timeline.Server[report.MetricServerWaiting], 3)
}

func TestCacheHitsAreThoseOfBothCaches(t *testing.T) {
	type counts = map[metrics.PageFigure]float64
	for name, grown := range map[string]counts{
		"own":           {metrics.PageCacheHits: 86, metrics.PageCacheAsked: 100, metrics.PageExternalHits: 0, metrics.PageExternalAsked: 0},
		"external":      {metrics.PageCacheHits: 0, metrics.PageCacheAsked: 100, metrics.PageExternalHits: 86, metrics.PageExternalAsked: 100},
		"both":          {metrics.PageCacheHits: 50, metrics.PageCacheAsked: 100, metrics.PageExternalHits: 36, metrics.PageExternalAsked: 50},
		"own is off":    {metrics.PageCacheHits: 0, metrics.PageCacheAsked: 0, metrics.PageExternalHits: 86, metrics.PageExternalAsked: 100},
		"own is unsaid": {metrics.PageExternalHits: 86, metrics.PageExternalAsked: 100},
	} {
		s := figures(defaults(), answer(0, 12000))
		s.AddPages([][]metrics.Page{{{At: at(0)}, {At: at(1000), Figures: grown}}})
		assert.Equal(t, new(0.86), s.Totals.ServerCacheHitFraction, name)
	}
}
