package chart

import (
	"fmt"
	"html"
	"html/template"
	"image/color"
	"io"
	"regexp"
	"slices"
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
	rings
	area
	caption // text to the right of one point
)

type mark struct {
	shape  shape
	ink    Ink
	points Points
	text   string
}

// size returns the width and the height in pixels.
func size(wide bool) (width, height int) {
	if wide {
		return 900, 340
	}
	return 380, 220
}

// SVG returns c, which must not be Empty, as an element of a page. One that is Wide is there twice, for wide and narrow windows.
func (c *Chart) SVG() (template.HTML, error) {
	var b strings.Builder
	for _, wide := range []bool{false, true} {
		if wide && !c.Wide {
			break
		}
		body, err := c.body(wide)
		if err != nil {
			return "", err
		}
		width, height := size(wide)
		fmt.Fprintf(&b, `<svg viewBox="0 0 %d %d" role="img" aria-label="%s">%s`, width, height, html.EscapeString(escape.Line(c.Title)), body)
	}
	return template.HTML(b.String()), nil
}

// WriteFile writes c, which must not be Empty, as a picture of its own. style is the style sheet that has the inks.
func (c *Chart) WriteFile(w io.Writer, style string) error {
	const margin, head = 16, 84
	body, err := c.body(true)
	if err != nil {
		return err
	}
	width, height := size(true)
	var legend strings.Builder
	for _, e := range c.Legend {
		sign := map[bool]string{false: "■", true: "╍"}[e.Dashed]
		fmt.Fprintf(&legend, `<tspan dx="14" style="fill:var(--ink%d)">%s</tspan> %s`, e.Ink, sign, html.EscapeString(escape.Line(e.Label)))
	}
	picture := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" height="%[2]d" font-family="Liberation Sans, Arial, sans-serif" font-size="12">
<rect width="100%%" height="100%%" style="fill:var(--card)"/>
<text x="%[3]d" y="26" font-size="15" font-weight="bold" style="fill:var(--text)">%[4]s</text>
<text x="%[3]d" y="46" font-size="13" style="fill:var(--text)">%[10]s</text>
<text x="2" y="68" style="fill:var(--soft)">%[5]s</text>
<svg x="%[3]d" y="%[6]d" width="%[7]d" height="%[8]d" overflow="visible">%[9]s</svg>
`, width+2*margin, height+head+margin, margin, html.EscapeString(escape.Line(c.Title)), legend.String(), head, width, height, body, html.EscapeString(escape.Line(c.Lead)))
	_, err = io.WriteString(w, inColours(picture, style))
	return err
}

var (
	colourUse        = regexp.MustCompile(`:var\((--\w+)\)`)
	colourDefinition = regexp.MustCompile(`(--\w+): ([^;]+);`)
)

// inColours puts the first colour that a style sheet gives each variable in its place, since programs for slides know no variables.
func inColours(picture, style string) string {
	colours := map[string]string{}
	for _, m := range slices.Backward(colourDefinition.FindAllStringSubmatch(style, -1)) {
		colours[m[1]] = m[2]
	}
	for range 2 { // a variable may stand for another
		picture = colourUse.ReplaceAllStringFunc(picture, func(use string) string { return ":" + colours[colourUse.FindStringSubmatch(use)[1]] })
	}
	return picture
}

// body returns all of the SVG element but its opening tag.
func (c *Chart) body(wide bool) (string, error) {
	style := text.Style{
		Color: Text, Handler: plot.DefaultTextHandler,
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
	for i, m := range slices.Concat(c.spans, c.marks) {
		for _, point := range m.points {
			xs = append(xs, point.X)
			if i >= len(c.spans) {
				ys = append(ys, point.Y)
			}
		}
	}
	c.Y.apply(&p.Y, ys, style)
	foot, top := p.Y.Min, p.Y.Max
	for i, m := range slices.Concat(c.spans, c.marks) {
		if i < len(c.spans) {
			m.points = slices.Clone(m.points)
			for k := range m.points {
				m.points[k].Y = foot + m.points[k].Y*(top-foot)
			}
		}
		drawn, err := m.plotter(style)
		if err != nil {
			return "", fmt.Errorf("plot %q: %w", c.Title, err)
		}
		p.Add(drawn)
	}
	p.Y.Min, p.Y.Max = foot, top
	c.X.apply(&p.X, xs, style)

	width, height := size(wide)
	canvas := vgsvg.New(vg.Length(width), vg.Length(height))
	p.Draw(draw.Crop(draw.New(canvas), 3, -6, 3, -6))
	var b strings.Builder
	if _, err := canvas.WriteTo(&b); err != nil {
		return "", err
	}
	// The XML prelude and the fixed size are dropped. vgsvg has escaped all text.
	_, body, _ := strings.Cut(b.String(), "<g ")
	return "<g " + fitted(themed(body), style), nil
}

func (m mark) plotter(style text.Style) (plot.Plotter, error) {
	points := plotter.XYs(m.points)
	switch m.shape {
	case dots:
		return &plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: m.ink, Radius: 2.5, Shape: draw.CircleGlyph{}}}, nil
	case rings:
		return &plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: m.ink, Radius: 4, Shape: draw.RingGlyph{}}}, nil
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
