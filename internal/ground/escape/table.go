package escape

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Table lays out rows of equal length, the first of them a heading, in indented
// columns. Columns of numbers are set to the right. Each cell goes through Line.
func Table(rows [][]string) string {
	lines := make([]string, len(rows))
	for col := range rows[0] {
		width, numeric := 0, col > 0
		for i, row := range rows {
			width = max(width, utf8.RuneCountInString(Line(row[col])))
			numeric = numeric && (i == 0 || isNumber(row[col]))
		}
		for i, row := range rows {
			cell := Line(row[col])
			pad := strings.Repeat(" ", width-utf8.RuneCountInString(cell))
			if numeric {
				lines[i] += "  " + pad + cell
			} else {
				lines[i] += "  " + cell + pad
			}
		}
	}
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

func isNumber(cell string) bool {
	_, err := strconv.ParseFloat(strings.TrimSuffix(cell, "%"), 64)
	return err == nil || cell == "-"
}
