package regress

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// A comparison is one figure of a run beside a baseline's or a reference's.
type comparison struct {
	key         figure.Key
	unit        string  // if it is not the catalogue's
	now, before float64 // in the figure's unit
	Estimate

	explained float64      // the cost that noise and the host explain, against a baseline
	lacking   string       // the side whose data is missing, in which case there is no estimate
	paired    bool         // its gate holds a ratio
	band      *report.Band // the range of the baseline's rounds
	over      string       // what was measured, such as "3 rounds"
}

func (c comparison) definition() report.Definition {
	d := report.Define(c.key.Metric)
	d.Unit = cmp.Or(c.unit, d.Unit)
	return d
}

// stageOf returns what the gate on a figure watches.
func stageOf(key figure.Key) string {
	switch {
	case key.Group.By == figure.ByLength:
		return "at " + key.Group.Value + " tokens"
	case key.Group.By == figure.ByModel:
		return "for " + key.Group.Value
	case report.Define(key.Metric).HigherIsBetter:
		return ThroughputStage
	}
	return "under load"
}

// gate holds a comparison to its limit.
func (l Limits) gate(c comparison, look Look) report.Gate {
	d := c.definition()
	g := report.Gate{Metric: figure.Key{Metric: c.key.Metric, Group: c.key.Group}.String(), Stat: c.key.Stat, Unit: d.Unit, Stage: stageOf(c.key), Blames: "server"}
	if c.paired {
		g.Unit = "ratio"
	}
	if c.lacking != "" {
		g.Result = report.Fail
		g.Detail = "the " + c.lacking + " has a measurement that is missing or not above 0"
		return g
	}

	limit := l.Cost(c.key, c.before)
	g.Result = c.Verdict(limit, look)
	g.Improved = g.Result == report.Pass && c.improves(limit)
	passing := max(limit, c.Noise)
	if g.Result == report.Fail {
		passing = limit
	}
	low, high := c.Interval(d.HigherIsBetter)
	g.DriftPct, g.LowPct, g.HighPct = pctOf(ratioOf(c.Shift, d)), pctOf(low), pctOf(high)
	if catches := c.catches(limit); look.Last && !math.IsInf(catches, 1) {
		g.DetectablePct = report.Figure(math.Abs(risePct(ratioOf(catches, d), 1)))
	}
	g.Value, g.Baseline, g.Limit, g.Band = &c.now, &c.before, report.Figure(c.before*ratioOf(passing, d)), c.band
	if c.paired {
		g.Sides = &report.Sides{Candidate: c.now, Reference: c.before, Unit: d.Unit}
		g.Value, g.Baseline, g.Limit = new(ratioOf(c.Shift, d)), new(1.0), report.Figure(ratioOf(passing, d))
		if g.LowPct != nil && g.HighPct != nil {
			g.Band = &report.Band{Low: low, High: high}
		}
	}
	if g.Result != report.Pass {
		g.Detail = c.evidence(g, passing, d)
	}
	return g
}

// Interval returns the ends of the change as ratios, the lesser first, or NaN for an end that is not known.
// It is at least as wide as the luck of a launch.
func (e Estimate) Interval(higherIsBetter bool) (low, high float64) {
	end := func(cost float64) float64 {
		if math.IsInf(cost, 0) {
			return math.NaN()
		}
		return ratioOf(cost, report.Definition{HigherIsBetter: higherIsBetter})
	}
	low, high = end(min(e.Low, e.Shift-e.Luck)), end(max(e.High, e.Shift+e.Luck))
	if higherIsBetter {
		return high, low
	}
	return low, high
}

func pctOf(ratio float64) *float64 { return report.Figure(risePct(ratio, 1)) }

// evidence gives the numbers of a gate that did not pass, and what keeps it from a verdict.
func (c comparison) evidence(g report.Gate, passing float64, d report.Definition) string {
	text := fmt.Sprintf("%s against %s (%+.1f%%", inUnit(c.now, d), inUnit(c.before, d), *g.DriftPct)
	if g.LowPct != nil && g.HighPct != nil {
		text += fmt.Sprintf(", interval %+.1f%% to %+.1f%%", *g.LowPct, *g.HighPct)
	}
	text += fmt.Sprintf(", limit %+.1f%%) over %s", risePct(ratioOf(passing, d), 1), c.over)
	switch {
	case g.Result == report.Fail:
		return text
	case math.IsInf(c.High, 1):
		return text + ", too few to be sure"
	case above(c.Shift, passing) && !above(c.Shift, c.Luck):
		return text + ", but two launches of one build can differ by that much"
	case !above(c.Shift, passing):
		return text + ", which is within the limit, but the interval reaches over twice as far"
	}
	return text + ", but " + c.Doubt
}

func inUnit(v float64, d report.Definition) string {
	return stats.Short(v) + " " + strings.TrimPrefix(d.Unit, "max-")
}
