package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const absent = "-"

// number shows a figure with about four significant digits.
func number(v *float64) string {
	if v == nil {
		return absent
	}
	switch size := math.Abs(*v); {
	case size >= 1000, *v == math.Trunc(*v):
		return fmt.Sprintf("%.0f", *v)
	case size >= 100:
		return fmt.Sprintf("%.1f", *v)
	case size >= 10:
		return fmt.Sprintf("%.2f", *v)
	case size >= 0.0005:
		return fmt.Sprintf("%.3f", *v)
	}
	return fmt.Sprintf("%.1g", *v)
}

// rounded shows a figure with three significant digits, or all those of its whole part.
func rounded(v *float64) string {
	switch {
	case v == nil:
		return absent
	case *v == 0:
		return "0"
	}
	threeDigits, _ := strconv.ParseFloat(strconv.FormatFloat(*v, 'g', 3, 64), 64) // it was just formatted
	decimals := 2 - int(math.Floor(math.Log10(math.Abs(threeDigits))))
	return strconv.FormatFloat(*v, 'f', min(max(decimals, 0), 3), 64)
}

// inUnit shows a rounded figure in one of the units of a Gate.
func inUnit(v *float64, unit string) string {
	switch {
	case v == nil:
		return absent
	case unit == "fraction":
		return strconv.FormatFloat(100**v, 'g', 3, 64) + "%"
	case unit == "ratio":
		return fmt.Sprintf("%.3f", *v)
	case unit == "count", unit == "":
		return number(v)
	}
	return rounded(v) + " " + strings.TrimPrefix(unit, "max-")
}

// percent shows a change with its sign.
func percent(v *float64) string {
	if v == nil {
		return absent
	}
	if math.Abs(*v) >= 100 {
		return fmt.Sprintf("%+.0f%%", *v)
	}
	return fmt.Sprintf("%+.1f%%", *v)
}

// Label names the gate in a table, such as "ttft_ms/256 p50".
func (g Gate) Label() string {
	label := strings.TrimSpace(g.Metric + " " + g.Stat)
	if g.Unit == "ratio" {
		label += " ratio"
	}
	return label
}
