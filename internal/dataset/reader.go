package dataset

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"regexp"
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
	times timeReader
}

// A Timing says when an entry is due.
type Timing struct {
	Timed   bool
	At      time.Duration // from an origin of the file's own
	Delay   time.Duration // after the answer before it, if it is not Timed
	Session string
}

// A logReader makes entries of one kind from the members of each.
type logReader[E any] struct {
	what     string                    // such as "a trace"
	wanted   string                    // in a header
	isHeader func(members) bool        // by their names
	ofCell   func(string) gjson.Result // in a table
	parse    func(members, Place) (E, error)
}

// entries yields those of JSON or a table. A last line that is cut short, as in a log that is being written, is only counted.
func entries[E any](rd *Reader, path string, l logReader[E]) iter.Seq2[E, error] {
	return stream(path, func(text *bufio.Reader, head []byte, visit visitor[E]) error {
		take := func(ms members, err error, at Place) error {
			var e E
			switch {
			case errors.Is(err, errCutShort):
				rd.CutLine = at()
				return nil
			case err == nil:
				e, err = l.parse(ms, func() string { return path + ": " + at() })
			}
			return visit(e, err, at)
		}
		start := bytes.TrimSpace(head)
		if !bytes.HasPrefix(start, []byte("[")) && !bytes.HasPrefix(start, []byte("{")) {
			if h, found := findLogHeader(head, l.isHeader); found {
				rd.Form, rd.times.decimalComma = Table, h.separator != ',' && h.separator != oneColumn
				return eachLogRow(text, h, l.ofCell, take)
			} else if !beginsLaterLine.Match(head) {
				first, _, _ := bytes.Cut(start, []byte("\n"))
				return fmt.Errorf("line 1: %.100q is neither JSON nor the header of %s, and none follows: want %s", first, l.what, l.wanted)
			}
		}
		rd.Form = formOf("", head)
		if rd.Form != JSONArray && (rd.Form != JSONValues || isOneLine(head)) {
			rd.Form = JSONLines // in which a bad entry costs only its own line
		}
		return eachJSON(text, rd.Form, func(v gjson.Result) (members, error) { return membersOf(asObject(v)), nil }, take)
	})
}

// beginsLaterLine finds JSONL under a first line that is not, which is then the one to blame.
var beginsLaterLine = regexp.MustCompile(`(?m)^\s*\{\s*"`)

func isOneLine(head []byte) bool {
	first, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	return json.Valid(first)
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
	m := ms.pick(name, usual...)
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
