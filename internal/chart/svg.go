package chart

import (
	"fmt"
	"html"
	"html/template"
	"image/color"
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

// RGBA gives gonum a stand-in colour, which themed finds again in the SVG.
func (i Ink) RGBA() (r, g, b, a uint32) { return color.RGBA{B: 0x11 * uint8(i+1), A: 0xFF}.RGBA() }

// themed hands the colours and fonts of gonum's SVG over to the style sheet.
func themed(svg string) string {
	var pairs []string
	for i := range firstSeries + SeriesInks {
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
	ink    Ink
	points Points
	text   string
}

const chartWidth, chartHeight = 380, 220

// SVG returns c, which must not be Empty, as an element of a page.
func (c *Chart) SVG() (template.HTML, error) {
	style := text.Style{
		Color: textInk, Handler: plot.DefaultTextHandler,
		Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: 12},
	}
	p := plot.New()
	p.BackgroundColor = nil
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = gridInk, gridInk
	grid.Horizontal.Width, grid.Vertical.Width = 0.75, 0.75
	if c.Y.Names != nil {
		grid.Horizontal.Color = nil
		p.Y.Scale = plot.InvertedScale{Normalizer: plot.LinearScale{}}
	} else {
		grid.Vertical.Color = nil
	}
	p.Add(grid)

	var xs, ys []float64
	for _, m := range c.marks {
		for _, point := range m.points {
			xs = append(xs, point.X)
			ys = append(ys, point.Y)
		}
		drawn, err := m.plotter(style)
		if err != nil {
			return "", fmt.Errorf("plot %q: %w", c.Title, err)
		}
		p.Add(drawn)
	}
	c.X.apply(&p.X, xs, style)
	c.Y.apply(&p.Y, ys, style)

	canvas := vgsvg.New(chartWidth, chartHeight)
	p.Draw(draw.Crop(draw.New(canvas), 3, -6, 3, -6))
	var b strings.Builder
	if _, err := canvas.WriteTo(&b); err != nil {
		return "", err
	}
	// The XML prelude and the fixed size are dropped. vgsvg has escaped all text.
	_, body, _ := strings.Cut(b.String(), "<g ")
	return template.HTML(fmt.Sprintf(`<svg viewBox="0 0 %d %d" role="img" aria-label="%s"><g %s`,
		chartWidth, chartHeight, template.HTMLEscapeString(escape.Line(c.Title)), fitted(themed(body), style))), nil
}

func (m mark) plotter(style text.Style) (plot.Plotter, error) {
	points := plotter.XYs(m.points)
	switch m.shape {
	case dots:
		return &plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: m.ink, Radius: 2.5, Shape: draw.CircleGlyph{}}}, nil
	case area:
		// The outline keeps an area of no height in sight.
		return &plotter.Polygon{XYs: []plotter.XYs{points}, Color: m.ink, LineStyle: draw.LineStyle{Color: m.ink, Width: 1}}, nil
	case caption:
		style.YAlign = draw.YCenter
		labels, err := plotter.NewLabels(plotter.XYLabels{XYs: points, Labels: []string{escape.Line(m.text)}})
		if err == nil {
			labels.TextStyle[0] = style
			labels.Offset = vg.Point{X: 5}
		}
		return labels, err
	case dashedLine:
		return &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: m.ink, Width: 1.5, Dashes: []vg.Length{4, 3}}}, nil
	}
	return &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: m.ink, Width: 1.6}}, nil
}
