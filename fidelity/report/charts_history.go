package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/tarebench/tare/internal/chart"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/table"
)

const mostDots = 60 // in a curve, beyond which they would touch

// charts draws the throughput, the medians and the tails of t over its revisions, each on a scale of its own, with its changes marked. t may be nil.
func (t *Track) charts() (charts []*chart.Chart) {
	if t == nil || len(t.points) < 2 {
		return nil
	}
	revisions := chart.Axis{Label: "revision, oldest first", Slanted: true}
	for i, point := range t.points {
		revisions.Names = append(revisions.Names, cmp.Or(shortRevision(point[0].Commit), "run "+strconv.Itoa(i+1)))
	}
	for _, group := range []struct {
		name string
		has  func(figure.Key) bool
	}{
		{"throughput", func(key figure.Key) bool { return key.Stat == "" }}, {"medians", func(key figure.Key) bool { return key.Stat == "p50" }}, {"tails", isTail},
	} {
		c := &chart.Chart{Title: "Trend of " + group.name + " over commits", X: revisions, Y: chart.Axis{Label: "change, %", Reach: 5}}
		c.Note = fmt.Sprintf("The last %d runs with this machine, clock and workload.", len(t.points))
		isCapped := false
		for n, key := range slices.DeleteFunc(slices.Clone(t.figures), func(key figure.Key) bool { return !group.has(key) }) {
			isCapped = t.draw(c, chart.Series(n), key) || isCapped
		}
		if isCapped {
			c.Note += " A lone run that is far higher is drawn lower than it is."
		}
		t.mark(c, group.has)
		charts = append(charts, c)
	}
	return charts
}

// draw plots how far a figure is from its first runs, and reports whether it has drawn a point lower than it is.
func (t *Track) draw(c *chart.Chart, ink chart.Ink, key figure.Key) (isCapped bool) {
	values, places := t.follow(key)
	first := stats.Median(values[:max(min(len(values)/4, 5), 1)])
	ceiling, draw := ceilingOf(values, first), c.Curve
	if len(values) > mostDots {
		draw = c.Line
	}
	var points chart.Points
	for i, v := range values {
		points.Add(float64(places[i]), new(min(100*(v/first-1), ceiling)))
	}
	draw(ink, fmt.Sprintf("%s, from %s", shortName(key.String()), inUnit(&first, Define(key.Metric).Unit)), points)
	return 100*(slices.Max(values)/first-1) > ceiling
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

// mark draws creep first, which would hide a step.
func (t *Track) mark(c *chart.Chart, has func(figure.Key) bool) {
	changes := slices.DeleteFunc(slices.Clone(t.Changes), func(change Change) bool { return !has(figure.Key{Stat: change.Stat}) })
	for _, change := range changes {
		if change.Kind == ChangeCreep {
			c.Span(chart.Wash, "creep", float64(change.from), float64(change.to))
		}
	}
	for _, change := range changes {
		switch {
		case change.Kind == ChangeStep && change.Improved:
			c.Upright(chart.Band, "step for the better", float64(change.from+change.to)/2)
		case change.Kind == ChangeStep:
			c.Upright(chart.Limit, "step", float64(change.from+change.to)/2)
		}
	}
}

// table lists the changes of t, which may be nil.
func (t *Track) table() *table.Table {
	rows := table.New("change over commits", "kind", "by", "last good", "first bad")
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
