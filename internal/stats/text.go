package stats

import "strconv"

// Round keeps so many significant digits of v.
func Round(v float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64) // reads what was just written
	return rounded
}

// Short prints v to four significant digits, with no exponent.
func Short(v float64) string { return strconv.FormatFloat(Round(v, 4), 'f', -1, 64) }

// Count prints n with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
