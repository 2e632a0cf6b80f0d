package report

import (
	"math"
	"slices"

	"github.com/tarebench/tare/internal/chart"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/table"
)

const mostBars = 12

var latencyAxis = chart.Axis{Label: "ms", Wide: true}

// charts returns the plots that r has the data for, with those of its track, if it has one.
// What shows a change comes first.
func (r *Report) charts(track *Track) []*chart.Chart {
	usual := []*chart.Chart{r.stageChart(), r.changeChart(), r.lengthChart(), r.bandChart(), r.percentileChart()}
	all := slices.Concat(usual, r.Timeline.charts())
	if slices.ContainsFunc(r.Gates, func(g Gate) bool { return g.isOfRareWaits() && g.Result != Pass }) { // no typical request shows it
		all = slices.Concat(r.Timeline.charts(), usual)
		if len(all) > len(usual) && !slices.ContainsFunc(r.Gates, func(g Gate) bool { return g.Metric == TotalSlowFraction && g.Result != Pass }) {
			all[0], all[1] = all[1], all[0] // the gaps before the first tokens
		}
	}
	all = slices.Concat(r.searchCharts(), all, track.charts())
	return slices.DeleteFunc(all, (*chart.Chart).Empty)
}

// stageChart draws each stage beside the baseline's or the reference's. For a run with no
// Stages, such as a preflight, it draws the metrics that are stages.
func (r *Report) stageChart() *chart.Chart {
	c := &chart.Chart{Title: "Time spent per stage", X: chart.Axis{Label: "ms"}}
	if len(r.Stages) == 0 {
		for _, name := range firstOf(r.StageMetrics(), mostBars) {
			m := r.Metrics[name]
			y := c.Row(shortName(r.MetricLabel(name)))
			c.Bar(chart.Band, "p99", *m.P99, y-0.3, y+0.3, table.Number(m.P50)+" / "+table.Number(m.P99))
			c.Box(chart.Series(0), "p50", 0, *m.P50, y-0.3, y+0.3)
		}
		slices.Reverse(c.Legend)
		return c
	}
	c.Note = "Estimates for a typical request."
	for _, s := range firstOf(r.Stages, mostBars) {
		y := c.Row(s.Name)
		if s.BeforeMS == nil {
			c.Bar(chart.Series(0), "now", s.MS, y-0.25, y+0.25, table.Rounded(&s.MS))
			continue
		}
		c.Bar(chart.Band, r.beforeName(), *s.BeforeMS, y-0.38, y-0.02, table.Rounded(s.BeforeMS))
		c.Bar(chart.Series(0), "now", s.MS, y+0.02, y+0.38, table.Rounded(&s.MS))
	}
	return c
}

// changeChart draws how far each gate under load has moved. The other gates have bandChart.
func (r *Report) changeChart() *chart.Chart {
	c := &chart.Chart{Title: "Change from the " + r.beforeName(), X: chart.Axis{Label: "change, %"}}
	gates := r.gatesWhere(func(g Gate) bool {
		return r.isOfOneLoad() && g.DriftPct != nil && (g.Stat != "p90" && !g.isOfRareWaits() || g.Result != Pass)
	})
	if len(gates) > mostBars { // those that pass make room
		slices.SortStableFunc(gates, func(a, b Gate) int { return looks[a.Result].rank - looks[b.Result].rank })
	}
	for _, g := range firstOf(gates, mostBars) {
		y := c.Row(shortName(g.key().String()))
		ink, label := chart.Series(0), "passes"
		switch g.Result {
		case Fail:
			ink, label = chart.Limit, "fails"
		case Inconclusive:
			ink, label = chart.Series(1), "inconclusive"
		}
		c.Bar(ink, label, *g.DriftPct, y-0.3, y+0.3, g.change(g.DriftPct))
	}
	return c
}

// nines places a quantile so that the tail gets as much room as the middle.
func nines(permille int) float64 { return -math.Log10(max(1-float64(permille)/1000, 0.0003)) }

var percentileTicks = []chart.Tick{
	{Value: nines(0), Label: "min"}, {Value: nines(500), Label: "p50"}, {Value: nines(900), Label: "p90"},
	{Value: nines(990), Label: "p99"}, {Value: nines(999), Label: "p99.9"}, {Value: nines(1000), Label: "max"},
}

func (r *Report) percentileChart() *chart.Chart {
	c := &chart.Chart{Title: "Latency by percentile", X: chart.Axis{Ticks: percentileTicks}, Y: latencyAxis}
	metrics := r.mainLatencies()
	for n, m := range metrics {
		var points chart.Points
		for i, v := range firstOf(m.Curve, len(curvePermille)) {
			points.Add(nines(curvePermille[i]), &v)
		}
		c.Line(chart.Series(n), shortName(m.name), points)
	}
	for _, g := range r.Gates {
		n := slices.IndexFunc(metrics, func(m namedMetric) bool { return m.name == g.Metric && m.Curve != nil })
		permille, placed := map[string]int{"p50": 500, "p90": 900, "p99": 990}[g.Stat]
		if n < 0 || !placed || g.Unit == "ratio" || g.Limit == nil || g.Value == nil {
			continue
		}
		x := nines(permille)
		c.Level(chart.Limit, "limit", x-0.25, x+0.25, *g.Limit)
		c.Dots(chart.Series(n), "", chart.Points{{X: x, Y: *g.Value}})
		c.Note = "Each dot is a gated figure, and must stay under its limit."
	}
	return c
}

// lengthAxis has a place for each prompt length of r.
func (r *Report) lengthAxis() chart.Axis {
	axis := chart.Axis{Label: "prompt tokens"}
	for _, m := range r.metrics() {
		if m.key.Metric == MetricTTFT && m.key.Group.By == figure.ByLength && m.key.Group.Number() > 0 {
			axis.Names = append(axis.Names, m.key.Group.Value)
		}
	}
	return axis
}

// placeOn returns the place of a gate on an axis of prompt lengths, if it is a gate on TTFT at one of them.
func (g Gate) placeOn(lengths chart.Axis) (float64, bool) {
	key := g.key()
	i := slices.Index(lengths.Names, key.Group.Value)
	return float64(i), i >= 0 && key.Metric == MetricTTFT
}

func (r *Report) lengthChart() *chart.Chart {
	c := &chart.Chart{Title: "TTFT by prompt length", X: r.lengthAxis(), Y: latencyAxis}
	for _, g := range r.Gates {
		if x, ok := g.placeOn(c.X); ok && g.Stat == "p50" && g.Unit != "ratio" && g.Band != nil {
			c.Box(chart.Band, "baseline's band, p50", x-0.25, x+0.25, g.Band.Low, g.Band.High)
		}
	}
	for n, line := range []struct{ label, metric, stat string }{
		{"p50", MetricTTFT, "p50"}, {"p90", MetricTTFT, "p90"}, {"reference p50", MetricReferenceTTFT, "p50"},
	} {
		var points chart.Points
		for i, length := range c.X.Names {
			key := figure.Key{Metric: line.metric, Group: figure.Group{By: figure.ByLength, Value: length}}
			points.Add(float64(i), r.Metrics[key.String()].Stat(line.stat))
		}
		c.Curve(chart.Series(n), line.label, points)
	}
	return c
}

// bandChart shows the gates of each length in percent, since a band of a few
// percent is too thin to see on an axis that spans the lengths.
func (r *Report) bandChart() *chart.Chart {
	c := &chart.Chart{Title: "TTFT against the baseline's band", X: r.lengthAxis(), Y: chart.Axis{Label: "change, %"}}
	band := "baseline's band"
	if r.hasReference() {
		c.Title = "TTFT against the reference server"
		band = "interval"
	}
	for _, g := range r.Gates {
		x, placed := g.placeOn(c.X)
		n := slices.Index([]string{"p50", "p90", "min"}, g.Stat)
		base := g.Baseline
		if g.Unit == "ratio" && r.hasReference() {
			base = Figure(1)
		}
		if !placed || n < 0 || g.Value == nil || base == nil || *base <= 0 {
			continue
		}
		change := func(v float64) float64 { return 100 * (v / *base - 1) }
		x += []float64{0, 0.3, -0.3}[n]
		if g.Band != nil {
			c.Box(chart.Band, band, x-0.1, x+0.1, change(g.Band.Low), change(g.Band.High))
		}
		if g.Limit != nil {
			c.Level(chart.Limit, "limit", x-0.13, x+0.13, change(*g.Limit))
		}
		c.Dots(chart.Series(n), g.Stat, chart.Points{{X: x, Y: change(*g.Value)}})
	}
	return c
}

// stepsToDraw leaves out the steps of a search that are far over its result, or over it and too short to fail.
func (r *Report) stepsToDraw() steps {
	const reach = 1.6 // a step far over the edge would squeeze the curve
	s, result, high := r.searchSteps(), r.loadFound().Value, r.Totals.MaxLoadHigh
	s.rows = slices.DeleteFunc(s.rows, func(row Round) bool {
		load := row.Figures[StepLoad]
		return result != nil && high != nil && load > *result && (row.Verdict == Pass || load > max(reach**result, *high+1))
	})
	return s
}

// searchCharts returns the curves of a search. The first is its main picture, and has its result.
func (r *Report) searchCharts() []*chart.Chart {
	s, result := r.stepsToDraw(), r.loadFound()
	if result.Value == nil {
		return s.charts()
	}
	charts := s.charts()
	if len(charts) == 0 {
		return nil
	}
	curve := charts[0]
	curve.Wide, curve.Lead = true, r.capacity()
	if low, high := r.Totals.MaxLoadLow, r.Totals.MaxLoadHigh; low != nil && high != nil {
		curve.Span(chart.Band, "90% interval", *low, *high)
	}
	curve.Upright(chart.Series(2), "highest load", *result.Value)
	if left := len(r.searchSteps().rows) - len(s.rows); left > 0 {
		curve.Note = "Not drawn: " + stats.Count(left, "step") + " over the result, either far over or too short to fail."
	}
	return charts
}

// charts draws latency against load, by the figure of each objective or else the medians, and the
// speed for one user against throughput.
func (s steps) charts() []*chart.Chart {
	latency := &chart.Chart{Title: "Latency against load", X: chart.Axis{Label: s.axis}, Y: latencyAxis}
	shown := s.objectives
	if len(shown) == 0 {
		shown = []Gate{{Metric: MetricTTFT, Stat: "p50"}, {Metric: MetricE2E, Stat: "p50"}}
	}
	for n, g := range shown {
		right := s.draw(latency, chart.Series(n), shortName(g.Label()), StepLoad, g.Label())
		if g.Limit != nil && right > 0 {
			latency.Level(chart.Series(n), shortName(g.Metric)+" objective", 0, right, *g.Limit)
		}
	}

	speed := &chart.Chart{Title: "Speed for one user against total throughput",
		X: chart.Axis{Label: "tokens/s in all"}, Y: chart.Axis{Label: "tokens/s per user"}}
	right := s.draw(speed, chart.Series(0), "median", TotalOutputTokensPerS, stepUserSpeed.String())
	for _, g := range s.objectives {
		if right > 0 && (g.Metric == MetricTPOT || g.Metric == MetricITL) {
			speed.Level(chart.Limit, "objective", 0, right, 1000 / *g.Limit)
			speed.Note = "The objective is held at a percentile, so a step can fail with its median above the line."
		}
	}
	return slices.DeleteFunc([]*chart.Chart{latency, speed}, (*chart.Chart).Empty)
}

// draw plots one figure of the steps against another, and marks the steps that failed. It returns the highest x.
func (s steps) draw(c *chart.Chart, ink chart.Ink, label, xFigure, yFigure string) (right float64) {
	var all, failed chart.Points
	for _, row := range s.rows {
		x, y := row.figure(xFigure), row.figure(yFigure)
		if x == nil || y == nil {
			continue
		}
		right = max(right, *x)
		all.Add(*x, y)
		if row.Verdict == Fail {
			failed.Add(*x, y)
		}
	}
	c.Curve(ink, label, all)
	c.Dots(chart.Limit, "failed", failed)
	return right
}
