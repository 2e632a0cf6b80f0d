package metrics

import (
	"fmt"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
)

// A figure counts as moved from this share of it on, and a latency from leastMovedMS.
const leastMoved, leastMovedMS = 0.01, 0.1

// addLateness says which figures tare's own lateness has moved. Under a rate it is a part of each latency, and in a
// closed loop it is time in which a user sent nothing. A stall also has tare read late, in either.
func (l *Load) addLateness(s *Summary) {
	for _, metric := range []string{report.MetricTTFT, report.MetricE2E} {
		if s.Metrics[metric].N > 0 {
			l.addMovedLatency(s, metric)
		}
	}
	var lost, waited time.Duration
	for _, r := range l.served {
		if !r.openLoop {
			lost, waited = lost+r.late, waited+r.e2e
		}
	}
	name := report.TotalOutputTokensPerS
	if !l.countsTokens() {
		name = report.TotalRequestsPerS
	}
	if share, v := float64(lost)/float64(waited), s.Figure(name, ""); share >= leastMoved && v > 0 {
		s.Moved = append(s.Moved, report.MovedFigure{Metric: name, Value: v, OnTime: v * (1 + share)})
	}
}

func (l *Load) addMovedLatency(s *Summary, metric string) {
	sent, unstalled := l.onTime(metric)
	stalledMS := stats.Millis(l.stalls.Total())
	// The samples that a stall spared are fewer, and may be lower by chance. It cannot have cost more than its length.
	without := func(percentile float64) (ms float64, isBound bool) {
		at := func(samples stats.Set) *float64 { return Objective{}.measured([]stats.Set{samples}, percentile).Value }
		ms = *at(sent)
		if lower := at(unstalled); lower != nil && *lower < ms {
			return max(*lower, ms-stalledMS), true
		}
		return ms, false
	}
	for _, percentile := range []float64{50, 90, 99} {
		f := report.MovedFigure{Metric: metric, Stat: fmt.Sprint("p", percentile)}
		f.Value = s.Figure(metric, f.Stat)
		if f.OnTime, f.Stalled = without(percentile); f.Value-f.OnTime >= max(leastMoved*f.Value, leastMovedMS) {
			s.Moved = append(s.Moved, f)
		}
	}
	for _, o := range s.Objectives {
		limit := stats.Millis(o.Limit)
		if o.Metric != metric || o.Group.IsNamed() || *o.Value <= limit {
			continue
		}
		if ms, isBound := without(PercentileOf(l.cfg.Serving.SLO)); ms <= limit && isBound {
			s.Warnf("%s %s may miss its objective only because tare's host stalled: without that it is about %s ms", metric, o.Stat, stats.Short(ms))
		} else if ms <= limit {
			s.Warnf("%s %s misses its objective only because tare sent requests late: without that it is %s ms", metric, o.Stat, stats.Short(ms))
		}
	}
}

// onTime returns the samples of a latency less the lateness of their sending. If tare's host stalled, it also
// returns them less that, without the requests that may have met the queue that it left.
func (l *Load) onTime(metric string) (sent, unstalled stats.Set) {
	for i := range l.served {
		r := &l.served[i]
		took := waitsBy[metric](r, nil)
		if r.openLoop {
			took -= r.late
		}
		sent = append(sent, stats.Millis(took))
		if len(l.stalls) > 0 && !r.isBehind(l.stalls) {
			unstalled = append(unstalled, stats.Millis(min(took, waitsBy[metric](r, l.stalls))))
		}
	}
	return stats.Of(sent), stats.Of(unstalled)
}
