package metrics

import (
	"iter"
	"math"
	"time"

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
	whole := stretch{from: math.MaxInt64}
	for at := range samples {
		whole = stretch{min(whole.from, at), max(whole.to, at)}
	}
	s.Timeline, s.axis = nil, axisOver(whole)
	if points := s.axis.moments(samples); points != nil {
		s.Timeline = &report.Timeline{Metric: metric, Points: points, SliceS: s.axis.width.Seconds()}
	}
}

// An axis cuts some time into equal slices.
type axis struct {
	from  clients.Stamp
	width time.Duration
}

func axisOver(whole stretch) axis { return axis{whole.from, whole.length()/timelineSlices + 1} }

// place returns the slice that holds a stamp, or the nearest.
func (a axis) place(at clients.Stamp) int {
	return int(min(max(at.Sub(a.from)/a.width, 0), timelineSlices-1))
}

func (a axis) slice(i int) stretch {
	from := a.from.Add(a.width * time.Duration(i))
	return stretch{from, from.Add(a.width)}
}

func (a axis) holds(at clients.Stamp) bool { return a.from <= at && at < a.slice(timelineSlices).from }

func (a axis) seconds(i int) float64 { return a.width.Seconds() * float64(i) }

// moments leaves out the slices that have no sample.
func (a axis) moments(samples iter.Seq2[clients.Stamp, float64]) (points []report.Moment) {
	var slices [timelineSlices][]float64
	for at, v := range samples {
		i := a.place(at)
		slices[i] = append(slices[i], v)
	}
	for i, values := range slices {
		if s := stats.Of(values); len(s) > 0 {
			points = append(points, report.Moment{AtS: a.seconds(i), P50: s.Percentile(50), Max: s.Percentile(100)})
		}
	}
	return points
}
