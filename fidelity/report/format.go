package report

import (
	"fmt"
	"math"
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

// percent shows a change with its sign.
func percent(v *float64) string {
	if v == nil {
		return absent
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
