package report

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/tarebench/tare/internal/escape"
)

const mostBars = 12

// stageChart draws each stage beside the baseline's or the reference's.
func (r *Report) stageChart() *chart {
	c := &chart{Title: "Time spent per stage", x: axis{label: "ms"}, y: axis{names: true}}
	if len(r.Stages) == 0 {
		r.drawStageMetrics(c)
		return c
	}
	stages := r.Stages[:min(len(r.Stages), mostBars)]
	for i, s := range stages {
		y := c.addRow(len(stages)-1-i, s.Name)
		if s.BeforeMS == nil {
			c.bar(inkSeries, "now", s.MS, y-0.25, y+0.25, rounded(&s.MS))
			continue
		}
		c.bar(inkBand, r.beforeName(), *s.BeforeMS, y+0.02, y+0.38, rounded(s.BeforeMS))
		c.bar(inkSeries, "now", s.MS, y-0.38, y-0.02, rounded(&s.MS))
	}
	c.Note = "Estimates for a typical request."
	return c
}

// addRow names a place of the vertical axis, and returns it.
func (c *chart) addRow(place int, name string) float64 {
	const widest = 28
	c.y.ticks = append(c.y.ticks, plot.Tick{Value: float64(place), Label: escape.Line(escape.Cut(name, widest))})
	return float64(place)
}

func (c *chart) bar(i ink, label string, length, low, high float64, text string) {
	c.add(area, i, label, box(0, length, low, high)...)
	c.add(caption, inkText, text, plotter.XY{X: max(length, 0), Y: (low + high) / 2})
}

// drawStageMetrics is for a run with no Stages, such as a preflight.
func (r *Report) drawStageMetrics(c *chart) {
	names := r.StageMetrics()
	names = names[:min(len(names), mostBars)]
	for i, name := range names {
		m := r.Metrics[name]
		y := c.addRow(len(names)-1-i, shortName(r.MetricLabel(name)))
		c.bar(inkBand, "p99", *m.P99, y-0.3, y+0.3, number(m.P50)+" / "+number(m.P99))
		c.add(area, inkSeries, "p50", box(0, *m.P50, y-0.3, y+0.3)...)
	}
	slices.Reverse(c.Legend)
}

// StageMetrics returns the keys of the measured metrics that are a stretch of a request's way, in its order.
func (r *Report) StageMetrics() []string {
	return slices.DeleteFunc(r.metricNames(), func(name string) bool {
		base, length, _ := strings.Cut(name, "/")
		_, err := strconv.Atoi(length)
		m := r.Metrics[name]
		return !Define(name).Stage || name != base && err != nil || m.P50 == nil || m.P99 == nil
	})
}

// changeChart draws how far each gate under load has moved. The other gates have bandChart.
func (r *Report) changeChart() *chart {
	c := &chart{Title: "Change from the " + r.beforeName(), x: axis{label: "change, %"}, y: axis{names: true}}
	gates := slices.DeleteFunc(slices.Clone(r.Gates), func(g Gate) bool {
		return !r.Check.Traits().UnderLoad || r.Check == Search || g.DriftPct == nil || g.Stat == "p90" && g.Result == Pass
	})
	gates = gates[:min(len(gates), mostBars)]
	for i, g := range gates {
		y := c.addRow(len(gates)-1-i, strings.TrimSpace(shortName(g.Metric)+" "+g.Stat))
		colour, label := inkSeries, "passes"
		switch g.Result {
		case Fail:
			colour, label = inkLimit, "fails"
		case Inconclusive:
			colour, label = inkSeries+1, "inconclusive"
		}
		c.bar(colour, label, *g.DriftPct, y-0.3, y+0.3, percent(g.DriftPct))
	}
	return c
}

// trendChart follows the main figures over some runs, which are oldest first.
func trendChart(runs []*Report) *chart {
	const mostRuns = 40
	runs = runs[max(len(runs)-mostRuns, 0):]
	c := &chart{Title: "Trend over runs", y: axis{label: "ms", wide: true}}
	if len(runs) < 2 {
		return c
	}
	c.x = revisionAxis(runs)
	c.Note = fmt.Sprintf("The last %d runs with this machine, clock and workload.", len(runs))
	follow := func(n int, label string, figure func(*Report) *float64) {
		var points plotter.XYs
		for i, r := range runs {
			if v := figure(r); v != nil {
				points = append(points, plotter.XY{X: float64(i + 1), Y: *v})
			}
		}
		c.series(n, label, points...)
	}
	newest := runs[len(runs)-1]
	if result, ok := newest.found(); ok {
		c.y.label = unitOfLoad(result.Metric)
		follow(0, shortName(result.Metric), func(r *Report) *float64 {
			result, _ := r.found()
			return result.Value
		})
		return c
	}
	stat := newest.mainStat()
	for n, name := range newest.mainMetrics() {
		follow(n, shortName(name)+" "+stat, func(r *Report) *float64 { return r.Metrics[name].Stat(stat) })
	}
	return c
}

// revisionAxis labels runs with their revisions, or their numbers where they have none. Where there is
// no room for all, a run whose revision differs from the one before it comes first, and the newest before others.
func revisionAxis(runs []*Report) axis {
	const mostLabels, labelRunes = 14, 10
	apart := (len(runs)+mostLabels-1)/mostLabels | 1 // odd, so that sides that alternate both get labels
	a := axis{label: "revision, oldest first", slanted: true}
	place := func(i int) {
		crowded := slices.ContainsFunc(a.ticks, func(t plot.Tick) bool { return math.Abs(t.Value-float64(i+1)) < float64(apart) })
		if !crowded {
			label := cmp.Or(escape.Line(shortRevision(runs[i].Commit, labelRunes)), "run "+strconv.Itoa(i+1))
			a.ticks = append(a.ticks, plot.Tick{Value: float64(i + 1), Label: label})
		}
	}
	for i := len(runs) - 1; i >= 0; i-- {
		if i == 0 || runs[i].Commit != runs[i-1].Commit {
			place(i)
		}
	}
	for i := len(runs) - 1; i >= 0; i-- {
		place(i)
	}
	slices.SortFunc(a.ticks, func(x, y plot.Tick) int { return cmp.Compare(x.Value, y.Value) })
	return a
}

var commitHash = regexp.MustCompile(`^[0-9a-f]{8,}$`)

// shortRevision keeps the start of a hash, and the end of a name such as nightly-2026-03-14, where names differ.
func shortRevision(revision string, size int) string {
	runes := []rune(revision)
	switch {
	case commitHash.MatchString(revision):
		return revision[:7]
	case len(runes) > size+1:
		return "…" + string(runes[len(runes)-size:])
	}
	return revision
}
