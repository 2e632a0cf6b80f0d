package dataset

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/tarebench/tare/internal/textfile"
)

// A cell costs far more memory and time than the one byte that it may take in a file.
const (
	maxSeparators = 1_000_000   // in a row
	maxCells      = 100_000_000 // in a table
)

var (
	errTooManyCells = fmt.Errorf("the row is over the limit of %d separators", maxSeparators)
	errHugeTable    = fmt.Errorf("the table is over the limit of %d rows, or %d cells; use a part of it", maxEntries, maxCells)
	errOpenQuote    = errors.New(`a cell opens with a quote and does not end with it: put quotes around the whole cell, and write each quote in it twice, as in """Hi"" she said"`)
)

// newCSVReader returns a reader that takes a quote inside a plain cell as it is.
func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma = separator
	c.FieldsPerRecord = -1
	c.LazyQuotes = true
	c.TrimLeadingSpace = separator != '\t' // it would take an empty cell's tab for space
	return c
}

// A rowReader reads the rows of a table, each within the limits of an entry.
type rowReader struct {
	csv    *csv.Reader
	source *rowSource
	offset int64 // of the end of the last row
	next   int   // the line after the last row

	rows, cells int // so far
}

// eachRow hands add each row that has text, from the header on, with the line on which it begins.
func eachRow(text *bufio.Reader, h header, add func(cells []string, line int) error) error {
	if _, err := text.Discard(h.offset); err != nil {
		return err
	}
	source := &rowSource{r: text, separator: []byte{byte(h.separator)}}
	rows := rowReader{csv: newCSVReader(source, h.separator), source: source, next: h.line}
	for {
		cells, line, err := rows.read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && hasText(cells) {
			err = add(cells, line)
		}
		if err != nil {
			return err
		}
	}
}

// checkWidth refuses a row with text past the columns that the header names.
func checkWidth(cells, names []string) error {
	if len(cells) > len(names) && hasText(cells[len(names):]) {
		return fmt.Errorf("the row has %d cells, and the header %d: put quotes around a cell that has the separator in it", len(cells), len(names))
	}
	return nil
}

// read returns the next row, with its cells trimmed, and the line on which it begins.
// At the end it returns io.EOF.
func (r *rowReader) read() (cells []string, line int, err error) {
	cells, err = r.csv.Read()
	if errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	if err != nil {
		return nil, 0, fmt.Errorf("the row from line %d: %w", r.next, err)
	}
	raw := r.source.take(int(r.csv.InputOffset() - r.offset))
	r.offset = r.csv.InputOffset()
	row := strings.TrimLeft(raw, "\n")
	line = r.next + len(raw) - len(row)
	r.next += strings.Count(raw, "\n")
	r.rows++
	r.cells += len(cells)
	switch {
	case line > maxLines:
		return nil, 0, errTooManyLines
	case r.rows > maxEntries || r.cells > maxCells:
		return nil, 0, errHugeTable
	}
	if err := textfile.CheckUTF8(row, line); err != nil {
		return nil, 0, err
	}
	if !r.quotesClose(row, cells) {
		return nil, 0, fmt.Errorf("line %d: %w", line, errOpenQuote)
	}
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells, line, nil
}

// quotesClose reports whether each cell that opens with a quote is quoted rightly. With
// LazyQuotes, one that is not would swallow the rows after it.
func (r *rowReader) quotesClose(row string, cells []string) bool {
	for _, cell := range cells {
		if r.csv.TrimLeadingSpace {
			row = strings.TrimLeftFunc(row, unicode.IsSpace)
		}
		if strings.HasPrefix(row, `"`) {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		rest, ok := strings.CutPrefix(row, cell)
		if !ok {
			return false
		}
		row = rest[min(1, len(rest)):] // past the separator
	}
	return true
}

// A rowSource keeps the text that has been read and is not yet part of a finished row.
type rowSource struct {
	r          io.Reader
	separator  []byte
	text       bytes.Buffer
	separators int // in text
}

func (s *rowSource) Read(p []byte) (int, error) {
	switch {
	case s.text.Len() > maxEntryBytes:
		return 0, errEntryTooLong
	case s.separators > maxSeparators:
		return 0, errTooManyCells
	}
	n, err := s.r.Read(p)
	s.text.Write(p[:n])
	s.separators += bytes.Count(p[:n], s.separator)
	return n, err
}

// take removes the first n bytes of the text, and returns them.
func (s *rowSource) take(n int) string {
	taken := s.text.Next(n)
	s.separators -= bytes.Count(taken, s.separator)
	return string(taken)
}
