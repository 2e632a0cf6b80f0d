package stats

import "strconv"

// Short prints v to four significant digits, with no exponent.
func Short(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 4, 64), 64) // reads what was just written
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Count prints n with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
