package report

import (
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/plot/plotter"
)

func (r *Report) timelineChart() *chart {
	c := &chart{Title: "Over the course of the run", x: r.timeAxis(), y: axis{label: "ms", wide: true}}
	if r.Timeline != nil {
		c.drawMoments(shortName(r.Timeline.Metric), r.Timeline.Points)
	}
	return c
}

// drawMoments draws the median and the slowest sample of each.
func (c *chart) drawMoments(name string, moments []Moment) {
	c.line(inkSeries+1, "slowest", pointsOf(moments, func(m Moment) float64 { return m.Max }))
	c.line(inkSeries, name+" p50", pointsOf(moments, func(m Moment) float64 { return m.P50 }))
	slices.Reverse(c.Legend)
}

func pointsOf(moments []Moment, figure func(Moment) float64) (points plotter.XYs) {
	for _, m := range moments {
		points = append(points, plotter.XY{X: m.AtS, Y: figure(m)})
	}
	return points
}

// line draws a lone point as a dot.
func (c *chart) line(i ink, label string, points plotter.XYs) {
	s := solidLine
	if len(points) == 1 {
		s = dots
	}
	c.add(s, i, label, points...)
}

// loadCharts draw the throughput and the time per token on the axis of the timeline.
func (r *Report) loadCharts() []*chart {
	if r.Timeline == nil {
		return nil
	}
	throughput := &chart{Title: "Throughput over the run", x: r.timeAxis()}
	for _, name := range []string{TotalRequestsPerS, TotalOutputTokensPerS} {
		if moments := r.Timeline.Load[name]; moments != nil {
			throughput.y.label = Define(name).Unit
			throughput.line(inkSeries, throughput.y.label, pointsOf(moments, func(m Moment) float64 { return m.P50 }))
		}
	}
	perToken := &chart{Title: "Time per output token over the run", x: r.timeAxis(), y: axis{label: "ms", wide: true}}
	perToken.drawMoments("tpot", r.Timeline.Load[MetricTPOT])
	return []*chart{throughput, perToken}
}

// serverCharts draw the figures of the server's Prometheus page on the axis of the timeline.
func (r *Report) serverCharts() []*chart {
	counts := &chart{Title: "The server's queue", x: r.timeAxis(), y: axis{label: "requests"}}
	shares := &chart{Title: "The server's cache and speculation", x: r.timeAxis(), y: axis{label: "fraction"}}
	if r.Timeline == nil {
		return nil
	}
	for _, d := range catalog {
		c := counts
		if d.Unit == "fraction" {
			c = shares
		}
		points := pointsOf(r.Timeline.Server[d.Name], func(m Moment) float64 { return m.Max })
		c.line(inkSeries+ink(len(c.Legend)), shortName(strings.TrimPrefix(d.Name, "server_")), points)
	}
	return []*chart{counts, shares}
}

// timeAxis is the same for all charts of a timeline.
func (r *Report) timeAxis() axis {
	a := axis{label: "seconds"}
	if r.Timeline == nil || r.Timeline.Server == nil && r.Timeline.Load == nil {
		return a
	}
	end := 0.0
	series := slices.AppendSeq([][]Moment{r.Timeline.Points}, maps.Values(r.Timeline.Server))
	for _, moments := range slices.AppendSeq(series, maps.Values(r.Timeline.Load)) {
		for _, m := range moments {
			end = max(end, min(m.AtS, axisReach))
		}
	}
	a.ticks = linearTicks(0, end)
	return a
}
