package metrics

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

// A group is the measured requests of one model, or those whose answers had one value of a header. Its samples are among those of the run.
type group struct {
	figure.Group
	requests   report.Requests
	tokens     int
	input      inputTokens
	answeredBy string // the model that its answers name, if that is another
}

type groups struct {
	all        map[figure.Group]*group
	values     map[string]int // how many there are, by what they are grouped by
	headerless int            // good answers
}

// overflow stands for the groups past figure.MostGroups.
const overflow = "(others)"

func (gs *groups) find(name figure.Group) *group {
	if gs.all == nil {
		gs.all, gs.values = map[figure.Group]*group{}, map[string]int{}
	}
	if gs.all[name] == nil && gs.values[name.By] >= figure.MostGroups {
		name.Value = overflow
	}
	if gs.all[name] == nil {
		gs.all[name] = &group{Group: name}
		gs.values[name.By]++
	}
	return gs.all[name]
}

// by returns the groups of one kind, in the order of their names.
func (gs *groups) by(kind string) []*group {
	others := func(g *group) bool { return g.By != kind }
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(gs.all), func(a, b *group) int { return cmp.Compare(a.Value, b.Value) }), others)
}

// of returns those that a request belongs to.
func (gs *groups) of(rec *clients.Record) (own []*group) {
	if rec.OwnModel {
		own = append(own, gs.find(figure.OfModel(rec.Model)))
	}
	if rec.Group != "" {
		own = append(own, gs.find(figure.OfHeader(rec.Group)))
	}
	return own
}

// count takes a measured request.
func (gs *groups) count(rec *clients.Record) {
	gs.headerless += count(rec.Group == "" && rec.OK())
	for _, g := range gs.of(rec) {
		if addOutcome(&g.requests, rec) {
			g.tokens += rec.OutputTokens()
			g.input.add(rec.Usage)
			g.answeredBy = cmp.Or(g.answeredBy, rec.AnsweredBy)
		}
	}
}

func (l *Load) addLatenciesTo(g *group, rec *clients.Record) {
	l.Samples.Add(g.Of(report.MetricE2E), e2e(rec))
	if l.pathway.Streams {
		l.Samples.Add(g.Of(report.MetricTTFT), TTFT(rec))
	}
	if ms, ok := tpot(rec); ok && l.pathway.MakesTokens {
		name := g.Of(report.MetricTPOT)
		l.Samples[name] = append(l.Samples[name], ms)
	}
}

// modelFigures adds the medians of each model in a round. One that had no request in it has none.
func (l *Load) modelFigures(to map[string]float64, from roundStart) {
	for _, g := range l.groups.by(figure.ByModel) {
		for _, metric := range figure.ByName {
			if samples := l.Samples[g.Of(metric)][from.samples[g.Of(metric)]:]; len(samples) > 0 {
				to[figure.Key{Metric: metric, Group: g.Group, Stat: "p50"}.String()] = max(stats.Of(slices.Clone(samples)).Percentile(50), smallestMS)
			}
		}
	}
}

// ModelRequests holds the counts of one model of several.
type ModelRequests struct {
	figure.Group
	report.Requests
}

func (l *Load) modelRequests() (all []ModelRequests) {
	for _, g := range l.groups.by(figure.ByModel) {
		all = append(all, ModelRequests{g.Group, sortedFailures(g.requests)})
	}
	return all
}

// completeGroups gives s a row for each group, and says which stand out.
func (l *Load) completeGroups(s *Summary) {
	models, replicas := l.groups.by(figure.ByModel), l.groups.by(figure.ByHeader)
	for _, g := range slices.Concat(models, replicas) {
		row := report.Group{By: g.By, Value: g.Value, Requests: sortedFailures(g.requests)}
		_, row.CachedFraction = g.input.figures(1)
		if perS := s.Totals.OutputTokensPerS; perS != nil {
			row.OutputTokensPerS = report.Figure(*perS * float64(g.tokens) / float64(s.Totals.OutputTokens))
		}
		s.Groups = append(s.Groups, row)
	}
	if slices.ContainsFunc(s.Groups, func(g report.Group) bool { return g.Value == overflow }) {
		s.Warnf("only the first %d models or values of a header have figures of their own, and the rest are in %s", figure.MostGroups, overflow)
	}
	s.Add(sameAnswerer(models), l.mixRemarks(s))
	if l.cfg.GroupByHeader != "" && s.Requests.OK > 0 {
		s.Add(l.fleetRemarks(replicas))
	}
}

// mixRemarks says what a mix by weight leaves out.
func (l *Load) mixRemarks(s *Summary) (remarks remark.List) {
	mix := settings.ModelMix(l.cfg.Serving)
	var absent []string
	for _, m := range mix {
		if l.groups.all[figure.OfModel(m.Name)] == nil {
			absent = append(absent, m.Name)
		}
	}
	if absent != nil && s.Requests.Scheduled > 0 {
		remarks.Warnf("no measured request was for %s, so this run says nothing of it: raise serving.duration_s, or its weight", fewOf(absent))
	}
	if len(mix) > 1 && orZero(s.Totals.TraceCachedFraction) > 0 {
		remarks.Notef("the hit rate that the trace allows is that of one model: in a mix each must read a shared prefix for itself")
	}
	return remarks
}

// sameAnswerer warns of models that are one. Some servers take any name for their own.
func sameAnswerer(models []*group) (remarks remark.List) {
	asked := map[string][]string{}
	for _, g := range models {
		if g.requests.OK > 0 {
			answerer := cmp.Or(figure.OfModel(g.answeredBy).Value, g.Value)
			asked[answerer] = append(asked[answerer], g.Value)
		}
	}
	for _, answerer := range slices.Sorted(maps.Keys(asked)) {
		if names := asked[answerer]; len(names) > 1 {
			remarks.Warnf("the answers for %s all name the model %q, so the server may ignore the name that is asked for, and their figures be of one model",
				fewOf(names), answerer)
		}
	}
	return remarks
}

func fewOf(names []string) string {
	const most = 4
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
