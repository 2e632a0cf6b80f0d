package metrics

import (
	"iter"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
)

const timelineSlices = 60

// Timeline summarises samples, each with the time when it was taken, in equal
// slices of their span. It returns nil if there are none.
func Timeline(metric string, samples iter.Seq2[clients.Stamp, float64]) *report.Timeline {
	var first, last clients.Stamp
	n := 0
	for at := range samples {
		n++
		if n == 1 {
			first, last = at, at
		}
		first, last = min(first, at), max(last, at)
	}
	if n == 0 {
		return nil
	}
	width := last.Sub(first)/timelineSlices + 1
	var slices [timelineSlices][]float64
	for at, v := range samples {
		i := at.Sub(first) / width
		slices[i] = append(slices[i], v)
	}
	line := &report.Timeline{Metric: metric}
	for i, values := range slices {
		if s := sample.Of(values); len(s) > 0 {
			line.Points = append(line.Points, report.Moment{AtS: width.Seconds() * float64(i), P50: s.Percentile(50), Max: s.Percentile(100)})
		}
	}
	return line
}
