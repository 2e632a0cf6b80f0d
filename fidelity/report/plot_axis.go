package report

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
)

// axisReach bounds what is plotted, so that the arithmetic of an axis stays finite.
const axisReach = 1e15

// An axis says how one direction of a chart is scaled and marked.
type axis struct {
	label   string
	ticks   []plot.Tick // unset, they are round numbers
	names   bool        // the ticks name the whole numbers, which are places and not amounts
	slanted bool        // the labels of the ticks are too long to stand side by side
	wide    bool        // use a logarithmic scale if the values need one
}

// apply sets up an axis of gonum's to hold values, of which there is at least one.
func (a axis) apply(to *plot.Axis, values []float64, style text.Style) {
	low, high := slices.Min(values), slices.Max(values)
	label, ticks := a.label, a.ticks
	switch {
	case a.names:
		low, high = -0.5, float64(len(ticks))-0.5
	case ticks != nil:
		low, high = min(low, ticks[0].Value), max(high, ticks[len(ticks)-1].Value)
	case a.wide && needsLog(values):
		ticks, label = logTicks(values), label+" (log scale)"
		low, high = ticks[0].Value, ticks[len(ticks)-1].Value
		to.Scale = flooredLog{}
	default:
		ticks = linearTicks(min(low, 0), max(high, 0))
		low, high = ticks[0].Value, ticks[len(ticks)-1].Value
	}
	to.Min, to.Max, to.Padding = low, high, 4
	to.Width, to.Tick.Width, to.Tick.Length = 0, 0, 0
	to.Tick.Marker, to.Label.Text = plot.ConstantTicks(ticks), label
	to.Tick.Label.Font, to.Tick.Label.Color = style.Font, style.Color
	if a.slanted {
		to.Tick.Label.Rotation, to.Tick.Label.XAlign, to.Tick.Label.YAlign = math.Pi/4, text.XRight, text.YCenter
		to.Padding = 10
	}
	to.Label.TextStyle.Font, to.Label.TextStyle.Color, to.Label.Padding = style.Font, style.Color, 4
}

// logFloor is the foot of a logarithmic axis: a microsecond, in milliseconds.
const logFloor = 1e-3

// flooredLog draws at the foot of the axis what plot.LogScale would panic on.
type flooredLog struct{}

func (flooredLog) Normalize(low, high, v float64) float64 {
	return plot.LogScale{}.Normalize(low, high, max(v, low))
}

func positiveRange(values []float64) (low, high float64) {
	low = math.Inf(1)
	for _, v := range values {
		if v > 0 {
			low, high = min(low, max(v, logFloor)), max(high, v)
		}
	}
	return low, high
}

func needsLog(values []float64) bool {
	low, high := positiveRange(values)
	return high > 25*low
}

func logTicks(values []float64) []plot.Tick {
	low, high := positiveRange(values)
	first, last := int(math.Floor(math.Log10(low))), int(math.Ceil(math.Log10(high)))
	stride := (last-first)/7 + 1
	var ticks []plot.Tick
	for e := first; e < last+stride; e += stride {
		ticks = append(ticks, numberTick(math.Pow10(e)))
	}
	return ticks
}

// linearTicks returns a few round numbers that reach from low to high, or beyond.
func linearTicks(low, high float64) []plot.Tick {
	high = max(high, low+logFloor)
	rough := (high - low) / 5
	step := math.Pow10(int(math.Floor(math.Log10(rough))))
	for _, times := range []float64{1, 2, 5, 10} {
		if step*times >= rough {
			step *= times
			break
		}
	}
	var ticks []plot.Tick
	for i := math.Floor(low / step); i <= math.Ceil(high/step); i++ {
		ticks = append(ticks, numberTick(i*step))
	}
	return ticks
}

func numberTick(v float64) plot.Tick {
	return plot.Tick{Value: v, Label: strconv.FormatFloat(v, 'g', 6, 64)}
}
