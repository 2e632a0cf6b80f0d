package dataset

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"

	"github.com/tidwall/gjson"
)

// A logReader makes entries of one kind from the members of each.
type logReader[E any] struct {
	what     string                    // such as "a trace"
	wanted   string                    // in a header
	isHeader func(members) bool        // by their names
	ofCell   func(string) gjson.Result // in a table
	parse    func(members, Place) (E, error)
}

// entries yields those of JSON or a table. A last line that breaks off with no line end, as in a log that is being written, is only counted.
func entries[E any](rd *Reader, path string, l logReader[E]) iter.Seq2[E, error] {
	return stream(path, func(text *bufio.Reader, head []byte, visit visitor[E]) error {
		take := func(ms members, err error, at Place) error {
			var e E
			if err == nil {
				e, err = l.parse(ms, func() string { return path + ": " + at() })
			}
			return visit(e, err, at)
		}
		var held func() error // takes the latest line, if that broke off and may be the last
		var heldAt Place
		release := func() error {
			if takeHeld := held; takeHeld != nil {
				held = nil
				return takeHeld()
			}
			return nil
		}
		end, lines := &lastByte{r: text}, 0
		err := l.each(rd, bufio.NewReader(end), head, func(ms members, err error, at Place) error {
			if err := release(); err != nil {
				return err
			}
			lines++
			if broken, ok := errors.AsType[brokenOff](err); ok {
				held, heldAt = func() error { return take(ms, broken.error, at) }, at
				return nil
			}
			return take(ms, err, at)
		})
		if err == nil && held != nil && lines > 1 && !rd.AsBefore && end.b != '\n' {
			rd.CutLine = heldAt()
			return nil
		}
		if held != nil {
			return cmp.Or(release(), err)
		}
		return err
	})
}

// A lastByte remembers that of its reader.
type lastByte struct {
	r io.Reader
	b byte
}

func (l *lastByte) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if n > 0 {
		l.b = p[n-1]
	}
	return n, err
}

// each visits the members of each entry, in whatever form the head of the text shows.
func (l logReader[E]) each(rd *Reader, text *bufio.Reader, head []byte, visit visitor[members]) error {
	start := bytes.TrimSpace(head)
	if !bytes.HasPrefix(start, []byte("[")) && !bytes.HasPrefix(start, []byte("{")) {
		if h, found := findLogHeader(head, l.isHeader); found {
			rd.Form, rd.times.decimalComma = Table, h.separator != ',' && h.separator != oneColumn
			return eachLogRow(text, h, l.ofCell, visit)
		}
		if !beginsLaterLine.Match(head) {
			first, _, _ := bytes.Cut(start, []byte("\n"))
			return fmt.Errorf("line 1: %.100q is neither JSON nor the header of %s, and none follows: want %s", first, l.what, l.wanted)
		}
	}
	rd.Form = formOf("", head)
	if rd.Form != JSONArray && (rd.Form != JSONValues || isOneLine(head)) {
		rd.Form = JSONLines // in which a bad entry costs only its own line
	}
	return eachJSON(text, rd.Form, func(v gjson.Result) (members, error) { return membersOf(asObject(v)), nil }, visit)
}

// beginsLaterLine finds JSONL under a first line that is not, which is then the one to blame.
var beginsLaterLine = regexp.MustCompile(`(?m)^\s*\{\s*"`)

func isOneLine(head []byte) bool {
	first, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	return json.Valid(first)
}
