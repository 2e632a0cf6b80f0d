package report

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
)

// charts returns the plots that r has the data for, with the trend of some runs that are oldest first.
// What shows a change comes first.
func charts(r *Report, runs []*Report) ([]*chart, error) {
	var all []*chart
	if s := r.searchSteps(); r.Check == Search {
		all = []*chart{s.latencyChart(), s.speedChart()}
	}
	all = append(all, r.stageChart(), r.changeChart(), r.lengthChart(), r.bandChart(), r.percentileChart(), r.timelineChart())
	return rendered(slices.Concat(all, r.loadCharts(), r.serverCharts(), []*chart{trendChart(runs)}))
}

// rendered returns the charts that have something to show.
func rendered(all []*chart) ([]*chart, error) {
	all = slices.DeleteFunc(all, func(c *chart) bool { return len(c.marks) == 0 })
	for _, c := range all {
		if err := c.render(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// mainMetrics returns the latencies that a check is about, one for each colour at most.
func (r *Report) mainMetrics() []string {
	names := slices.DeleteFunc(r.headlineMetrics(), func(name string) bool { return Define(name).Unit != "ms" })
	return names[:min(len(names), seriesInks)]
}

// nines places a quantile so that the tail gets as much room as the middle.
func nines(permille int) float64 { return -math.Log10(max(1-float64(permille)/1000, 0.0003)) }

func (r *Report) percentileChart() *chart {
	c := &chart{Title: "Latency by percentile", y: axis{label: "ms", wide: true}}
	stats := map[string]int{"p50": 500, "p90": 900, "p99": 990}
	c.x.ticks = []plot.Tick{
		{Value: nines(0), Label: "min"}, {Value: nines(500), Label: "p50"}, {Value: nines(900), Label: "p90"},
		{Value: nines(990), Label: "p99"}, {Value: nines(999), Label: "p99.9"}, {Value: nines(1000), Label: "max"},
	}
	names := r.mainMetrics()
	for n, name := range names {
		var points plotter.XYs
		if curve := r.Metrics[name].Curve; len(curve) == len(curvePermille) {
			for i, v := range curve {
				points = append(points, plotter.XY{X: nines(curvePermille[i]), Y: v})
			}
		}
		c.add(solidLine, inkSeries+ink(n), shortName(name), points...)
	}
	for _, g := range r.Gates {
		n := slices.Index(names, g.Metric)
		permille, ok := stats[g.Stat]
		if n < 0 || !ok || r.Metrics[g.Metric].Curve == nil || g.Unit == "ratio" || g.Limit == nil || g.Value == nil {
			continue
		}
		x := nines(permille)
		c.add(dashedLine, inkLimit, "limit", level(x-0.25, x+0.25, *g.Limit)...)
		c.add(dots, inkSeries+ink(n), "", plotter.XY{X: x, Y: *g.Value})
		c.Note = "Each dot is a gated figure, and must stay under its limit."
	}
	return c
}

// lengthAxis returns the prompt lengths of r, and an axis with a place for each.
func (r *Report) lengthAxis() ([]string, axis) {
	var lengths []string
	for _, name := range r.metricNames() {
		length, ok := strings.CutPrefix(name, MetricTTFT+"/")
		if _, err := strconv.Atoi(length); ok && err == nil {
			lengths = append(lengths, length)
		}
	}
	a := axis{label: "prompt tokens", names: true}
	for i, length := range lengths {
		a.ticks = append(a.ticks, plot.Tick{Value: float64(i), Label: length})
	}
	return lengths, a
}

func (r *Report) lengthChart() *chart {
	lengths, x := r.lengthAxis()
	c := &chart{Title: "TTFT by prompt length", x: x, y: axis{label: "ms", wide: true}}
	for _, g := range r.Gates {
		if i := slices.Index(lengths, strings.TrimPrefix(g.Metric, MetricTTFT+"/")); i >= 0 && g.Stat == "p50" && g.Unit != "ratio" && g.Band != nil {
			c.add(area, inkBand, "baseline's band, p50", box(float64(i)-0.25, float64(i)+0.25, g.Band.Low, g.Band.High)...)
		}
	}
	for n, line := range []struct{ label, prefix, stat string }{
		{"p50", MetricTTFT + "/", "p50"}, {"p90", MetricTTFT + "/", "p90"}, {"reference p50", MetricReferenceTTFT + "/", "p50"},
	} {
		var points plotter.XYs
		for i, length := range lengths {
			if v := r.Metrics[line.prefix+length].Stat(line.stat); v != nil {
				points = append(points, plotter.XY{X: float64(i), Y: *v})
			}
		}
		c.series(n, line.label, points...)
	}
	return c
}

// bandChart shows the gates of each length in percent, since a band of a few
// percent is too thin to see on an axis that spans the lengths.
func (r *Report) bandChart() *chart {
	lengths, x := r.lengthAxis()
	c := &chart{Title: "TTFT against the baseline's band", x: x, y: axis{label: "change, %"}}
	band := "baseline's band"
	if r.hasReference() {
		c.Title, band = "TTFT against the reference server", "interval"
	}
	for _, g := range r.Gates {
		i, n := slices.Index(lengths, strings.TrimPrefix(g.Metric, MetricTTFT+"/")), slices.Index([]string{"p50", "p90"}, g.Stat)
		base := g.Baseline
		if g.Unit == "ratio" && r.hasReference() {
			base = Figure(1)
		}
		if i < 0 || n < 0 || g.Value == nil || base == nil || *base <= 0 {
			continue
		}
		change := func(v float64) float64 { return 100 * (v / *base - 1) }
		at := float64(i) - 0.18 + 0.36*float64(n)
		if g.Band != nil {
			c.add(area, inkBand, band, box(at-0.1, at+0.1, change(g.Band.Low), change(g.Band.High))...)
		}
		if g.Limit != nil {
			c.add(dashedLine, inkLimit, "limit", level(at-0.15, at+0.15, change(*g.Limit))...)
		}
		c.add(dots, inkSeries+ink(n), g.Stat, plotter.XY{X: at, Y: change(*g.Value)})
	}
	return c
}

// mainStat returns the statistic that stands for a metric of r at a glance.
func (r *Report) mainStat() string {
	if r.Check == Preflight {
		return "p99"
	}
	return "p50"
}
