package report

import (
	"cmp"
	"slices"

	"github.com/tarebench/tare/internal/chart"
	"github.com/tarebench/tare/internal/escape"
)

// A curve is one way to run a server, at each load that it was measured at.
type curve struct {
	label string
	steps
}

// curves returns the steps of each search, or else joins the runs that differ only in their load. The best comes first.
func (k ranking) curves() (curves []curve) {
	for _, r := range k {
		if r.Aborted {
			continue
		}
		if r.isSearch() {
			curves = append(curves, curve{combination(r.Sweep), r.stepsToDraw()})
			continue
		}
		label := combination(slices.DeleteFunc(slices.Clone(r.Sweep), Swept.IsOfLoad))
		i := slices.IndexFunc(curves, func(c curve) bool { return c.label == label })
		if i < 0 {
			i, curves = len(curves), append(curves, curve{label, steps{objectives: objectivesIn(r.Gates)}})
		}
		row := Round{Figures: StepFigures(r.Metrics, r.Totals, r.Gates)}
		if r.Rank.Place == 0 || slices.ContainsFunc(objectivesIn(r.Gates), func(g Gate) bool { return g.Result == Fail }) {
			row.Verdict = Fail
		}
		for _, s := range r.Sweep {
			if s.IsOfLoad() && s.number() != nil {
				curves[i].axis, row.Figures[StepLoad] = s.Setting, *s.number()
			}
		}
		curves[i].rows = append(curves[i].rows, row)
		slices.SortStableFunc(curves[i].rows, func(a, b Round) int { return cmp.Compare(a.Figures[StepLoad], b.Figures[StepLoad]) })
	}
	return curves
}

// charts draws all curves together: the speed for one user against throughput, with its frontier, and each objective against load.
func (k ranking) charts() []*chart.Chart {
	curves := k.curves()
	if len(curves) == 0 {
		return nil
	}
	speed := &chart.Chart{Title: "Speed for one user against total throughput", Wide: true,
		X: chart.Axis{Label: "tokens/s in all"}, Y: chart.Axis{Label: "tokens/s per user"},
		Note: "No load that passed beats a point of the frontier in both. A ring is a load that failed."}
	passed := drawCurves(speed, curves, TotalOutputTokensPerS, stepUserSpeed.String())
	speed.Dashes(chart.Text, "frontier", frontier(passed))
	charts := []*chart.Chart{speed}

	shown := curves[0].objectives
	if len(shown) == 0 {
		shown = []Gate{{Metric: MetricTTFT, Stat: "p50"}, {Metric: MetricE2E, Stat: "p50"}}
	}
	for _, g := range shown {
		latency := &chart.Chart{Title: shortName(g.Label()) + " against load", X: chart.Axis{Label: curves[0].axis}, Y: latencyAxis}
		drawCurves(latency, curves, StepLoad, g.Label())
		if g.Limit != nil && !latency.Empty() {
			latency.Level(chart.Limit, "objective", 0, highestLoad(curves), *g.Limit)
		}
		charts = append(charts, latency)
	}
	return slices.DeleteFunc(append(charts, k.bars()), (*chart.Chart).Empty)
}

func highestLoad(curves []curve) (load float64) {
	for _, c := range curves {
		for _, row := range c.rows {
			load = max(load, row.Figures[StepLoad])
		}
	}
	return load
}

// drawCurves plots one figure against another, with an ink for each of the best curves. It returns the points that did not fail.
func drawCurves(c *chart.Chart, curves []curve, xFigure, yFigure string) (allPassed chart.Points) {
	for n, curve := range curves {
		ink, label := chart.Series(n), escape.Cut(curve.label, 60)
		if n >= chart.SeriesInks {
			ink, label = chart.Band, "the others"
		}
		var all, passed, failed chart.Points
		for _, row := range curve.rows {
			x, y := row.figure(xFigure), row.figure(yFigure)
			if x == nil {
				continue
			}
			all.Add(*x, y)
			if row.Verdict == Fail {
				failed.Add(*x, y)
			} else {
				passed.Add(*x, y)
			}
		}
		if len(all) > 1 {
			c.Line(ink, label, all)
		}
		c.Dots(ink, label, passed)
		c.Rings(ink, label, failed)
		allPassed = append(allPassed, passed...)
	}
	return allPassed
}

// frontier returns, from the right, the points that no other beats on both axes.
func frontier(points chart.Points) (best chart.Points) {
	const leastGain = 1.01 // in speed, that is worth any loss of throughput
	slices.SortFunc(points, func(a, b chart.Point) int { return cmp.Or(cmp.Compare(b.X, a.X), cmp.Compare(b.Y, a.Y)) })
	for _, p := range points {
		if len(best) == 0 || p.Y > leastGain*best[len(best)-1].Y {
			best = append(best, p)
		}
	}
	return best
}

// bars draws the figure that the best combinations are ranked by, with a dot for each launch.
func (k ranking) bars() *chart.Chart {
	name, unit := k.basis()
	c := &chart.Chart{Title: "Ranked by " + name, X: chart.Axis{Label: unit}}
	for _, r := range firstOf(k, mostBars) {
		if r.Rank.Value == nil {
			break
		}
		y := c.Row(combination(r.Sweep))
		c.Box(chart.Band, "mean", 0, *r.Rank.Value, y-0.3, y+0.3)
		var launches chart.Points
		for _, v := range r.Rank.Values {
			launches.Add(v, &y)
		}
		c.Dots(chart.Series(0), "one launch", launches)
	}
	return c
}
