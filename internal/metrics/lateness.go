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
// closed loop it is time in which a user sent nothing.
func (l *Load) addLateness(s *Summary) {
	var lost, waited time.Duration
	for _, r := range l.served {
		if !r.openLoop {
			lost, waited = lost+r.late, waited+r.e2e
		}
	}
	if waited == 0 {
		l.addLatenessUnderRate(s)
		return
	}
	name := report.TotalOutputTokensPerS
	if !l.countsTokens() {
		name = report.TotalRequestsPerS
	}
	if share, v := float64(lost)/float64(waited), s.Figure(name, ""); share >= leastMoved && v > 0 {
		s.Moved = []report.MovedFigure{{Metric: name, Value: v, OnTime: v * (1 + share)}}
	}
}

func (l *Load) addLatenessUnderRate(s *Summary) {
	for _, metric := range []string{report.MetricTTFT, report.MetricE2E} {
		if s.Metrics[metric].N == 0 {
			continue
		}
		onTime := l.onTime(metric)
		for _, percent := range []int{50, 99} {
			f := report.MovedFigure{Metric: metric, Stat: fmt.Sprint("p", percent), OnTime: onTime.Percentile(percent)}
			if f.Value = s.Figure(metric, f.Stat); f.Value-f.OnTime >= max(leastMoved*f.Value, leastMovedMS) {
				s.Moved = append(s.Moved, f)
			}
		}
		for _, o := range s.Objectives {
			own, limit := o.measured([]stats.Set{onTime}, PercentileOf(l.cfg.Serving.SLO)), stats.Millis(o.Limit)
			if o.Metric == metric && !o.Group.IsNamed() && *o.Value > limit && *own.Value <= limit {
				s.Warnf("%s %s misses its objective only because tare sent requests late: without that it is %s ms", metric, o.Stat, stats.Short(*own.Value))
			}
		}
	}
}

// onTime returns the samples of a latency under a rate, less tare's own lateness.
func (l *Load) onTime(metric string) stats.Set {
	samples := make([]float64, len(l.served))
	for i, r := range l.served {
		took := r.e2e
		if metric == report.MetricTTFT {
			took = r.ttft
		}
		samples[i] = stats.Millis(took - r.late)
	}
	return stats.Of(samples)
}
