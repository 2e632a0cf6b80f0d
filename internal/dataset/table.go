package dataset

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// codeFence ends text that was copied from Markdown.
const codeFence = "```"

// A table turns rows into prompts.
type table struct {
	names  []string // of the columns; one with no name has ""
	prompt string   // the name of the column of prompts
}

// readTable reads CSV or TSV from r, whose text begins with head.
func (l *promptList) readTable(r *bufio.Reader, head []byte) error {
	wanted := promptMembers
	if l.column != "" {
		wanted = []string{columnName(l.column)}
	}
	h, err := findHeader(head, wanted)
	if err != nil {
		return err
	}
	l.Ignored.Add("lines above the header", h.titles)
	var t table
	var short, firstShort int
	err = eachRow(r, h, func(cells []string, line int) (err error) {
		if t.names == nil {
			t, err = newTable(cells, wanted)
			return atLine(line).Wrap(err)
		}
		if len(cells) < len(t.names) && hasText(t.names[len(cells):]) {
			short++
			firstShort = cmp.Or(firstShort, line)
		}
		switch {
		case repeatsHeader(cells, t.names):
			l.Ignored.Add("repeats of the header", 1)
		case cells[0] == codeFence && !hasText(cells[1:]):
			l.Ignored.Add("code fences", 1)
		default:
			p, err := t.promptOf(cells)
			return l.visit(p, err, atLine(line))
		}
		return nil
	})
	if short > 0 {
		l.doubt("rows have fewer cells than the header (%d, the first on line %d); a cell with a line break needs quotes around it", short, firstShort)
	}
	return err
}

func newTable(header, wanted []string) (table, error) {
	t := table{names: columnNames(header)}
	t.prompt = promptColumn(t.names, wanted)
	first := slices.Index(t.names, t.prompt)
	if t.prompt == "" {
		return t, errors.New("the header has no column of prompts: name that column prompt")
	}
	if second := slices.Index(t.names[first+1:], t.prompt); second >= 0 {
		return t, fmt.Errorf("the columns %q and %q could both hold the prompts: rename one", header[first], header[first+1+second])
	}
	return t, nil
}

func (t table) promptOf(cells []string) (prompt, error) {
	if err := checkWidth(cells, t.names); err != nil {
		return prompt{}, err
	}
	ms := make(members, 0, len(t.names))
	for i, cell := range cells[:min(len(cells), len(t.names))] {
		m := member{name: t.names[i], value: gjson.Result{Type: gjson.String, Str: cell}}
		switch {
		case m.name == t.prompt && slices.Contains(turnMembers, m.name) && strings.HasPrefix(cell, "["):
			if !json.Valid([]byte(cell)) {
				return prompt{}, fmt.Errorf("the list in the column %q is not valid JSON", m.name)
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
		return prompt{}, nil
	}
	return promptIn(ms, []string{t.prompt})
}

func isNumber(cell string) bool { return cell != "" && strings.Trim(cell, "0123456789.,+-") == "" }

func hasText(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
}
