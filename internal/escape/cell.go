package escape

import "regexp"

var (
	// A spreadsheet that splits cells at semicolons would find a formula after one too.
	formulaStart = regexp.MustCompile(`(^|;)([\s\p{Z}"]*[=+\-@＝＋－＠])`)
	notText      = regexp.MustCompile(`(?i)^\s*([\d.,(][\d.,:/%()eE+ -]*|true|false)\s*$`)
)

// Cell returns s as a cell that a spreadsheet takes for text. An apostrophe goes before what it
// would run as a formula, or turn into a number or a date, as it would the revision 1234e56.
func Cell(s string) string {
	s = formulaStart.ReplaceAllString(Line(s), "$1'$2")
	if notText.MatchString(s) {
		return "'" + s
	}
	return s
}
