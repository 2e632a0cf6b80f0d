package regress

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
)

// gatedKeys picks the figures that the gates under load compare from the names of some series: those of all requests, and then each model's.
func gatedKeys(series iter.Seq[string]) (keys []figure.Key) {
	names := slices.Sorted(series)
	for _, d := range report.Catalog() {
		for _, stored := range d.Stored {
			if slices.Contains(names, stored.Name) {
				keys = append(keys, figure.Key{Metric: d.Name, Stat: stored.Stat})
			}
		}
	}
	var models []figure.Key
	for _, name := range names {
		if key := figure.Parse(name); key.Group.By == figure.ByModel {
			models = append(models, key)
		}
	}
	slices.SortStableFunc(models, func(a, b figure.Key) int {
		return cmp.Or(strings.Compare(a.Group.Value, b.Group.Value), slices.Index(figure.ByName, a.Metric)-slices.Index(figure.ByName, b.Metric))
	})
	return append(keys, models...)
}

// isOccasional reports whether a sound round may lack a figure, as it may have no request of a rare model.
func isOccasional(key figure.Key) bool {
	return key.Group.By == figure.ByModel || key.Metric == report.MetricSlotRelease
}

// valuesOf gives NaN for a round that lacks the figure, or nothing if that is occasional.
func valuesOf(rounds []metrics.LoadRound, key figure.Key) (values []float64) {
	for _, round := range rounds {
		if v, ok := round.Figures[key.String()]; ok {
			values = append(values, v)
		} else if !isOccasional(key) {
			values = append(values, math.NaN())
		}
	}
	return values
}

// unseen warns of the occasional figures that were to be compared, and that no round has.
func unseen(keys []figure.Key, rounds []metrics.LoadRound) (remarks remark.List) {
	var names []string
	for _, key := range keys {
		if valuesOf(rounds, key) == nil {
			names = append(names, key.String())
		}
	}
	if names != nil {
		remarks.Warnf("this run has no %s, so a slowdown there would not show", strings.Join(names, ", "))
	}
	return remarks
}

// withoutUntoldModels takes out, at the last look, the gates of single models that neither pass nor show a slowdown. Among many
// models some always have too few requests, and no run would pass.
func withoutUntoldModels(gates []report.Gate, last bool) (told []report.Gate, remarks remark.List) {
	var untold []string
	for _, g := range gates {
		isModel := figure.Parse(g.Metric).Group.By == figure.ByModel
		if last && isModel && g.Result == report.Inconclusive && isWithinChance(g) {
			untold = append(untold, g.Metric)
		} else {
			told = append(told, g)
		}
	}
	if untold != nil {
		remarks.Warnf("noise is as large as the limit in %s, so a slowdown there may not show: send more requests", escape.Cut(strings.Join(untold, ", "), 400))
	}
	return told, remarks
}

// isWithinChance is false of any large change, whatever its interval.
func isWithinChance(g report.Gate) bool {
	const largePct = 20
	return (g.LowPct == nil || *g.LowPct <= 0) && g.DriftPct != nil && *g.DriftPct < largePct
}

// slowerModels names those that fail a gate, if others do not.
func slowerModels(gates []report.Gate) (remarks remark.List) {
	all, failing := map[string]bool{}, map[string]bool{}
	for _, g := range gates {
		if group := figure.Parse(g.Metric).Group; group.By == figure.ByModel {
			if all[group.Value] = true; g.Result == report.Fail {
				failing[group.Value] = true
			}
		}
	}
	if len(failing) > 0 && len(failing) < len(all) {
		remarks.Warnf("of %d models, only these are clearly slower: %s", len(all), escape.Cut(strings.Join(slices.Sorted(maps.Keys(failing)), ", "), 400))
	}
	return remarks
}
