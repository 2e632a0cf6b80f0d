package dataset

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"
)

// dateLayouts are the spellings of a time that leave no doubt of its day. Each may have a fraction
// of a second. One without a zone is taken as UTC, since only the differences count.
var dateLayouts = []string{
	"2006-01-02 15:04:05", time.RFC3339, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05Z0700",
	"2006-01-02 15:04:05Z07", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 UTC", "2006/1/2 15:04:05", "2.1.2006 15:04:05",
	"2 Jan 2006 15:04:05", "2-Jan-2006 15:04:05", "Jan 2, 2006 15:04:05",
}

// parseDate returns the time since 1970.
func parseDate(text string) (time.Duration, error) {
	const firstYear, lastYear = 1970, 2200 // a Duration reaches no further
	for _, layout := range dateLayouts {
		if t, err := time.Parse(layout, strings.ToUpper(text)); err == nil && t.Year() >= firstYear && t.Year() <= lastYear {
			return t.Sub(time.Unix(0, 0)), nil
		}
	}
	return 0, fmt.Errorf("%.40q is not a date with its year first and a time with its seconds, such as 2023-11-16 18:15:46.68", text)
}

// parseOffset reads a number of units.
func parseOffset(text string, unit time.Duration) (time.Duration, error) {
	const most = 7e9 * float64(time.Second) // past the year 2190
	v, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || !(v >= 0):
		return 0, fmt.Errorf("%.40q is not a number of 0 or more", text)
	case v*float64(unit) > most:
		return 0, fmt.Errorf("%.40s is too large for a time in units of %v: is it in a smaller unit?", text, unit)
	}
	whole, fraction := math.Modf(v)
	return time.Duration(whole)*unit + time.Duration(fraction*float64(unit)).Round(time.Microsecond), nil
}

// parseTime reads a date, or a number of seconds.
func parseTime(text string) (time.Duration, error) {
	if strings.Contains(text, ":") {
		return parseDate(text)
	}
	return parseOffset(text, time.Second)
}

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
