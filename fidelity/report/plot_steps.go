package report

import (
	"gonum.org/v1/plot/plotter"
)

// curve returns two figures of each step that has both, and those of the steps that failed.
func (s steps) curve(x, y string) (all, failed plotter.XYs) {
	for _, row := range s.rows {
		px, hasX := row.Figures[x]
		py, hasY := row.Figures[y]
		if !hasX || !hasY {
			continue
		}
		all = append(all, plotter.XY{X: px, Y: py})
		if row.Verdict == Fail {
			failed = append(failed, all[len(all)-1])
		}
	}
	return all, failed
}

// drawLimit draws a level across the points of a curve.
func (c *chart) drawLimit(i ink, label string, across plotter.XYs, y float64) {
	if len(across) > 0 {
		_, right, _, _ := plotter.XYRange(across)
		c.add(dashedLine, i, label, level(0, right, y)...)
	}
}

// latencyChart draws the figure of each objective, or else the medians.
func (s steps) latencyChart() *chart {
	c := &chart{Title: "Latency against load", x: axis{label: s.axis}, y: axis{label: "ms", wide: true}}
	shown := s.objectives
	if len(shown) == 0 {
		shown = []Gate{{Metric: MetricTTFT, Stat: "p50"}, {Metric: MetricE2E, Stat: "p50"}}
	}
	for n, g := range shown {
		all, failed := s.curve(StepLoad, g.Label())
		c.series(n, shortName(g.Label()), all...)
		c.add(dots, inkLimit, "failed", failed...)
		if g.Limit != nil {
			c.drawLimit(inkSeries+ink(n%seriesInks), shortName(g.Metric)+" objective", all, *g.Limit)
		}
	}
	return c
}

func (s steps) speedChart() *chart {
	c := &chart{Title: "Speed for one user against total throughput", x: axis{label: "tokens/s in all"}, y: axis{label: "tokens/s per user"}}
	all, failed := s.curve(TotalOutputTokensPerS, stepUserSpeed)
	c.series(0, "median", all...)
	c.add(dots, inkLimit, "failed", failed...)
	for _, g := range s.objectives {
		if g.Metric == MetricTPOT || g.Metric == MetricITL {
			c.drawLimit(inkLimit, "objective", all, 1000 / *g.Limit)
			c.Note = "The objective is held at a percentile, so a step can fail with its median above the line."
		}
	}
	return c
}
