package dataset

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/config"
)

// A Reader reads one requests file or trace, and keeps an account of how.
type Reader struct {
	Columns config.Columns
	Unit    time.Duration // of its times and delays; 0 leaves that to the file

	// AsBefore reads a file as the releases did that had no account, for the sake of their baselines: by fewer
	// names, with no unit taken from the numbers, and with every list of messages as one request.
	AsBefore bool

	Account
	times      timeReader
	exactNames bool
}

// A Timing says when an entry is due.
type Timing struct {
	Timed   bool
	At      time.Duration // from an origin of the file's own
	Delay   time.Duration // after the answer before it, if it is not Timed
	Session string
}

// pick returns the member of that name, or else of the first usual one that there is, and marks it as used. It may be nil.
func (ms members) pick(name string, usual ...string) *member {
	if strings.EqualFold(name, config.NoColumn) {
		return nil
	}
	if name != "" {
		usual = []string{columnName(name), strings.ToLower(name)}
	}
	for _, name := range usual {
		if m := ms.reach(name); m != nil {
			return m
		}
	}
	return nil
}

// reach follows a path through objects, lists and JSON in strings. A name may have a dot of its own.
func (ms members) reach(path string) *member {
	for i := range slices.Backward(ms) {
		if sameName(ms[i].name, path) {
			ms[i].used = true
			return &ms[i]
		}
	}
	outer, inner, isPath := strings.Cut(path, ".")
	i := slices.IndexFunc(ms, func(m member) bool { return isPath && sameName(m.name, outer) })
	if i < 0 {
		return nil
	}
	v := jsonIn(ms[i].value)
	found := membersOf(v).reach(inner)
	if item := v.Get(inner); found == nil && v.IsArray() && item.Exists() {
		found = &member{value: item}
	}
	if found == nil {
		return nil
	}
	ms[i].used = true
	return &member{name: path, value: found.value}
}

// sameName passes over the signs between words. Both names are in lower case.
func sameName(a, b string) bool {
	isSign := func(c byte) bool { return c == '_' || c == ' ' || c == '-' }
	for {
		switch {
		case a != "" && b != "" && a[0] == b[0]:
			a, b = a[1:], b[1:]
		case a != "" && isSign(a[0]):
			a = a[1:]
		case b != "" && isSign(b[0]):
			b = b[1:]
		default:
			return a == b
		}
	}
}

// jsonIn returns the object or the list that a string holds, and any other value as it is.
func jsonIn(v gjson.Result) gjson.Result {
	if text := strings.TrimSpace(v.Str); text != "" && (text[0] == '{' || text[0] == '[') && json.Valid([]byte(text)) {
		return gjson.Parse(text)
	}
	return v
}

// picked returns the text of a member as pick finds it, and counts that. It is empty if there is none.
func (rd *Reader) picked(ms members, as Use, name string, usual ...string) (text, foundAs string) {
	var m *member
	if rd.exactNames {
		m = ms.take(usual...)
	} else {
		m = ms.pick(name, usual...)
	}
	if m == nil {
		return "", ""
	}
	if text = scalar(m.value); text != "" {
		rd.count(as, m.name)
	}
	return text, m.name
}

// timingOf reads when an entry is due. Numbers are in the usual unit, unless something shows another.
func (rd *Reader) timingOf(ms members, usual timeUnit, where Place, sessions ...string) (t Timing, err error) {
	session, _ := rd.picked(ms, AsSession, rd.Columns.Session, sessions...)
	t.Session = strings.Clone(session)
	if text, name := rd.picked(ms, AsTime, rd.Columns.Time, "timestamp"); text != "" {
		t.Timed = true
		if t.At, err = rd.readTime(text, name, usual, where); err != nil {
			return t, fmt.Errorf("the timestamp %w", err)
		}
		return t, nil
	}
	if t.Session == "" || rd.AsBefore {
		return t, nil
	}
	if text, name := rd.picked(ms, AsDelay, rd.Columns.Delay, "delay"); text != "" {
		rd.DelayUnit = cmp.Or(unitInName(name), rd.Unit, time.Millisecond)
		if t.Delay, err = rd.times.parseNumber(text, rd.DelayUnit); err != nil {
			return t, fmt.Errorf("the delay %w", err)
		}
	}
	return t, nil
}

// names lists the first few members, for an error.
func (ms members) names() string {
	const most = 12
	var names []string
	for _, m := range ms[:min(len(ms), most)] {
		names = append(names, quoted(m.name))
	}
	if len(ms) > most {
		names = append(names, "and more")
	}
	return cmp.Or(strings.Join(names, ", "), "no members")
}
