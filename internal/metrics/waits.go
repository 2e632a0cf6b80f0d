package metrics

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// A Wait is a request's time without what tare's own host added to it by standing still. That is no
// evidence against a server.
type Wait struct {
	MS     float32
	Tokens int32 // that the server had to read in that time; 0 if it did not say
}

// queueLife is for how many times its own length a stall can leave a queue at the server. Under a rate the
// requests that fell due in it leave all at once, and a server at 95% of its capacity needs that long for them.
const queueLife = 20

// isBehind reports whether the request may have met such a queue, so that its wait for a first token says nothing.
func (r *served) isBehind(stalls host.Stalls) bool {
	return r.openLoop && slices.ContainsFunc(stalls, func(s host.Stall) bool {
		return s.From < r.due && r.due.Sub(s.To) < queueLife*s.To.Sub(s.From)
	})
}

func (r *served) ttftWait(stalls host.Stalls) time.Duration {
	if r.isBehind(stalls) {
		return 0
	}
	return r.ttft - stalls.Within(r.due, r.due.Add(r.ttft))
}

func (r *served) gapWait(stalls host.Stalls) time.Duration {
	return r.gap - stalls.Within(r.gapEnd.Add(-r.gap), r.gapEnd)
}

func (r *served) e2eWait(stalls host.Stalls) time.Duration {
	first, end := r.due.Add(r.ttft), r.due.Add(r.e2e)
	return r.ttftWait(stalls) + end.Sub(first) - stalls.Within(first, end)
}

// waitsBy holds the waits by their metrics. That of itl_ms is the longest gap of an answer.
var waitsBy = map[string]func(*served, host.Stalls) time.Duration{
	report.MetricTTFT: (*served).ttftWait, report.MetricITL: (*served).gapWait, report.MetricE2E: (*served).e2eWait,
}

// waitsOf returns one wait of some requests, in milliseconds.
func waitsOf(requests []served, metric string, stalls host.Stalls) stats.Set {
	values := make([]float64, len(requests))
	for i := range requests {
		values[i] = max(stats.Millis(waitsBy[metric](&requests[i], stalls)), smallestMS)
	}
	return stats.Of(values)
}

// Stalled says when tare's host stood still in the round under way.
func (l *Load) Stalled(stalls host.Stalls) { l.stalls = append(l.stalls, stalls...) }

func (l *Load) waits(requests []served) map[string][]Wait {
	waits := map[string][]Wait{}
	hasGaps := slices.ContainsFunc(requests, func(r served) bool { return r.gapEnd != 0 })
	for i := range requests {
		r, first := &requests[i], l.FirstOutput()
		if !r.isBehind(l.stalls) {
			waits[first] = append(waits[first], Wait{float32(stats.Millis(waitsBy[first](r, l.stalls))), r.read})
		}
		if hasGaps {
			waits[report.MetricITL] = append(waits[report.MetricITL], Wait{MS: float32(stats.Millis(r.gapWait(l.stalls)))})
		}
	}
	return waits
}

// netFigures returns the figures of a round at their best, had the host not stood still in it. It is nil if it did not.
// A server may have worked on meanwhile, so the requests that no stall touched stand for the rest if they are the most.
func (l *Load) netFigures(figures map[string]float64, requests []served, s span) map[string]float64 {
	stalled := l.stalls.Within(s.first, s.last)
	queueFromFill := s.window != (stretch{}) && slices.ContainsFunc(requests, l.metAStall)
	if stalled == 0 && !queueFromFill {
		return nil
	}
	own := l.netLatencies(requests)
	took := s.last.Sub(s.first)
	net := maps.Clone(figures)
	for _, d := range report.Catalog() {
		for _, series := range d.Stored {
			v, measured := figures[series.Name]
			if ms := own[d.Name].Stat(series.Stat); measured && ms != nil {
				net[series.Name] = min(max(*ms, smallestMS), v)
			} else if measured && d.HigherIsBetter {
				net[series.Name] = v * float64(took) / float64(max(took-stalled, 1))
			}
		}
	}
	byModel := map[*group][]served{}
	for _, r := range requests {
		byModel[r.model] = append(byModel[r.model], r)
	}
	delete(byModel, nil)
	for g, ofModel := range byModel {
		for metric, m := range l.netLatencies(ofModel) {
			name := figure.Key{Metric: metric, Group: g.Group, Stat: "p50"}.String()
			if v, measured := figures[name]; measured && m.P50 != nil {
				net[name] = min(max(*m.P50, smallestMS), v)
			}
		}
	}
	return net
}

// netLatencies returns those of some requests, at their best had tare's host not stood still.
func (l *Load) netLatencies(requests []served) map[string]report.Metric {
	if rest := slices.DeleteFunc(slices.Clone(requests), l.metAStall); 2*len(rest) >= len(requests) {
		requests = rest
	}
	var perToken []float64
	for _, r := range requests {
		if r.tpotMS > 0 {
			lost := l.stalls.Within(r.due.Add(r.ttft), r.due.Add(r.e2e))
			perToken = append(perToken, float64(r.tpotMS)*(1-float64(lost)/float64(r.e2e-r.ttft)))
		}
	}
	return map[string]report.Metric{
		report.MetricTTFT: report.Summarize(waitsOf(requests, report.MetricTTFT, l.stalls)),
		report.MetricE2E:  report.Summarize(waitsOf(requests, report.MetricE2E, l.stalls)),
		report.MetricTPOT: report.Summarize(perToken),
	}
}

func (l *Load) metAStall(r served) bool { return r.e2eWait(l.stalls) < r.e2e }

// stallRemarks says how long tare's host stood still.
func stallRemarks(stalled time.Duration) (remarks remark.List) {
	if stalled > 0 {
		remarks.Notef("tare's own host stalled for %.0f ms in all; that time is in the figures, but makes no request count as slow", stats.Millis(stalled))
	}
	return remarks
}

// mostSlowest is how many requests a report lists.
const mostSlowest = 10

// A ranked request has its place among the slowest by its score.
type ranked struct {
	score float64
	report.SlowRequest
}

// slowest returns the requests with the highest scores, from the top.
func slowest(requests iter.Seq[ranked]) (top []report.SlowRequest) {
	var kept []ranked
	for r := range requests {
		at, _ := slices.BinarySearchFunc(kept, r, func(a, b ranked) int { return cmp.Compare(b.score, a.score) })
		if at < mostSlowest {
			kept = slices.Insert(kept[:min(len(kept), mostSlowest-1)], at, r)
		}
	}
	for _, r := range kept {
		top = append(top, r.SlowRequest)
	}
	return top
}

func (r *served) shown(round int, stalls host.Stalls) report.SlowRequest {
	return report.SlowRequest{
		RequestID: r.id, SentAt: time.Unix(0, r.sentAt).UTC(), Round: round,
		TTFT: stats.Millis(r.ttft), LongestGap: stats.Millis(r.gap), E2E: stats.Millis(r.e2e),
		HostStall: stats.Millis(r.e2e - r.e2eWait(stalls)),
	}
}

// slowest returns the requests that waited longest, by each metric that has waits.
func (l *Load) slowest() map[string][]report.SlowRequest {
	lists := map[string][]report.SlowRequest{}
	for metric, wait := range waitsBy {
		lists[metric] = slowest(func(yield func(ranked) bool) {
			for i := range l.served {
				r := &l.served[i]
				if !yield(ranked{float64(wait(r, l.stalls)), r.shown(int(r.round), l.stalls)}) {
					return
				}
			}
		})
	}
	return lists
}

// longestGap returns the longest time between two outputs of one choice, or from the last to the finish reason, and
// its end. That is 0 for an answer of one output.
func longestGap(rec *clients.Record) (gap time.Duration, end clients.Stamp) {
	for _, outputs := range byChoice(rec) {
		for i := 1; i < len(outputs); i++ {
			if d := outputs[i].Sub(outputs[i-1]); d >= gap {
				gap, end = d, outputs[i]
			}
		}
	}
	if last := answerEnd(rec).Sub(rec.Outputs[len(rec.Outputs)-1]); end != 0 && last > gap {
		return last, answerEnd(rec)
	}
	return gap, end
}
