package chart

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"

	"github.com/tarebench/tare/internal/escape"
)

const (
	axisReach = 1e15 // bounds what is plotted, so that the arithmetic of an axis stays finite
	least     = 1e-3 // the least amount that an axis tells from 0: a microsecond, in milliseconds
)

// An Axis says how one direction of a chart is scaled and marked. By default it has round numbers, and 0.
type Axis struct {
	Label string
	Ticks []Tick  // in place of round numbers, in rising order
	Wide  bool    // use a logarithmic scale if the values need one
	Reach float64 // reach at least so far, as other charts of the same thing do

	Names   []string // of the places 0, 1 and so on, for an axis that has no amounts
	Slanted bool     // the names are too long to stand side by side, and may be too many
}

// A Tick is a labelled value.
type Tick = plot.Tick

// apply sets up an axis of gonum's to hold values, of which there is at least one.
func (a Axis) apply(to *plot.Axis, values []float64, style text.Style) {
	to.Label.Text = a.Label
	to.Min = min(slices.Min(values), 0)
	to.Max = max(slices.Max(values), min(a.Reach, axisReach), to.Min+least, 0)
	smallest := to.Max // of those above 0
	for _, v := range values {
		if v > 0 {
			smallest = min(smallest, max(v, least))
		}
	}
	switch {
	case a.Names != nil:
		to.Min, to.Max = -0.5, float64(len(a.Names))-0.5
		to.Tick.Marker = plot.ConstantTicks(a.nameTicks())
	case a.Ticks != nil:
		to.Max = max(to.Max, a.Ticks[len(a.Ticks)-1].Value)
		to.Tick.Marker = plot.ConstantTicks(a.Ticks)
	case a.Wide && to.Max > 25*smallest:
		to.Min, to.Max = math.Pow(10, math.Floor(math.Log10(smallest))), math.Pow(10, math.Ceil(math.Log10(to.Max)))
		to.Scale = flooredLog{}
		to.Tick.Marker = plot.LogTicks{Prec: -1}
		to.Label.Text += " (log scale)"
	default:
		ticks := roundTicks(to.Min, to.Max)
		to.Min, to.Max = ticks[0].Value, ticks[len(ticks)-1].Value
		to.Tick.Marker = plot.ConstantTicks(ticks)
	}
	to.Padding = 4
	to.Width, to.Tick.Width, to.Tick.Length = 0, 0, 0
	to.Tick.Label.Font, to.Tick.Label.Color = style.Font, style.Color
	if a.Slanted {
		to.Tick.Label.Rotation, to.Tick.Label.XAlign, to.Tick.Label.YAlign = math.Pi/4, text.XRight, text.YCenter
		to.Padding = 10
	}
	to.Label.TextStyle.Font, to.Label.TextStyle.Color, to.Label.Padding = style.Font, style.Color, 4
}

// roundTicks returns a few round numbers that reach from low to high, or beyond. gonum's own
// are as few as two, and may leave out 0.
func roundTicks(low, high float64) (ticks []Tick) {
	rough := (high - low) / 5
	step := math.Pow10(int(math.Floor(math.Log10(rough))))
	for _, times := range []float64{1, 2, 5, 10} {
		if step*times >= rough {
			step *= times
			break
		}
	}
	for i := math.Floor(low / step); i <= math.Ceil(high/step); i++ {
		ticks = append(ticks, Tick{Value: i * step, Label: strconv.FormatFloat(i*step, 'g', 6, 64)})
	}
	return ticks
}

// nameTicks labels the places. Where there is no room for all, a name that differs from the one
// before it comes first, and later ones before earlier ones.
func (a Axis) nameTicks() (ticks []Tick) {
	const mostSlanted = 14
	apart := 1
	if a.Slanted {
		apart = (len(a.Names)+mostSlanted-1)/mostSlanted | 1 // odd, so that names that alternate are both shown
	}
	for _, onlyChanges := range []bool{true, false} {
		for i, name := range slices.Backward(a.Names) {
			repeats := i > 0 && name == a.Names[i-1]
			crowded := slices.ContainsFunc(ticks, func(t Tick) bool { return math.Abs(t.Value-float64(i)) < float64(apart) })
			if crowded || onlyChanges && repeats {
				continue
			}
			ticks = append(ticks, Tick{Value: float64(i), Label: escape.Line(name)})
		}
	}
	slices.SortFunc(ticks, func(x, y Tick) int { return cmp.Compare(x.Value, y.Value) })
	return ticks
}

// flooredLog draws at the foot of the axis what plot.LogScale would panic on.
type flooredLog struct{}

func (flooredLog) Normalize(low, high, v float64) float64 {
	return plot.LogScale{}.Normalize(low, high, max(v, low))
}
