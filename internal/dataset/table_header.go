package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tarebench/tare/internal/textfile"
)

const (
	maxHeaderLine = 50 // of the lines that have text

	// oneColumn is the separator of a table whose header has none. A spreadsheet that
	// separates by semicolons puts no quotes around a comma, so no sign may split a row.
	oneColumn = '\x1f'
)

var (
	separatorLine = regexp.MustCompile(`(?i)^"?sep=([,;\t|])"?[,;\t ]*\n`)
	// A name is a few words that are neither a number nor a sentence.
	looksLikeName = regexp.MustCompile(`^([^\d\s.?!][^\s.?!]*( [^\s.?!]+){0,3})?$`)
	// No program writes a header so, and a prompt such as "Text, please" is not one.
	prosePunctuation = regexp.MustCompile(`[,;] |:`)

	columnAliases = map[string]string{
		"prompts": "prompt", "prompt_text": "prompt", "user_prompt": "prompt", "questions": "question", "instructions": "instruction",
	}
)

// columnName returns the member that a cell of the header stands for.
func columnName(cell string) string {
	name := strings.ToLower(strings.TrimSpace(strings.Trim(cell, textfile.ByteOrderMark)))
	words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(" \u00a0\n_-:*", r) })
	joined := strings.Join(words, "_")
	if alias, ok := columnAliases[joined]; ok {
		return alias
	}
	return joined
}

func columnNames(cells []string) []string {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = columnName(cell)
	}
	return names
}

// promptColumn returns the first of the wanted names that there is, or "".
func promptColumn(names, wanted []string) string {
	for _, name := range wanted {
		if slices.Contains(names, name) {
			return name
		}
	}
	return ""
}

// A header is the line of a table that names its columns.
type header struct {
	separator rune
	names     []string
	line      int // from 1
	offset    int // of its first byte
	titles    int // lines with text above it
}

func (h header) named() (n int) {
	for _, name := range h.names {
		if name != "" {
			n++
		}
	}
	return n
}

func (h header) hasOnlyNames() bool {
	return !slices.ContainsFunc(h.names, func(name string) bool { return !looksLikeName.MatchString(strings.ReplaceAll(name, "_", " ")) })
}

// findHeader returns the first line of head that names a column of prompts. A line with
// that name alone is a title, if a fuller header follows.
func findHeader(head []byte, wanted []string) (header, error) {
	separators := []rune{',', ';', '\t'}
	var found, here header
	quotes := 0 // since found; an odd number means that a cell is open
	for line := range bytes.Lines(head) {
		here.line++
		stated := separatorLine.FindSubmatch(line)
		switch {
		case stated != nil && here.titles == 0:
			separators = []rune{rune(stated[1][0])}
		case len(bytes.Trim(line, "\",;\t \n")) > 0:
			h := splitHeader(here, line, separators, wanted)
			first := found.names == nil && (here.titles == 0 || slices.Contains(h.names, wanted[0]))
			if quotes%2 == 0 && h.named() > found.named() && (first || h.hasOnlyNames()) {
				found = h
			}
			here.titles++
		}
		if found.names != nil {
			quotes += bytes.Count(line, []byte(`"`))
		}
		if found.named() > 1 || here.titles == maxHeaderLine {
			break
		}
		here.offset += len(line)
	}
	if found.names == nil {
		return found, noHeaderError(head)
	}
	return found, nil
}

// splitHeader returns h with the separator that gives most columns, one of them of
// prompts. If none does, h gets no names.
func splitHeader(h header, line []byte, separators []rune, wanted []string) header {
	const maxHeaderBytes = 64 << 10
	if len(line) > maxHeaderBytes {
		return h
	}
	for _, separator := range separators {
		cells, _ := newCSVReader(bytes.NewReader(line), separator).Read() // a line that fails has no names
		names := columnNames(cells)
		if promptColumn(names, wanted) != "" && len(names) > len(h.names) {
			h.names = names
			h.separator = separator
		}
	}
	if len(h.names) == 1 {
		h.separator = oneColumn
	}
	return h
}

func noHeaderError(head []byte) error {
	text := bytes.TrimLeft(head, "\n")
	line := 1 + len(head) - len(text)
	first, _, _ := bytes.Cut(text, []byte("\n"))
	if !utf8.Valid(first) {
		return textfile.CheckUTF8(string(first), line)
	}
	return fmt.Errorf("line %d: %.60q is not a header with a column of prompts, and none follows: "+
		"name that column prompt, or give its name in serving.columns, and separate the columns by commas, semicolons or tabs", line, first)
}

// isTable recognises a table whose file name does not say so, such as the tab-separated
// .txt of a spreadsheet. Its header must have several names, and its rows as many cells.
func isTable(head []byte) bool {
	const sampleRows = 20
	h, err := findHeader(head, promptMembers)
	if err != nil || h.named() < 2 || !h.hasOnlyNames() {
		return false
	}
	line, _, _ := bytes.Cut(head[h.offset:], []byte("\n"))
	if prosePunctuation.Match(line) {
		return false
	}
	r := newCSVReader(bytes.NewReader(head[h.offset:]), h.separator)
	r.FieldsPerRecord = 0 // as many as the header has
	for n := range sampleRows {
		_, err := r.Read()
		if err != nil {
			return errors.Is(err, io.EOF) && n > h.titles+1
		}
	}
	return true
}
