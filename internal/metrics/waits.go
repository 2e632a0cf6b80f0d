package metrics

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// A wait is a request's time without what tare's own host added to it by standing still. That is no
// evidence against a server.

// ttftWait also takes off a stall just before the request was due, whose burst of late requests it may have queued behind.
func (r *served) ttftWait(stalls host.Stalls) time.Duration {
	return max(r.ttft-stalls.Within(r.due.Add(-r.ttft), r.due.Add(r.ttft)), 0)
}

func (r *served) gapWait(stalls host.Stalls) time.Duration {
	return r.gap - stalls.Within(r.gapEnd.Add(-r.gap), r.gapEnd)
}

func (r *served) e2eWait(stalls host.Stalls) time.Duration {
	return r.e2e - stalls.Within(r.due, r.due.Add(r.e2e))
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

func (l *Load) waits(requests []served) map[string]stats.Set {
	waits := map[string]stats.Set{l.FirstOutput(): waitsOf(requests, l.FirstOutput(), l.stalls)}
	if slices.ContainsFunc(requests, func(r served) bool { return r.gapEnd != 0 }) {
		waits[report.MetricITL] = waitsOf(requests, report.MetricITL, l.stalls)
	}
	return waits
}

// netFigures returns the figures of a round at their best, had the host not stood still in it. It is nil if it did not.
// A server may have worked on meanwhile, so the requests that no stall touched stand for the rest if they are the most.
func (l *Load) netFigures(figures map[string]float64, requests []served, s span) map[string]float64 {
	stalled := l.stalls.Within(s.first, s.last)
	if stalled == 0 {
		return nil
	}
	touched := func(r served) bool { return l.stalls.Within(r.due.Add(-r.ttft), r.due.Add(r.e2e)) > 0 }
	if rest := slices.DeleteFunc(slices.Clone(requests), touched); 2*len(rest) >= len(requests) {
		requests = rest
	}
	var perToken []float64
	for _, r := range requests {
		if r.tpotMS > 0 {
			lost := l.stalls.Within(r.due.Add(r.ttft), r.due.Add(r.e2e))
			perToken = append(perToken, float64(r.tpotMS)*(1-float64(lost)/float64(r.e2e-r.ttft)))
		}
	}
	own := map[string]report.Metric{
		report.MetricTTFT: report.Summarize(waitsOf(requests, report.MetricTTFT, l.stalls)),
		report.MetricE2E:  report.Summarize(waitsOf(requests, report.MetricE2E, l.stalls)),
		report.MetricTPOT: report.Summarize(perToken),
	}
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
	return net
}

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
		HostStall: stats.Millis(stalls.Within(r.due, r.due.Add(r.e2e))),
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

// longestGap returns the longest time between two outputs of one choice, and its end. That is 0 if there are no two.
func longestGap(rec *clients.Record) (gap time.Duration, end clients.Stamp) {
	for _, outputs := range byChoice(rec) {
		for i := 1; i < len(outputs); i++ {
			if d := outputs[i].Sub(outputs[i-1]); d >= gap {
				gap, end = d, outputs[i]
			}
		}
	}
	return gap, end
}
