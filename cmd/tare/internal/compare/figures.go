package compare

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// A column names one number of a run. Totals have no stat.
type column struct{ metric, stat string }

// ofRatios ends the stat of a paired run's ratio.
const ofRatios = " ratio"

// A role says whether a figure can be a regression. Each role has a share of the
// risk of a false alarm to itself, so that the many tails of a preflight do not
// drown the few medians that people care most about.
type role int

const (
	background role = iota // explains other figures, and is never a regression
	headline               // the server's medians and totals
	supporting             // the server's tails, and the gated figures of the harness
)

// A rule says how a figure is judged.
type rule struct {
	role      role
	higher    bool     // more is better
	tolerance float64  // a change of no more than this share of the value is neutral,
	floor     float64  // and so is one of no more than this much
	ceiling   *float64 // a fixed limit, as against one that follows a baseline
}

// figures returns every figure that r has a value for.
func figures(r *report.Report) map[column]float64 {
	found := map[column]float64{}
	add := func(metric, stat string, v *float64) {
		if v != nil {
			found[column{metric, stat}] = *v
		}
	}
	traits := r.Check.Traits()
	if traits.FindsLoad { // its other figures belong to whichever load it ended on
		for _, g := range r.Gates[:min(len(r.Gates), 1)] {
			add(g.Metric, "", g.Value)
		}
		return found
	}
	for _, g := range r.Gates {
		switch {
		case g.Metric == report.TotalFailedFraction:
			add(g.Metric, "", g.Value)
		case g.Unit == "ratio":
			add(g.Metric, g.Stat+ofRatios, g.Value)
		case g.Stat != "min": // only some runs have that gate
			add(g.Metric, g.Stat, r.Metrics[g.Metric].Stat(g.Stat))
		}
	}
	for name, m := range r.Metrics {
		if figure.Parse(name).Group.By == figure.ByHeader { // whose values change from run to run
			continue
		}
		add(name, "p50", m.P50)
		add(name, "p99", m.P99)
		if key := figure.Parse(name); key.Metric == report.MetricTTFT && key.Group != (figure.Group{}) {
			add(name, "p90", m.P90)
		}
	}
	if !traits.UnderLoad || r.Requests.OK == 0 {
		return found
	}
	for _, d := range report.Catalog() {
		if d.Headline && d.Stored != nil {
			add(d.Name, "", d.Value(nil, r.Totals, "")) // only a total has such a value
		}
	}
	if r.Totals.OutputTokensPerS == nil { // as in the gate, where no tokens are made
		add(report.TotalRequestsPerS, "", r.Totals.RequestsPerS)
	}
	return found
}

func values(runs []*report.Report, key column) []float64 { return columns(runs)[key] }

// columns returns the value of each figure in each run that has it.
func columns(runs []*report.Report) map[column][]float64 {
	all := map[column][]float64{}
	for _, r := range runs {
		for key, v := range figures(r) {
			all[key] = append(all[key], v)
		}
	}
	return all
}

// changes returns the figures of either side, not yet judged, in display order.
func changes(before, after []*report.Report) []Change {
	b, a := columns(before), columns(after)
	all := maps.Clone(b)
	maps.Copy(all, a)
	newest := after[len(after)-1]
	cfg := settings.FromValues[settings.Gates](newest.Settings)
	var found []Change
	for key := range all {
		found = append(found, Change{
			Metric: key.metric, Stat: key.stat, Before: b[key], After: a[key],
			Limit: gateOf(newest, key).Limit, label: newest.MetricLabel(key.metric), rule: ruleOf(newest, cfg, key),
		})
	}
	// Gated metrics come first, in the order of their gates.
	rank := func(c Change) uint {
		return uint(slices.IndexFunc(newest.Gates, func(g report.Gate) bool { return g.Metric == c.Metric }))
	}
	slices.SortFunc(found, func(x, y Change) int {
		return cmp.Or(cmp.Compare(rank(x), rank(y)), cmp.Compare(len(x.Metric), len(y.Metric)),
			cmp.Compare(x.Metric, y.Metric), cmp.Compare(x.Stat, y.Stat))
	})
	return found
}

// gateOf returns the gate that holds the figure in r, or the zero Gate.
func gateOf(r *report.Report, key column) report.Gate {
	for _, g := range r.Gates {
		stat := g.Stat
		if g.Unit == "ratio" {
			stat += ofRatios
		}
		if g.Metric == key.metric && stat == key.stat {
			return g
		}
	}
	return report.Gate{}
}

// ruleOf takes the tolerances of a figure from cfg, the settings of r's own gates.
func ruleOf(r *report.Report, cfg settings.Gates, key column) rule {
	d := report.Define(key.metric)
	traits, limits := r.Check.Traits(), runner.LoadLimits(cfg)
	if !traits.UnderLoad {
		limits = runner.TTFTJudge(cfg, traits, r.Subtest == "warm").Limits
	}
	named := figure.Parse(key.metric)
	named.Stat = key.stat
	limit := limits.Of(named)
	ru := rule{higher: d.HigherIsBetter, tolerance: limit.Pct / 100, floor: limit.Amount}
	watched := supporting
	if key.stat == "p50" || key.stat == "" {
		watched = headline
	}
	switch {
	case traits.FindsLoad:
		return rule{role: headline, higher: true, tolerance: 1 - (1-ru.tolerance)/regress.Resolution}
	case d.Name == report.TotalFailedFraction:
		return rule{role: headline, floor: 0.01}
	case strings.HasSuffix(key.stat, ofRatios):
		ru = ruleOf(r, cfg, column{key.metric, strings.TrimSuffix(key.stat, ofRatios)})
		ru.floor, ru.ceiling = 0, nil
		if limit := gateOf(r, key).Limit; limit != nil { // it holds the floor, as a share of the reference's time
			ru.tolerance = max(ru.tolerance, math.Abs(*limit-1))
		}
	case traits.OfHarness:
		// The harness works in fractions of a millisecond, far under a server's noise floor.
		ru = rule{tolerance: 0.1, floor: 0.1}
		// The gate's blame does not tell whose it is, since that may have gone to the host.
		if g := gateOf(r, column{key.metric, "p99"}); g.Metric != "" && d.Source != report.FromMock {
			ru.role = supporting
			ru.ceiling = g.Limit
		}
	case traits.UnderLoad && (d.Headline || d.Name == report.TotalRequestsPerS || d.Name == report.MetricSlotRelease) && d.Source == report.FromClient:
		ru.role = watched
		if g := gateOf(r, key); g.Stage == regress.ObjectiveStage {
			ru.ceiling = g.Limit
		}
	case d.Name == report.MetricTTFT && key.stat != "p99": // p99 of so few samples is the slowest one
		ru.role = watched
	}
	return ru
}

// markSlowerReference finds a paired check whose reference lost as much as its candidate. Then only the ratios count.
func (check *Check) markSlowerReference() {
	lost := func(c Change) bool { return c.worsened() && math.Abs(c.delta()) > c.least() }
	slower := slices.ContainsFunc(check.Changes, func(c Change) bool {
		ratio := slices.IndexFunc(check.Changes, func(r Change) bool { return r.Metric == c.Metric && r.Stat == c.Stat+ofRatios })
		return lost(c) && ratio >= 0 && !lost(check.Changes[ratio])
	})
	for i, c := range check.Changes {
		check.Changes[i].slowerReference = slower && !strings.HasSuffix(c.Stat, ofRatios)
	}
}
