package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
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
	for _, d := range catalog {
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
	return []*chart.Chart{
		latency,
		latencyOverTime("Longest gap of each answer over the run", seconds, "longest gap", t.Load[MetricITL]), trouble, throughput,
		latencyOverTime("Time per output token over the run", seconds, MetricTPOT, t.Load[MetricTPOT]), counts, shares,
	}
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

// trendChart follows the main figures over some runs, which are oldest first.
func trendChart(runs []*Report) *chart.Chart {
	const mostRuns = 40
	runs = runs[max(len(runs)-mostRuns, 0):]
	c := &chart.Chart{Title: "Trend over runs", X: chart.Axis{Label: "revision, oldest first", Slanted: true}, Y: latencyAxis}
	if len(runs) < 2 {
		return c
	}
	c.Note = fmt.Sprintf("The last %d runs with this machine, clock and workload.", len(runs))
	for i, r := range runs {
		c.X.Names = append(c.X.Names, cmp.Or(shortRevision(r.Commit), "run "+strconv.Itoa(i+1)))
	}
	follow := func(n int, label string, value func(*Report) *float64) {
		var points chart.Points
		for i, r := range runs {
			points.Add(float64(i), value(r))
		}
		c.Curve(chart.Series(n), label, points)
	}
	newest := runs[len(runs)-1]
	if result := newest.loadFound(); result.Metric != "" {
		c.Y.Label = result.loadUnit()
		follow(0, shortName(result.Metric), func(r *Report) *float64 { return r.loadFound().Value })
		return c
	}
	stat := newest.mainStat()
	for n, m := range newest.mainLatencies() {
		follow(n, shortName(m.name)+" "+stat, func(r *Report) *float64 { return r.Metrics[m.name].Stat(stat) })
	}
	return c
}

var commitHash = regexp.MustCompile(`^[0-9a-f]{8,}$`)

// shortRevision keeps the start of a hash, and the end of a name such as nightly-2026-03-14, where names differ.
func shortRevision(revision string) string {
	const kept = 10
	runes := []rune(revision)
	switch {
	case commitHash.MatchString(revision):
		return revision[:7]
	case len(runes) > kept+1:
		return "…" + string(runes[len(runes)-kept:])
	}
	return revision
}
