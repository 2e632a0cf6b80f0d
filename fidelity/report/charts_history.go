package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/internal/chart"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/table"
)

const mostDots = 60 // in a curve, beyond which they would touch

// charts draws each metric of t over its revisions, with its changes marked. t may be nil.
func (t *Track) charts() (charts []*chart.Chart) {
	if t == nil || len(t.points) < 2 {
		return nil
	}
	revisions := chart.Axis{Label: "revision, oldest first", Slanted: true}
	for i, point := range t.points {
		revisions.Names = append(revisions.Names, cmp.Or(shortRevision(point[0].Commit), "run "+strconv.Itoa(i+1)))
	}
	byTitle := map[string]*chart.Chart{}
	for _, key := range t.figures {
		metric := figure.Key{Metric: key.Metric, Group: key.Group}.String()
		values, places := t.follow(key)
		if len(values) < 2 {
			continue
		}
		title := "Trend of " + shortName(metric) + " over commits"
		if byTitle[title] == nil {
			byTitle[title] = &chart.Chart{Title: title, X: revisions, Y: chart.Axis{Label: "change from the first runs, %", Reach: 5}}
			byTitle[title].Note = fmt.Sprintf("The last %d runs with this machine, clock and workload.", len(t.points))
			charts = append(charts, byTitle[title])
		}
		c, first := byTitle[title], stats.Median(values[:max(min(len(values)/4, 5), 1)])
		ceiling, ink := ceilingOf(values, first), chart.Series(0)
		if isTail(key) {
			ink = chart.Series(1)
		}
		var points chart.Points
		for i, v := range values {
			points.Add(float64(places[i]), new(min(100*(v/first-1), ceiling)))
		}
		draw := c.Curve
		if len(points) > mostDots {
			draw = c.Line
		}
		draw(ink, fmt.Sprintf("%s, from %s", cmp.Or(key.Stat, shortName(metric)), inUnit(&first, Define(metric).Unit)), points)
		const capped = " A lone run that is far higher is drawn lower than it is."
		if 100*(slices.Max(values)/first-1) > ceiling {
			c.Note = strings.TrimSuffix(c.Note, capped) + capped
		}
		t.mark(c, metric, key.Stat)
	}
	return charts
}

// ceilingOf returns the highest change to draw, in percent, so that one bad night does not flatten the rest.
func ceilingOf(values []float64, first float64) float64 {
	const room = 25
	lasting := values[len(values)-1] // the newest run may be the first of a step
	for i := range len(values) - 1 {
		lasting = max(lasting, min(values[i], values[i+1]))
	}
	return max(100*(lasting/first-1), 0) + room
}

func (t *Track) mark(c *chart.Chart, metric, stat string) {
	for _, change := range t.Changes {
		switch {
		case change.Metric != metric || change.Stat != stat:
		case change.Kind == ChangeStep && change.Improved:
			c.Upright(chart.Series(2), "step for the better", float64(change.from+change.to)/2)
		case change.Kind == ChangeStep:
			c.Upright(chart.Limit, "step", float64(change.from+change.to)/2)
		case change.Kind == ChangeCreep:
			c.Span(chart.Wash, "creep", float64(change.from), float64(change.to))
		}
	}
}

// table lists the changes of t, which may be nil.
func (t *Track) table() *table.Table {
	rows := table.New("change over commits", "kind", "by", "after", "at")
	if t != nil {
		for _, c := range t.Changes {
			rows.Add(Gate{Metric: c.Metric, Stat: c.Stat}.Label(), c.Kind, table.Percent(&c.ChangePct), c.LastGood, c.FirstBad)
		}
	}
	return rows
}

var commitHash = regexp.MustCompile(`^([0-9a-f]{7})[0-9a-f]+(-dirty.*)?$`)

// shortRevision keeps the start of a hash, and the end of a name such as nightly-2026-03-14, where names differ.
func shortRevision(revision string) string {
	const kept = 10
	runes := []rune(revision)
	switch parts := commitHash.FindStringSubmatch(revision); {
	case parts != nil && parts[2] != "":
		return parts[1] + "*"
	case parts != nil:
		return parts[1]
	case len(runes) > kept+1:
		return "…" + string(runes[len(runes)-kept:])
	}
	return revision
}
