// Package table holds rows of text, and writes them for a terminal, as Markdown and as HTML. In every
// form a cell stays text, and a column with nothing in it is left out.
package table

import (
	"fmt"
	"html"
	"html/template"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tarebench/tare/internal/escape"
)

// Verdict is the heading of the column whose cells go through a Mark.
const Verdict = "verdict"

// A Mark decorates the verdict of a row, which it gets as text that is safe in the form being written.
type Mark func(row int, verdict string) string

// A Table has a heading and rows. Its first column names the rows, and a later one with no heading holds prose.
// With no rows, it is empty in every form.
type Table struct {
	columns []column
	rows    int
}

type column struct {
	heading string
	cells   []string
}

// New returns a table with the given headings.
func New(headings ...string) *Table {
	t := &Table{}
	for _, heading := range headings {
		t.columns = append(t.columns, column{heading: heading})
	}
	return t
}

// Add adds a row, which has a cell for each heading.
func (t *Table) Add(cells ...string) {
	for i := range t.columns {
		t.columns[i].cells = append(t.columns[i].cells, cells[i])
	}
	t.rows++
}

// Empty reports whether t has no rows.
func (t *Table) Empty() bool { return t.rows == 0 }

func (t *Table) shown() []column {
	return slices.Concat(t.columns[:1], slices.DeleteFunc(slices.Clone(t.columns[1:]), column.empty))
}

func (c column) empty() bool {
	return !slices.ContainsFunc(c.cells, func(cell string) bool { return cell != "" && cell != Absent })
}

var (
	numberWithUnit = regexp.MustCompile(`^(-|[-+>]?\d[\d.e+-]*%?( \S+)?)$`)
	numberOrRange  = regexp.MustCompile(`^(-|[-+>]?\d[\d.e+-]*%?( to [\d.%+-]+| \S+)?)$`)
)

func (c column) numeric() bool {
	return !slices.ContainsFunc(c.cells, func(cell string) bool { return !numberWithUnit.MatchString(cell) })
}

// Text returns t in indented columns, with numbers set to the right. mark may be nil, and must not change a width.
func (t *Table) Text(mark Mark) string {
	if t.Empty() {
		return ""
	}
	lines := make([]string, 1+t.rows)
	for i, c := range t.shown() {
		cells := slices.Concat([]string{c.heading}, c.cells)
		width := 0
		for line, cell := range cells {
			cells[line] = escape.Line(cell)
			width = max(width, utf8.RuneCountInString(cells[line]))
		}
		toRight := i > 0 && c.numeric()
		for line, cell := range cells {
			pad := strings.Repeat(" ", width-utf8.RuneCountInString(cell))
			if line > 0 && c.heading == Verdict && mark != nil {
				cell = mark(line-1, cell)
			}
			if toRight {
				lines[line] += "  " + pad + cell
			} else {
				lines[line] += "  " + cell + pad
			}
		}
	}
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ") + "\n"
	}
	return strings.Join(lines, "")
}

// Markdown returns t in GitHub's Markdown, and a blank line. All but its headings, numbers and verdicts is in code spans.
func (t *Table) Markdown(mark Mark) string {
	if t.Empty() {
		return ""
	}
	lines := make([]string, 2+t.rows)
	for i, c := range t.shown() {
		rule := "---"
		if i > 0 && c.numeric() {
			rule = "---:"
		}
		first, rest := c.heading[:min(len(c.heading), 1)], c.heading[min(len(c.heading), 1):]
		lines[0] += "| " + strings.ToUpper(first) + rest + " "
		lines[1] += "| " + rule + " "
		for row, cell := range c.cells {
			if cell != "" && !numberOrRange.MatchString(cell) {
				// Parsers disagree on how a bar is escaped in a cell, so none is left.
				cell = escape.CodeSpan(strings.ReplaceAll(cell, "|", "¦"))
			}
			if c.heading == Verdict {
				cell = mark(row, cell)
			}
			lines[2+row] += "| " + cell + " "
		}
	}
	return strings.Join(lines, "|\n") + "|\n\n"
}

// besideProse is the most columns of a page's table that has its prose beside the rest.
const besideProse = 3

// HTML returns t as an element of a page. Verdicts move next to the names, and prose under the figures, where a narrow screen shows them.
func (t *Table) HTML(mark Mark) template.HTML {
	if t.Empty() {
		return ""
	}
	columns := t.shown()
	if at := slices.IndexFunc(columns, func(c column) bool { return c.heading == Verdict }); at > 1 {
		columns = slices.Concat(columns[:1], columns[at:at+1], columns[1:at], columns[at+1:])
	}
	lines, words := make([]string, 1+t.rows), make([]string, 1+t.rows)
	for i, c := range columns {
		isProse := i > 0 && c.heading == ""
		if !isProse || len(columns) <= besideProse {
			lines[0] += "<th>" + html.EscapeString(escape.Bounded(c.heading)) + "</th>"
		}
		for row, cell := range c.cells {
			cell = html.EscapeString(escape.Bounded(cell))
			switch {
			case c.heading == Verdict:
				lines[1+row] += "<td>" + mark(row, cell) + "</td>"
			case !isProse:
				lines[1+row] += "<td>" + cell + "</td>"
			case len(columns) <= besideProse:
				lines[1+row] += `<td class="prose">` + cell + "</td>"
			case cell != "":
				words[1+row] += fmt.Sprintf(`</tr><tr class="words"><td colspan="%d"><span>%s</span></td>`, len(columns)-1, cell)
			}
		}
	}
	for row := range lines {
		lines[row] += words[row]
	}
	return template.HTML(`<div class="scroll"><table class="figures">` + "\n<tr>" + strings.Join(lines, "</tr>\n<tr>") + "</tr>\n</table></div>")
}
