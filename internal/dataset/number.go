package dataset

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

// scalar returns a string's text, or a number as it is written. It is empty for null.
func scalar(v gjson.Result) string {
	switch v.Type {
	case gjson.String:
		return strings.TrimSpace(v.Str)
	case gjson.Null:
		return ""
	}
	return v.Raw
}

// maxTokenCount is more than any model's context.
const maxTokenCount = 1 << 24

// grouped is a count with signs between its thousands. 374.000 is not one, as it may be 374.
var grouped = regexp.MustCompile(`^[1-9]\d{0,2}([,.' \x{A0}\x{202F}]\d{3})+$`)

// parseCount reads a number of tokens.
func parseCount(text string) (int, error) {
	if n, err := strconv.Atoi(text); err == nil && n >= 0 && n <= maxTokenCount {
		return n, nil
	}
	digits := strings.Replace(text, ",", ".", 1)
	if grouped.MatchString(text) {
		if strings.HasSuffix(text, ".000") {
			return 0, fmt.Errorf("%q could be two counts: write it with digits alone", text)
		}
		digits = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsDigit(r) }), "")
	}
	v, err := strconv.ParseFloat(digits, 64)
	if err != nil || v < 0 || v > maxTokenCount || v != math.Trunc(v) {
		return 0, fmt.Errorf("%.40q is not a count of tokens from 0 to %d", text, maxTokenCount)
	}
	return int(v), nil
}
