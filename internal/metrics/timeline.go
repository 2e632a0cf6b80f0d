package metrics

import (
	"iter"
	"math"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
)

const timelineSlices = 60

// Timeline summarises samples, each with the time when it was taken, in equal
// slices of their span. It returns nil if there are none.
func Timeline(metric string, samples iter.Seq2[clients.Stamp, float64]) *report.Timeline {
	var s Summary
	s.SetTimeline(metric, samples)
	return s.Timeline
}

// SetTimeline gives s the Timeline of some samples, on whose axis AddPages puts its figures.
func (s *Summary) SetTimeline(metric string, samples iter.Seq2[clients.Stamp, float64]) {
	s.Timeline, s.timelineFrom = nil, math.MaxInt64
	for at := range samples {
		s.timelineFrom = min(s.timelineFrom, at)
	}
	if points := moments(s.timelineFrom, samples); points != nil {
		s.Timeline = &report.Timeline{Metric: metric, Points: points}
	}
}

// moments needs samples that were taken at from, or later.
func moments(from clients.Stamp, samples iter.Seq2[clients.Stamp, float64]) (points []report.Moment) {
	last := from
	for at := range samples {
		last = max(last, at)
	}
	width := last.Sub(from)/timelineSlices + 1
	var slices [timelineSlices][]float64
	for at, v := range samples {
		i := at.Sub(from) / width
		slices[i] = append(slices[i], v)
	}
	for i, values := range slices {
		if s := stats.Of(values); len(s) > 0 {
			points = append(points, report.Moment{AtS: width.Seconds() * float64(i), P50: s.Percentile(50), Max: s.Percentile(100)})
		}
	}
	return points
}
