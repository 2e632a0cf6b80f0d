package table

import (
	"fmt"
	"math"
	"strconv"

	"github.com/tarebench/tare/internal/stats"
)

// Absent stands for a figure that has no value.
const Absent = "-"

// Number shows a figure with about four significant digits, and a whole number as it is.
func Number(v *float64) string {
	switch {
	case v == nil || math.IsNaN(*v) || math.IsInf(*v, 0):
		return Absent
	case *v == math.Trunc(*v):
		return significant(*v, 1)
	case math.Abs(*v) < 0.0005: // which three decimals would show as 0
		return fmt.Sprintf("%.1g", *v)
	}
	return significant(*v, 4)
}

// Rounded shows a figure with three significant digits, for a glance.
func Rounded(v *float64) string {
	if v == nil {
		return Absent
	}
	return significant(*v, 3)
}

// significant shows all of the whole part of v, and up to three decimals to make up the digits.
func significant(v float64, digits int) string {
	if v == 0 {
		return "0"
	}
	rounded := stats.Round(v, digits)
	decimals := digits - 1 - int(math.Floor(math.Log10(math.Abs(rounded))))
	return strconv.FormatFloat(v, 'f', min(max(decimals, 0), 3), 64)
}

// Percent shows a change with its sign.
func Percent(v *float64) string {
	switch {
	case v == nil:
		return Absent
	case math.Abs(*v) >= 100:
		return fmt.Sprintf("%+.0f%%", *v)
	}
	return fmt.Sprintf("%+.1f%%", *v)
}
