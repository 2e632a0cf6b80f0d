package metrics

import (
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
)

// addLoadTimeline puts the throughput and the time per output token on the axis of the timeline of s.
func (l *Load) addLoadTimeline(s *Summary) {
	if s.Timeline == nil {
		return
	}
	if !l.pathway.MakesTokens {
		s.Timeline.Load = map[string][]report.Moment{report.TotalRequestsPerS: throughput(s.timelineFrom, l.served, requestWork)}
		return
	}
	s.Timeline.Load = map[string][]report.Moment{report.TotalOutputTokensPerS: throughput(s.timelineFrom, l.served, tokenWork)}
	perToken := moments(s.timelineFrom, func(yield func(clients.Stamp, float64) bool) {
		for _, r := range l.served {
			if r.tpotMS > 0 && !yield(r.due.Add((r.ttft+r.e2e)/2), float64(r.tpotMS)) { // midway through its decoding
				return
			}
		}
	})
	if perToken != nil {
		s.Timeline.Load[report.MetricTPOT] = perToken
	}
}

// addGapTimeline puts the longest gap of each answer on the axis of the timeline of s.
func (l *Load) addGapTimeline(s *Summary) {
	gaps := moments(s.timelineFrom, func(yield func(clients.Stamp, float64) bool) {
		for _, r := range l.served {
			if r.gapEnd != 0 && !yield(r.gapEnd, stats.Millis(r.gap)) {
				return
			}
		}
	})
	if gaps != nil {
		s.Timeline.Load[report.MetricITL] = gaps
	}
}

// A work says how much a request counts for, and how long after it was due that began to come.
type work func(served) (amount float64, after time.Duration)

func tokenWork(r served) (float64, time.Duration) { return float64(r.tokens), r.ttft }
func requestWork(served) (float64, time.Duration) { return 1, 0 }

// throughput spreads the work of each request evenly up to its end, and gives the sum a second in the middle of each slice of the run.
func throughput(from clients.Stamp, requests []served, of work) []report.Moment {
	last := from
	for _, r := range requests {
		last = max(last, r.due.Add(r.e2e))
	}
	width := last.Sub(from)/timelineSlices + 1
	var sums [timelineSlices]float64
	for _, r := range requests {
		amount, after := of(r)
		end := max(r.due.Add(r.e2e).Sub(from), 1)
		begin := min(max(r.due.Add(after).Sub(from), 0), end-1)
		for i := begin / width; i*width < end; i++ {
			sums[i] += amount * float64(min(end, (i+1)*width)-max(begin, i*width)) / float64(end-begin)
		}
	}
	points := make([]report.Moment, len(sums))
	for i, sum := range sums {
		perS := sum / width.Seconds()
		points[i] = report.Moment{AtS: width.Seconds() * (float64(i) + 0.5), P50: perS, Max: perS}
	}
	return points
}
