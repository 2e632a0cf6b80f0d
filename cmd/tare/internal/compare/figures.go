package compare

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
)

// A figure names one number of a run. Totals have no stat.
type figure struct{ metric, stat string }

const (
	throughput = "output_tokens_per_s"
	failed     = "failed_fraction"
	capacity   = "capacity"
)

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
func figures(r *report.Report) map[figure]float64 {
	found := map[figure]float64{}
	add := func(metric, stat string, v *float64) {
		if v != nil {
			found[figure{metric, stat}] = *v
		}
	}
	for _, g := range r.Gates {
		switch {
		case g.Metric == capacity, g.Metric == failed:
			add(g.Metric, "", g.Value)
		case g.Unit == "ratio":
			add(g.Metric, g.Stat+" ratio", g.Value)
		case r.Check != report.Capacity && g.Stat != "min": // only some runs have that gate
			add(g.Metric, g.Stat, r.Metrics[g.Metric].Stat(g.Stat))
		}
	}
	if r.Check == report.Capacity {
		return found // its metrics belong to whichever load the search ended on
	}
	for name, m := range r.Metrics {
		add(name, "p50", m.P50)
		add(name, "p99", m.P99)
		if strings.HasPrefix(name, "ttft_ms/") {
			add(name, "p90", m.P90)
		}
	}
	if r.Check == report.Serving && r.Requests.OK > 0 {
		add(throughput, "", r.Totals.OutputTokensPerS)
	}
	return found
}

func values(runs []*report.Report, key figure) []float64 { return columns(runs)[key] }

// columns returns the value of each figure in each run that has it.
func columns(runs []*report.Report) map[figure][]float64 {
	all := map[figure][]float64{}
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
	var found []Change
	for key := range all {
		found = append(found, Change{
			Metric: key.metric, Stat: key.stat, Before: b[key], After: a[key],
			Limit: gateOf(newest, key).Limit, rule: ruleOf(newest, key),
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
func gateOf(r *report.Report, key figure) report.Gate {
	for _, g := range r.Gates {
		stat := g.Stat
		if g.Unit == "ratio" {
			stat += " ratio"
		}
		if g.Metric == key.metric && stat == key.stat {
			return g
		}
	}
	return report.Gate{}
}

// ruleOf takes the tolerances of a figure from the settings of r's own gates.
func ruleOf(r *report.Report, key figure) rule {
	setting := func(name string, fallback float64) float64 {
		if v, err := strconv.ParseFloat(r.Settings[name], 64); err == nil && v >= 0 {
			return v
		}
		return fallback
	}
	base, _, _ := strings.Cut(key.metric, "/")
	ru := rule{tolerance: setting("serving.latency_limit_pct", 10) / 100, floor: setting("ttft.noise_floor_ms", 2)}
	watched := supporting
	if key.stat == "p50" {
		watched = headline
	}
	switch {
	case base == capacity:
		return rule{role: headline, higher: true, tolerance: 0.1}
	case base == failed:
		return rule{role: headline, floor: 0.01}
	case base == throughput:
		return rule{role: headline, higher: true, tolerance: setting("serving.throughput_limit_pct", 5) / 100}
	case strings.HasSuffix(base, "_per_s"):
		ru.higher, ru.floor = true, 0
	case strings.HasSuffix(key.stat, "ratio"):
		ru.floor = 0
	case r.Check == report.Preflight:
		// The harness works in fractions of a millisecond, far under a server's noise floor.
		ru = rule{tolerance: 0.1, floor: 0.1}
		// The metric's name tells whose gate it is. Its blame does not, since that may have gone to the host.
		if g := gateOf(r, figure{key.metric, "p99"}); g.Metric != "" && !strings.HasPrefix(g.Metric, "server_") {
			ru.role, ru.ceiling = supporting, g.Limit
		}
	case r.Check == report.Serving && slices.Contains([]string{"ttft_ms", "itl_ms", "e2e_ms", "real_time_factor"}, base):
		ru.role = watched
		switch base {
		case "real_time_factor":
			ru.floor = 0
		case "itl_ms":
			ru.floor /= 4 // as in the gate
		}
		if key.stat == "p99" {
			ru.ceiling = gateOf(r, key).Limit // an objective
		}
	case base == "ttft_ms" && key.stat != "p99": // p99 of so few samples is the slowest one
		name, pct := "ttft.p90_limit_pct", 5.0
		if key.stat == "p50" {
			name, pct = "ttft.median_limit_pct", 3
		}
		if r.Check == report.Long {
			name, pct = strings.Replace(name, "ttft", "long", 1), 5
			if slices.Contains(strings.Split(r.Name, "/"), "warm") {
				pct = 25
			}
		}
		ru.role, ru.tolerance = watched, setting(name, pct)/100
	}
	return ru
}
