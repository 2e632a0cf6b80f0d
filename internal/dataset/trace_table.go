package dataset

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/textfile"
)

// findTraceHeader returns the first line of head that names the columns of a trace.
func findTraceHeader(head []byte) (header, error) {
	var h header
	for line := range bytes.Lines(head) {
		h.line++
		for _, h.separator = range []rune{',', ';', '\t', '|'} {
			cells, _ := newCSVReader(bytes.NewReader(line), h.separator).Read() // a line that fails has no names
			if h.names = traceNames(cells); formatWith(h.names) != nil {
				return h, nil
			}
		}
		h.offset += len(line)
		if h.line == maxHeaderLine {
			break
		}
	}
	first, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	return h, fmt.Errorf("line 1: %.60q is neither JSON nor the header of a trace, and none follows: want %s", first, traceColumns)
}

func traceNames(cells []string) []string {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = traceName(cell)
	}
	return names
}

func readTraceTable(text *bufio.Reader, head []byte, visit visitor[TraceEntry]) error {
	h, err := findTraceHeader(head)
	if err != nil {
		return err
	}
	r := traceReader{format: formatWith(h.names), decimalComma: h.separator != ','}
	for _, name := range []string{"timestamp", r.format.input, r.format.output} {
		if slices.Contains(h.names[slices.Index(h.names, name)+1:], name) {
			return fmt.Errorf("line %d: two columns are named %s: rename one", h.line, name)
		}
	}
	timeColumn := slices.Index(h.names, "timestamp")
	return eachRow(text, h, func(cells []string, line int) error {
		isHeader := line == h.line || timeColumn < len(cells) && strings.EqualFold(strings.Trim(cells[timeColumn], textfile.ByteOrderMark), "timestamp")
		if isHeader || cells[0] == codeFence { // files that were joined repeat the header
			return nil
		}
		e, err := r.entryOf(h.names, cells)
		return visit(e, cmp.Or(checkWidth(cells, h.names), err), atLine(line))
	})
}
