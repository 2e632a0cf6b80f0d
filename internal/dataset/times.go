package dataset

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// dateLayouts are the spellings of a time that leave no doubt of its day. Each may have a fraction
// of a second. One without a zone is taken as UTC, since only the differences count.
var dateLayouts = func() (layouts []string) {
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z07", " UTC", " GMT", " -0700 MST"} {
		for _, day := range []string{"2006-01-02 ", "2006-01-02T", "2006/1/2 ", "2.1.2006 ", "2 Jan 2006 ", "2-Jan-2006 ", "Jan 2, 2006 ", "2/Jan/2006:", "Mon, 2 Jan 2006 "} {
			layouts = append(layouts, day+"15:04:05"+zone)
		}
	}
	return layouts
}()

// A timeUnit is that of a format's numbers. It is zero for one that has dates.
type timeUnit struct {
	length time.Duration
	sure   bool
}

// A timeReader holds what the times so far say of the next.
type timeReader struct {
	decimalComma bool // may be written, as in a table that commas do not separate
	unitIsStated bool // by the setting, or the name of the column
	layout       int  // of the latest date

	count      int
	last       time.Duration
	lastNumber float64
	lastText   string
	firstPlace string
}

// readTime reads a date or a number, from the member of that name. It refuses one that cannot be on the same clock as the one before.
func (rd *Reader) readTime(text, name string, usual timeUnit, where Place) (at time.Duration, err error) {
	const year, manyUnits = 365 * 24 * time.Hour, 1e8
	t := &rd.times
	number, _ := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64) // 0 for a date
	if rd.TimeUnit == 0 && !strings.Contains(text, ":") {
		rd.chooseUnit(number, name, usual)
	}
	if rd.TimeUnit == 0 || strings.Contains(text, ":") {
		at, err = t.parseDate(text)
	} else {
		at, err = t.parseNumber(text, rd.TimeUnit)
		rd.fractions = rd.fractions || number != math.Trunc(number)
	}
	otherKind := !t.unitIsStated && unixUnit(number) != unixUnit(t.lastNumber) && math.Abs(number-t.lastNumber) > manyUnits && !strings.Contains(text+t.lastText, ":")
	if t.count > 0 && (otherKind && (err == nil || number > 0) || err == nil && (at-t.last).Abs() > year) {
		before := "the entry before"
		if t.count == 1 {
			before = t.firstPlace
		}
		return 0, fmt.Errorf("%.40s is too far from %.40s, that of %s, to be on the same clock: mend or remove the wrong one", text, t.lastText, before)
	}
	if err != nil {
		return 0, err
	}
	if t.count++; t.count == 1 {
		t.firstPlace = where()
	}
	t.last, t.lastNumber, t.lastText = at, number, text
	return at, nil
}

// chooseUnit goes by the setting, the name of the column, the size of a Unix time, and last by the format.
func (rd *Reader) chooseUnit(first float64, name string, usual timeUnit) {
	const recent, soon = 1.5e9, 2.2e9 // Unix seconds: 2017 to 2039
	stated, unix := cmp.Or(rd.Unit, unitInName(name)), unixUnit(first)
	if rd.AsBefore {
		unix = 0
	}
	seconds := first * unix.Seconds()
	rd.TimeUnit = cmp.Or(stated, unix, usual.length)
	rd.times.unitIsStated = stated > 0
	rd.likeDays = stated == 0 && first > 40_000 && first < 55_000 // 2009 to 2050
	rd.assumed = stated == 0 && !usual.sure && (seconds < recent || seconds > soon)
}

// unixUnit returns the unit in which a number is a Unix time of this century, or 0.
func unixUnit(number float64) time.Duration {
	const from, to = 1e9, 4e9 // seconds: 2001 to 2096
	for unit := time.Second; unit > 0; unit /= 1000 {
		if seconds := number * unit.Seconds(); seconds >= from && seconds < to {
			return unit
		}
	}
	return 0
}

type namedUnit struct {
	length      time.Duration
	short, name string
}

var units = []namedUnit{{time.Second, "s", "seconds"}, {time.Millisecond, "ms", "milliseconds"}, {time.Microsecond, "us", "microseconds"}, {time.Nanosecond, "ns", "nanoseconds"}}

func findUnit(is func(namedUnit) bool) namedUnit {
	if i := slices.IndexFunc(units, is); i >= 0 {
		return units[i]
	}
	return namedUnit{}
}

// UnitOf returns the unit of a word such as ms, or 0.
func UnitOf(word string) time.Duration {
	return findUnit(func(u namedUnit) bool { return word == u.short || word == u.name }).length
}

// UnitName words a unit of time, such as "seconds".
func UnitName(unit time.Duration) string {
	return findUnit(func(u namedUnit) bool { return u.length == unit }).name
}

// unitInName returns the unit of a name such as start_ms, or 0.
func unitInName(name string) time.Duration {
	ending := strings.Trim(name[strings.LastIndexAny(name, "_ ")+1:], "()")
	return findUnit(func(u namedUnit) bool {
		clipped := []string{u.short + "ec", u.short + "ecs", strings.TrimSuffix(u.name, "econds"), strings.TrimSuffix(u.name, "s")} // msec, millis
		return ending == u.short || ending == u.name || slices.Contains(clipped, ending)
	}).length
}

// parseDate returns the time since 1970.
func (t *timeReader) parseDate(text string) (time.Duration, error) {
	const firstYear, lastYear = 1970, 2200 // a Duration reaches no further
	upper := strings.ToUpper(text)
	for range dateLayouts {
		if at, err := time.Parse(dateLayouts[t.layout], upper); err == nil && at.Year() >= firstYear && at.Year() <= lastYear {
			return at.Sub(time.Unix(0, 0)), nil
		}
		t.layout = (t.layout + 1) % len(dateLayouts)
	}
	return 0, fmt.Errorf("%.40q is not a date with its year first and a time with its seconds, such as 2023-11-16 18:15:46.68", text)
}

// threeDecimals may be a fraction or thousands, where either sign may stand for either.
var threeDecimals = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)

// parseNumber reads a number of units.
func (t *timeReader) parseNumber(text string, unit time.Duration) (time.Duration, error) {
	const most = 7e9 * float64(time.Second) // past the year 2190
	if t.decimalComma && threeDecimals.MatchString(text) {
		return 0, fmt.Errorf("%q could have a fraction or thousands: separate the columns by commas, and write no sign between thousands", text)
	} else if t.decimalComma {
		text = strings.Replace(text, ",", ".", 1)
	}
	v, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || !(v >= 0):
		return 0, fmt.Errorf("%.40q is not a number of 0 or more", text)
	case v*float64(unit) > most:
		return 0, fmt.Errorf("%.40s is too large for a time in %s: if it is in a smaller unit, set serving.time_unit", text, UnitName(unit))
	}
	whole, fraction := math.Modf(v)
	return time.Duration(whole)*unit + time.Duration(fraction*float64(unit)).Round(time.Microsecond), nil
}
