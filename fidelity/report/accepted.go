package report

import (
	"maps"
	"slices"

	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/table"
)

// A Level is what a baseline held one figure to, and what it does now. Either is nil if the baseline lacks the figure.
type Level struct {
	Metric    string   `json:"metric"`
	Stat      string   `json:"stat"`
	Old       *float64 `json:"old"`
	New       *float64 `json:"new"`
	ChangePct *float64 `json:"change_pct"`
}

// Levels are the figures of a baseline before a change and after it.
type Levels []Level

// CompareLevels sets two results of baseline.File.Levels side by side.
func CompareLevels(before, now map[string]float64) (levels Levels) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(now))
	slices.SortFunc(names, compareFigures)
	for _, name := range slices.Compact(names) {
		key := figure.Parse(name)
		l := Level{Metric: figure.Key{Metric: key.Metric, Group: key.Group}.String(), Stat: key.Stat}
		l.Old, l.New = Round{Figures: before}.figure(name), Round{Figures: now}.figure(name)
		if l.Old != nil && l.New != nil {
			l.ChangePct = Figure(100 * (*l.New / *l.Old - 1))
		}
		levels = append(levels, l)
	}
	return levels
}

// Markdown returns the levels as a table.
func (levels Levels) Markdown() string { return levels.table().Markdown(nil) }

func (levels Levels) table() *table.Table {
	t := table.New("accepted", "old", "new", "change")
	for _, l := range levels {
		unit := Define(l.Metric).Unit
		if unit != "fraction" || l.Old != nil && *l.Old > 0 || l.New != nil && *l.New > 0 {
			t.Add(Gate{Metric: l.Metric, Stat: l.Stat}.Label(), inUnit(l.Old, unit), inUnit(l.New, unit), table.Percent(l.ChangePct))
		}
	}
	return t
}
