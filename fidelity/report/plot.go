package report

import (
	"fmt"
	"html"
	"html/template"
	"image/color"
	"math"
	"regexp"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/tarebench/tare/internal/escape"
)

// An ink is a colour of the style sheet, which has a light and a dark value for each.
type ink int

const (
	inkText ink = iota
	inkGrid
	inkLimit
	inkBand
	inkSeries // the first of seriesInks

	seriesInks = 8
)

// RGBA gives gonum a stand-in colour, which themed finds again in the SVG.
func (i ink) RGBA() (r, g, b, a uint32) { return color.RGBA{B: 0x11 * uint8(i+1), A: 0xFF}.RGBA() }

// themed hands the colours and fonts of gonum's SVG over to the style sheet.
func themed(svg string) string {
	var pairs []string
	for i := range inkSeries + seriesInks {
		pairs = append(pairs, fmt.Sprintf(":#0000%02X", 0x11*int(i+1)), fmt.Sprintf(":var(--ink%d)", i))
	}
	return strings.NewReplacer(pairs...).Replace(svgFont.ReplaceAllString(svg, ""))
}

// fitted holds each text to the width that gonum left for it, whatever font the browser has.
func fitted(svg string, style text.Style) string {
	return svgText.ReplaceAllStringFunc(svg, func(end string) string {
		width := style.Width(html.UnescapeString(svgText.FindStringSubmatch(end)[1]))
		return fmt.Sprintf(` textLength="%.1f" lengthAdjust="spacingAndGlyphs"%s`, width.Points(), end)
	})
}

var (
	svgFont = regexp.MustCompile(`font-[a-z]+:[^;"<>]*;`)
	svgText = regexp.MustCompile(`>([^<>]*)</text>`)
)

// A shape is a way to draw points.
type shape int

const (
	solidLine shape = iota
	dashedLine
	dots
	area
	caption // text to the right of one point
)

type mark struct {
	shape  shape
	ink    ink
	points plotter.XYs
	text   string
}

// A chart is one plot of the page. Its exported fields are for the template.
type chart struct {
	Title, Note string
	Legend      []legendEntry
	SVG         template.HTML

	x, y  axis
	marks []mark
}

type legendEntry struct {
	Label  string
	Ink    int
	Dashed bool
}

// add draws points, less those that no axis could hold, and gives them an entry
// in the legend unless label is empty or has one.
func (c *chart) add(s shape, i ink, label string, points ...plotter.XY) {
	m := mark{shape: s, ink: i}
	for _, p := range points {
		if math.Abs(p.X) < axisReach && math.Abs(p.Y) < axisReach { // false for NaN
			m.points = append(m.points, p)
		}
	}
	if len(m.points) == 0 {
		return
	}
	if s == caption {
		m.text, label = label, ""
	}
	c.marks = append(c.marks, m)
	for _, entry := range c.Legend {
		if entry.Label == label {
			return
		}
	}
	if label != "" {
		c.Legend = append(c.Legend, legendEntry{label, int(i), s == dashedLine})
	}
}

// series draws a line with a dot at each point, in the nth colour.
func (c *chart) series(n int, label string, points ...plotter.XY) {
	c.add(solidLine, inkSeries+ink(n%seriesInks), label, points...)
	c.add(dots, inkSeries+ink(n%seriesInks), "", points...)
}

func box(x0, x1, y0, y1 float64) plotter.XYs {
	return plotter.XYs{{X: x0, Y: y0}, {X: x1, Y: y0}, {X: x1, Y: y1}, {X: x0, Y: y1}}
}

func level(x0, x1, y float64) plotter.XYs { return plotter.XYs{{X: x0, Y: y}, {X: x1, Y: y}} }

const chartWidth, chartHeight = 380, 220

// render sets c.SVG. It needs at least one mark.
func (c *chart) render() error {
	style := text.Style{
		Color: inkText, Handler: plot.DefaultTextHandler,
		Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: 12},
	}
	p := plot.New()
	p.BackgroundColor = nil
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = inkGrid, inkGrid
	grid.Horizontal.Width, grid.Vertical.Width = 0.75, 0.75
	if c.y.names {
		grid.Horizontal.Color = nil
	} else {
		grid.Vertical.Color = nil
	}
	p.Add(grid)

	var xs, ys []float64
	for _, m := range c.marks {
		for _, point := range m.points {
			xs, ys = append(xs, point.X), append(ys, point.Y)
		}
		drawn, err := m.plotter(style)
		if err != nil {
			return fmt.Errorf("plot %q: %w", c.Title, err)
		}
		p.Add(drawn)
	}
	c.x.apply(&p.X, xs, style)
	c.y.apply(&p.Y, ys, style)

	canvas := vgsvg.New(chartWidth, chartHeight)
	p.Draw(draw.Crop(draw.New(canvas), 3, -6, 3, -6))
	var b strings.Builder
	if _, err := canvas.WriteTo(&b); err != nil {
		return err
	}
	// The XML prelude and the fixed size are dropped. vgsvg has escaped all text.
	_, body, _ := strings.Cut(b.String(), "<g ")
	c.SVG = template.HTML(fmt.Sprintf(`<svg viewBox="0 0 %d %d" role="img" aria-label="%s"><g %s`,
		chartWidth, chartHeight, template.HTMLEscapeString(escape.Line(c.Title)), fitted(themed(body), style)))
	return nil
}

func (m mark) plotter(style text.Style) (plot.Plotter, error) {
	switch m.shape {
	case dots:
		return &plotter.Scatter{XYs: m.points, GlyphStyle: draw.GlyphStyle{Color: m.ink, Radius: 2.5, Shape: draw.CircleGlyph{}}}, nil
	case area:
		// The outline keeps an area of no height in sight.
		return &plotter.Polygon{XYs: []plotter.XYs{m.points}, Color: m.ink, LineStyle: draw.LineStyle{Color: m.ink, Width: 1}}, nil
	case caption:
		style.YAlign = draw.YCenter
		labels, err := plotter.NewLabels(plotter.XYLabels{XYs: m.points, Labels: []string{escape.Line(m.text)}})
		if err == nil {
			labels.TextStyle[0], labels.Offset = style, vg.Point{X: 5}
		}
		return labels, err
	case dashedLine:
		return &plotter.Line{XYs: m.points, LineStyle: draw.LineStyle{Color: m.ink, Width: 1.5, Dashes: []vg.Length{4, 3}}}, nil
	}
	return &plotter.Line{XYs: m.points, LineStyle: draw.LineStyle{Color: m.ink, Width: 1.6}}, nil
}
