package metrics

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// SetLoadTimeline gives s the timeline of some loads on one pathway, one after another.
func (s *Summary) SetLoadTimeline(loads ...*Load) {
	whole := stretch{from: math.MaxInt64}
	for _, l := range loads {
		for _, r := range l.served {
			whole = stretch{min(whole.from, r.due), max(whole.to, r.due.Add(r.e2e))}
		}
		for _, f := range l.failed {
			whole = stretch{min(whole.from, f.due), max(whole.to, f.due)}
		}
	}
	s.Timeline, s.axis = nil, axisOver(whole)
	if whole.to == 0 {
		return
	}
	moments := func(sample func(*served) (at clients.Stamp, ms float64, ok bool)) []report.Moment {
		return s.axis.moments(func(yield func(clients.Stamp, float64) bool) {
			for _, l := range loads {
				for i := range l.served {
					if at, ms, ok := sample(&l.served[i]); ok && !yield(at, ms) {
						return
					}
				}
			}
		})
	}
	s.Timeline = &report.Timeline{Metric: loads[0].FirstOutput(), SliceS: s.axis.width.Seconds(), Counts: s.axis.counts(loads)}
	s.Timeline.Points = moments(func(r *served) (clients.Stamp, float64, bool) { return r.due, stats.Millis(r.ttft), true })
	name, of := report.TotalRequestsPerS, func(w work) float64 { return w.requests }
	if loads[0].countsTokens() {
		name, of = report.TotalOutputTokensPerS, func(w work) float64 { return w.tokens }
	}
	s.Timeline.Load = map[string][]report.Moment{
		name: s.axis.throughput(loads, of),
		report.MetricTPOT: moments(func(r *served) (clients.Stamp, float64, bool) {
			return r.due.Add((r.ttft + r.e2e) / 2), float64(r.tpotMS), r.tpotMS > 0 && loads[0].pathway.MakesTokens // midway through its decoding
		}),
		report.MetricITL: moments(func(r *served) (clients.Stamp, float64, bool) { return r.gapEnd, stats.Millis(r.gap), r.gapEnd != 0 }),
	}
	maps.DeleteFunc(s.Timeline.Load, func(_ string, points []report.Moment) bool { return points == nil })
}

// throughput gives the work a second in the middle of each slice that was measured, in whole or in part.
func (a axis) throughput(loads []*Load, of func(work) float64) (points []report.Moment) {
	var done [timelineSlices]work
	var seconds [timelineSlices]float64
	for _, l := range loads {
		for _, span := range l.spans {
			for i := a.place(span.from); i <= a.place(span.to); i++ {
				seconds[i] += a.slice(i).within(span).length().Seconds()
			}
		}
		for _, requests := range [][]served{l.served, l.windows.outside} {
			for k, r := range requests {
				if int(r.round) > len(l.spans) {
					continue
				}
				span := l.spans[r.round-1]
				span.to++ // a round without a window ends on its last answer
				for i := a.place(r.due.Add(r.ttft)); i <= a.place(r.due.Add(r.e2e)); i++ {
					done[i].add(a.slice(i).within(span), requests[k:k+1])
				}
			}
		}
	}
	for i, w := range done {
		if seconds[i] > 0 {
			points = append(points, report.Moment{AtS: a.seconds(i) + a.width.Seconds()/2, P50: of(w) / seconds[i], Max: of(w) / seconds[i]})
		}
	}
	return points
}

func (a axis) counts(loads []*Load) []report.Count {
	counts := make([]report.Count, timelineSlices)
	for i := range counts {
		counts[i].AtS = a.seconds(i)
	}
	for _, l := range loads {
		for _, r := range l.served {
			c := &counts[a.place(r.due)]
			c.Requests++
			c.Missed += count(!r.good)
		}
		for _, f := range l.failed {
			c := &counts[a.place(f.due)]
			c.Requests++
			c.Failed++
		}
	}
	return slices.DeleteFunc(counts, func(c report.Count) bool { return c.Requests == 0 })
}

// spells says when requests failed, and when they missed an objective.
func spells(t *report.Timeline) (remarks remark.List) {
	if t == nil {
		return remarks
	}
	if when := spellsOf(t, func(c report.Count) int { return c.Failed }); when != "" {
		remarks.Notef("requests failed %s", when)
	}
	if when := spellsOf(t, func(c report.Count) int { return c.Missed }); when != "" {
		remarks.Notef("requests missed an objective %s", when)
	}
	return remarks
}

// spellsOf names the stretches of slices that have such requests, or the largest few of many.
func spellsOf(t *report.Timeline, of func(report.Count) int) string {
	const most = 3
	type spell struct {
		from, to float64
		requests int
	}
	var all []spell
	for i, c := range t.Counts {
		if of(c) == 0 {
			continue
		}
		if i == 0 || of(t.Counts[i-1]) == 0 {
			all = append(all, spell{from: c.AtS})
		}
		last := &all[len(all)-1]
		last.to = c.AtS + t.SliceS
		last.requests += of(c)
	}
	largest := slices.SortedStableFunc(slices.Values(all), func(a, b spell) int { return b.requests - a.requests })[:min(len(all), most)]
	decimals := min(max(int(math.Ceil(-math.Log10(t.SliceS))), 0), 3)
	var parts []string
	for _, s := range all {
		if slices.Contains(largest, s) {
			parts = append(parts, fmt.Sprintf("from %.*f to %.*f s (%d)", decimals, s.from, decimals, s.to, s.requests))
		}
	}
	if len(all) > most {
		parts = append(parts, "and in "+stats.Count(len(all)-most, "smaller spell"))
	}
	return strings.Join(parts, ", ")
}
