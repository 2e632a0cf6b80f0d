package dataset

import (
	"bufio"
	"bytes"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

// findLogHeader returns the first line of head that is a header. A line with one name is a title, if a fuller header follows.
func findLogHeader(head []byte, isHeader func(members) bool) (alone header, found bool) {
	var h header
	for line := range bytes.Lines(head) {
		h.line++
		for _, h.separator = range []rune{',', ';', '\t', '|'} {
			cells, _ := newCSVReader(bytes.NewReader(line), h.separator).Read() // a line that fails has no names
			h.names = columnNames(cells)
			switch {
			case !isHeader(rowOf(h.names, nil, nil)):
			case len(cells) > 1:
				return h, true
			case !found:
				alone, found = h, true
				alone.separator = oneColumn
			}
		}
		h.offset += len(line)
		if h.line == maxHeaderLine {
			break
		}
	}
	return alone, found
}

// rowOf returns a member for each name, which is null where the cell is empty or missing.
func rowOf(names, cells []string, ofCell func(string) gjson.Result) members {
	ms := make(members, len(names))
	for i, name := range names {
		ms[i].name = name
		if i < len(cells) && cells[i] != "" {
			ms[i].value = ofCell(cells[i])
		}
	}
	return ms
}

// eachLogRow visits each row under the header.
func eachLogRow(text *bufio.Reader, h header, ofCell func(string) gjson.Result, visit visitor[members]) error {
	return eachRow(text, h, func(cells []string, line int) error {
		if line == h.line || cells[0] == codeFence || repeatsHeader(cells, h.names) {
			return nil
		}
		err := checkWidth(cells, h.names)
		if len(cells) < len(h.names) && hasText(h.names[len(cells):]) {
			err = brokenOff{}
		}
		return visit(rowOf(h.names, cells, ofCell), err, atLine(line))
	})
}

// repeatsHeader finds the header again where files were joined.
func repeatsHeader(cells, names []string) bool {
	const maxNameBytes = 256
	return slices.EqualFunc(cells, names, func(cell, name string) bool {
		return len(cell) <= maxNameBytes && !isNumber(cell) && columnName(cell) == name
	})
}

// checkNamedOnce refuses a member that is in use, and has the name of another.
func (ms members) checkNamedOnce() error {
	for i, m := range ms {
		if m.used && slices.ContainsFunc(ms[:i], func(other member) bool { return sameName(other.name, m.name) }) {
			return fmt.Errorf("two columns are named %s: rename one", m.name)
		}
	}
	return nil
}
