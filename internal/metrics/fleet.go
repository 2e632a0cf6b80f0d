package metrics

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// fleetRemarks says how the answers were spread over the values of group_by_header, and names those that are slow.
func (l *Load) fleetRemarks(replicas []*group) (remarks remark.List) {
	header, ok := l.cfg.GroupByHeader, l.requests.OK
	switch lacking := l.groups.headerless; {
	case lacking == ok:
		remarks.Warnf("no answer had the header %s, so there are no figures by group_by_header", header)
		return remarks
	case lacking > 0:
		remarks.Warnf("%d of %d answers lacked the header %s, and are in no group", lacking, ok, header)
	}
	if len(replicas) == 1 {
		remarks.Warnf("every answer with the header %s came from %s: if there are more replicas, they got no load", header, replicas[0].Value)
		return remarks
	}
	if ss := l.sessions; ss.placed > 0 {
		remarks.Notef("%d of %d sessions of several turns were answered by more than one %s", ss.moved, ss.placed, header)
	}
	for _, g := range replicas {
		if evidence := l.slowness(g, replicas); evidence != "" {
			remarks.Warnf("%s is slower than the others: %s%s", g.Value, evidence, heavierLoad(g, replicas))
		}
	}
	return remarks
}

// slowness gives the medians in which one replica is above the middle one of the others, by more than chance and a fifth.
func (l *Load) slowness(g *group, replicas []*group) string {
	const chance, ratio = 0.01, 1.2
	metrics := []string{l.FirstOutput(), report.MetricTPOT}
	var evidence []string
	for _, metric := range metrics {
		samples := func(g *group) stats.Set { return stats.Of(slices.Clone(l.Samples[g.Of(metric)])) }
		own := samples(g)
		var others []stats.Set
		for _, other := range replicas {
			if s := samples(other); other != g && len(s) > 0 {
				others = append(others, s)
			}
		}
		if len(own) == 0 || others == nil {
			continue
		}
		slices.SortFunc(others, func(a, b stats.Set) int { return cmp.Compare(a.Percentile(50), b.Percentile(50)) })
		usual := others[(len(others)-1)/2]
		least, _ := own.Interval(0.5, chance)
		_, most := usual.Interval(0.5, chance)
		floor := report.Define(metric).Floor * stats.Millis(l.cfg.TTFT.NoiseFloor)
		if least > most && own.Percentile(50) > max(ratio*usual.Percentile(50), usual.Percentile(50)+floor) {
			evidence = append(evidence, fmt.Sprintf("%s p50 is %s against %s", metric, stats.Short(own.Percentile(50)), stats.Short(usual.Percentile(50))))
		}
	}
	return strings.Join(evidence, ", and ")
}

// heavierLoad continues a warning with what may explain it, where a replica had clearly more to do than the others.
func heavierLoad(g *group, replicas []*group) string {
	const clearly = 1.3
	times := func(of func(*group) int) float64 {
		rest := -of(g)
		for _, other := range replicas {
			rest += of(other)
		}
		return float64(of(g)*(len(replicas)-1)) / float64(max(rest, 1))
	}
	if n := times(func(g *group) int { return g.requests.Scheduled }); n > clearly {
		return fmt.Sprintf("; it had %.1f times as many requests", n)
	}
	if n := times(func(g *group) int { return (g.input.total - g.input.cached) / max(g.requests.OK, 1) }); n > clearly {
		return fmt.Sprintf("; its prompts had %.1f times as many tokens that no cache served", n)
	}
	return ""
}
