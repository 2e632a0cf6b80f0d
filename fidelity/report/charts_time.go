package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/chart"
)

// charts draws all of a timeline, on one axis of time.
func (t *Timeline) charts() []*chart.Chart {
	if t == nil {
		return nil
	}
	seconds := chart.Axis{Label: "seconds"}
	for _, moments := range slices.Concat([][]Moment{t.Points}, slices.Collect(maps.Values(t.Load)), slices.Collect(maps.Values(t.Server))) {
		for _, m := range moments {
			seconds.Reach = max(seconds.Reach, m.AtS)
		}
	}
	if n := len(t.Counts); n > 0 {
		seconds.Reach = max(seconds.Reach, t.Counts[n-1].AtS+t.SliceS)
	}

	trouble := &chart.Chart{Title: "Failures and missed objectives over the run", X: seconds, Y: chart.Axis{Label: "% of requests"}}
	for _, c := range t.Counts {
		failed, missed := 100*float64(c.Failed)/float64(c.Requests), 100*float64(c.Missed)/float64(c.Requests)
		if failed > 0 {
			trouble.Box(chart.Limit, "failed", c.AtS, c.AtS+t.SliceS, 0, failed)
		}
		if missed > 0 {
			trouble.Box(chart.Series(1), "missed an objective", c.AtS, c.AtS+t.SliceS, failed, failed+missed)
		}
	}
	throughput := &chart.Chart{Title: "Throughput over the run", X: seconds}
	for _, name := range []string{TotalRequestsPerS, TotalOutputTokensPerS} {
		if medians, _ := pointsOf(t.Load[name]); medians != nil {
			throughput.Y.Label = Define(name).Unit
			throughput.OverTime(chart.Series(0), throughput.Y.Label, medians)
		}
	}
	counts := &chart.Chart{Title: "The server's queue", X: seconds, Y: chart.Axis{Label: "requests"}}
	shares := &chart.Chart{Title: "The server's cache and speculation", X: seconds, Y: chart.Axis{Label: "fraction"}}
	var gpu []*chart.Chart
	for _, d := range catalog {
		if title := gpuTitles[d.Name]; title != "" {
			c := &chart.Chart{Title: title, X: seconds, Y: chart.Axis{Label: d.Unit}}
			medians, _ := pointsOf(t.Server[d.Name])
			c.OverTime(chart.Series(0), d.Unit, medians)
			gpu = append(gpu, c)
		}
		if d.Source == FromGPU {
			continue
		}
		c := counts
		if d.Unit == "fraction" {
			c = shares
		}
		_, maxima := pointsOf(t.Server[d.Name])
		c.OverTime(chart.Series(len(c.Legend)), shortName(strings.TrimPrefix(d.Name, "server_")), maxima)
	}
	latency := latencyOverTime("Over the course of the run", seconds, t.Metric, t.Points)
	for _, c := range t.Counts {
		if c.Failed > 0 {
			latency.Span(chart.Wash, "requests failed", c.AtS, c.AtS+t.SliceS)
		}
	}
	return append([]*chart.Chart{
		latency,
		latencyOverTime("Longest gap of each answer over the run", seconds, "longest gap", t.Load[MetricITL]), trouble, throughput,
		latencyOverTime("Time per output token over the run", seconds, MetricTPOT, t.Load[MetricTPOT]), counts, shares,
	}, gpu...)
}

var gpuTitles = map[string]string{
	MetricGPUPower: "GPU power over the run", MetricGPUMemory: "GPU memory over the run", MetricGPUClock: "GPU clock over the run",
	TotalJoulesPerOutputToken: "GPU energy for an output token over the run",
}

func latencyOverTime(title string, seconds chart.Axis, metric string, moments []Moment) *chart.Chart {
	c := &chart.Chart{Title: title, X: seconds, Y: latencyAxis}
	medians, maxima := pointsOf(moments)
	c.OverTime(chart.Series(1), "slowest", maxima)
	c.OverTime(chart.Series(0), shortName(metric)+" p50", medians)
	slices.Reverse(c.Legend)
	return c
}

func pointsOf(moments []Moment) (medians, maxima chart.Points) {
	for _, m := range moments {
		medians.Add(m.AtS, &m.P50)
		maxima.Add(m.AtS, &m.Max)
	}
	return medians, maxima
}
