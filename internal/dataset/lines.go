package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tarebench/tare/internal/textfile"
)

// readLines hands add each line that is not blank.
func readLines(r io.Reader, add func(line string, at Place) error) error {
	sc := bufio.NewScanner(r)
	sc.Buffer(make([]byte, 64<<10), maxEntryBytes)
	sc.Split(splitLines())
	n := 1
	for ; sc.Scan() && sc.Err() == nil; n++ {
		if n > maxLines {
			return errTooManyLines
		}
		// Files joined with cat have a byte order mark where each began.
		line := strings.TrimSpace(strings.TrimPrefix(sc.Text(), textfile.ByteOrderMark))
		if line == "" {
			continue
		}
		if err := add(line, atLine(n)); err != nil {
			return err
		}
	}
	if errors.Is(sc.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: %w", n, errEntryTooLong)
	}
	return sc.Err()
}

// splitLines is bufio.ScanLines, but does not search a long line again after each read.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}
