package escape

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Table lays out rows of equal length, the first of them a heading, in indented
// columns. Columns of numbers are set to the right. Each cell goes through Line.
func Table(rows [][]string) string {
	return PaintedTable(rows, func(_, _ int, cell string) string { return cell })
}

// PaintedTable is Table, with each safe cell passed through paint, which must not change its width.
func PaintedTable(rows [][]string, paint func(row, col int, cell string) string) string {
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
			cell = paint(i, col, cell)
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

// isNumber allows a unit of one word.
func isNumber(cell string) bool {
	figure, unit, _ := strings.Cut(cell, " ")
	if strings.Contains(unit, " ") {
		return false
	}
	_, err := strconv.ParseFloat(strings.Trim(figure, ">%"), 64)
	return err == nil || cell == "-"
}
