package dataset

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// codeFence ends text that was copied from Markdown.
const codeFence = "```"

// A table turns rows into entries.
type table struct {
	names  []string // of the columns; one with no name has ""
	prompt string   // the name of the column of prompts
}

// readTable reads CSV or TSV from r, whose text begins with head.
func (l *promptList) readTable(r *bufio.Reader, head []byte) error {
	h, err := findHeader(head)
	if err != nil {
		return err
	}
	l.Ignored.Add("lines above the header", h.titles)
	if _, err := r.Discard(h.offset); err != nil {
		return err
	}
	rows := newRowReader(r, h)
	cells, line, err := rows.read()
	if err != nil {
		return err
	}
	t, err := newTable(cells)
	if err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return l.readRows(t, rows)
}

func (l *promptList) readRows(t table, rows *rowReader) error {
	var short, firstShort int
	for {
		cells, line, err := rows.read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if !hasText(cells) {
			continue
		}
		if err := l.addRow(t, cells); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
		if len(cells) < len(t.names) && hasText(t.names[len(cells):]) {
			short++
			if short == 1 {
				firstShort = line
			}
		}
	}
	if short > 0 {
		l.doubt("rows have fewer cells than the header (%d, the first on line %d); a cell with a line break needs quotes around it", short, firstShort)
	}
	return nil
}

func (l *promptList) addRow(t table, cells []string) error {
	if t.isHeader(cells) {
		l.Ignored.Add("repeats of the header", 1)
		return nil
	}
	if cells[0] == codeFence && !hasText(cells[1:]) {
		l.Ignored.Add("code fences", 1)
		return nil
	}
	e, err := t.entryOf(cells)
	if err != nil {
		return err
	}
	return l.add(e)
}

func newTable(header []string) (table, error) {
	t := table{names: columnNames(header)}
	t.prompt = promptColumn(t.names)
	first := slices.Index(t.names, t.prompt)
	if t.prompt == "" {
		return t, errors.New("the header has no column of prompts: name that column prompt")
	}
	if second := slices.Index(t.names[first+1:], t.prompt); second >= 0 {
		return t, fmt.Errorf("the columns %q and %q could both hold the prompts: rename one", header[first], header[first+1+second])
	}
	return t, nil
}

// isHeader finds the header again where files were joined.
func (t table) isHeader(cells []string) bool {
	const maxNameBytes = 256
	return slices.EqualFunc(cells, t.names, func(cell, name string) bool { return len(cell) <= maxNameBytes && columnName(cell) == name })
}

func (t table) entryOf(cells []string) (entry, error) {
	if len(cells) > len(t.names) && hasText(cells[len(t.names):]) {
		return entry{}, fmt.Errorf("the row has %d cells, and the header %d: put quotes around a cell that has the separator in it", len(cells), len(t.names))
	}
	ms := make(members, 0, len(t.names))
	for i, cell := range cells[:min(len(cells), len(t.names))] {
		m := member{name: t.names[i], value: gjson.Result{Type: gjson.String, Str: cell}}
		switch {
		case m.name == t.prompt && slices.Contains(turnMembers, m.name) && strings.HasPrefix(cell, "["):
			if !json.Valid([]byte(cell)) {
				return entry{}, fmt.Errorf("the list in the column %q is not valid JSON", m.name)
			}
			m.value = gjson.Parse(cell)
		case m.name != t.prompt && m.name != "input" && m.name != "context" && isNumber(cell):
			m.value = gjson.Result{Type: gjson.Number}
		}
		if m.name == "" {
			m.name = fmt.Sprintf("column %d", i+1)
		}
		ms = append(ms, m)
	}
	if ms.find(t.prompt) == nil {
		return entry{}, nil
	}
	return entryOf(ms, []string{t.prompt})
}

func isNumber(cell string) bool { return cell != "" && strings.Trim(cell, "0123456789.,+-") == "" }

func hasText(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
}
