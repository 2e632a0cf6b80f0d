// Package chart draws small plots as SVG, in the colours and the font of the page that holds them.
package chart

import (
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/stats"
)

// A Chart is one plot. Each method that draws gives its label an entry in the Legend, unless
// the label is empty or has one.
type Chart struct {
	Title, Lead, Note string // the lead stands under the title, and the note under the plot
	X, Y              Axis
	Legend            []Entry
	Wide              bool // it is the main picture, and takes the width of its page

	marks []mark
	spans []mark // behind those, from the foot of the chart to its top
}

// An Entry of a legend says what one ink stands for.
type Entry struct {
	Label  string
	Ink    Ink
	Dashed bool
}

// An Ink is a colour of the page's style sheet, which calls it --ink0, --ink1 and so on.
type Ink int

// The inks that are not those of a series.
const (
	Text Ink = iota
	gridInk
	Limit
	Band
	Wash // a pale Limit
	firstSeries
)

// SeriesInks is the number of series that can be told apart.
const SeriesInks = 8

// Series returns the ink of the nth series, from 0.
func Series(n int) Ink { return firstSeries + Ink(n%SeriesInks) }

// A Point is a place on a chart.
type Point = plotter.XY

// Points are places on a chart.
type Points plotter.XYs

// Add adds a point, unless y is nil.
func (p *Points) Add(x float64, y *float64) {
	if y != nil {
		*p = append(*p, plotter.XY{X: x, Y: *y})
	}
}

// Empty reports whether nothing has been drawn.
func (c *Chart) Empty() bool { return len(c.marks) == 0 }

// Line joins points. A lone one is a dot.
func (c *Chart) Line(ink Ink, label string, points Points) {
	if len(points) == 1 {
		c.Dots(ink, label, points)
	} else {
		c.add(label, mark{shape: solidLine, ink: ink, points: points})
	}
}

// OverTime joins points that come at regular times, and leaves a gap where some are missing.
func (c *Chart) OverTime(ink Ink, label string, points Points) {
	const missing = 1.75 // times the usual distance
	var distances []float64
	for i := 1; i < len(points); i++ {
		distances = append(distances, points[i].X-points[i-1].X)
	}
	usual, from := stats.Of(slices.Clone(distances)).Percentile(50), 0
	for i, distance := range distances {
		if distance > missing*usual {
			c.Line(ink, label, points[from:i+1])
			from = i + 1
		}
	}
	c.Line(ink, label, points[from:])
}

// Span shades the whole height between two places, if anything else is drawn.
func (c *Chart) Span(ink Ink, label string, left, right float64) {
	c.addSpan(label, mark{shape: area, ink: ink, points: Points{{X: left}, {X: right}, {X: right, Y: 1}, {X: left, Y: 1}}})
}

// Upright draws a dashed line over the whole height, if anything else is drawn.
func (c *Chart) Upright(ink Ink, label string, x float64) {
	c.addSpan(label, mark{shape: dashedLine, ink: ink, points: Points{{X: x}, {X: x, Y: 1}}})
}

func (c *Chart) addSpan(label string, m mark) {
	n := len(c.marks)
	c.add(label, m)
	c.spans = append(c.spans, c.marks[n:]...)
	c.marks = c.marks[:n]
}

// Dots draws a dot at each point.
func (c *Chart) Dots(ink Ink, label string, points Points) {
	c.add(label, mark{shape: dots, ink: ink, points: points})
}

// Rings draws a ring at each point.
func (c *Chart) Rings(ink Ink, label string, points Points) {
	c.add(label, mark{shape: rings, ink: ink, points: points})
}

// Dashes joins points with a dashed line.
func (c *Chart) Dashes(ink Ink, label string, points Points) {
	c.add(label, mark{shape: dashedLine, ink: ink, points: points})
}

// Curve draws a line with a dot at each point.
func (c *Chart) Curve(ink Ink, label string, points Points) {
	c.Line(ink, label, points)
	c.Dots(ink, label, points)
}

// Level draws a dashed line at the height y.
func (c *Chart) Level(ink Ink, label string, left, right, y float64) {
	c.add(label, mark{shape: dashedLine, ink: ink, points: Points{{X: left, Y: y}, {X: right, Y: y}}})
}

// Box fills a rectangle.
func (c *Chart) Box(ink Ink, label string, x0, x1, y0, y1 float64) {
	c.add(label, mark{shape: area, ink: ink, points: Points{{X: x0, Y: y0}, {X: x1, Y: y0}, {X: x1, Y: y1}, {X: x0, Y: y1}}})
}

// Row names the next place of the vertical axis, which goes from the top down, and returns it.
func (c *Chart) Row(name string) float64 {
	const widest = 28
	c.Y.Names = append(c.Y.Names, escape.Cut(name, widest))
	return float64(len(c.Y.Names) - 1)
}

// Bar draws a horizontal bar from 0, with text at its right.
func (c *Chart) Bar(ink Ink, label string, length, y0, y1 float64, text string) {
	c.Box(ink, label, 0, length, y0, y1)
	c.add("", mark{shape: caption, points: Points{{X: max(length, 0), Y: (y0 + y1) / 2}}, text: text})
}

// add draws a mark, less those of its points that no axis could hold.
func (c *Chart) add(label string, m mark) {
	m.points = slices.DeleteFunc(slices.Clone(m.points), func(p plotter.XY) bool {
		inReach := math.Abs(p.X) < axisReach && math.Abs(p.Y) < axisReach // false for NaN
		return !inReach
	})
	if len(m.points) == 0 {
		return
	}
	c.marks = append(c.marks, m)
	if label != "" && !slices.ContainsFunc(c.Legend, func(e Entry) bool { return e.Label == label }) {
		c.Legend = append(c.Legend, Entry{label, m.ink, m.shape == dashedLine})
	}
}
