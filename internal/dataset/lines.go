package dataset

import (
	"bufio"
	"bytes"
	"encoding/json"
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
		if err := textfile.CheckUTF8(line, n); err != nil {
			return err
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

func (l *promptList) addPlainLine(line string) error {
	if l.Total == 0 && columnName(line) == "prompt" {
		l.doubt("the first line, %q, is sent as a prompt; if it is a header, name the file .csv", line)
	}
	if l.Total == 0 && strings.HasPrefix(line, codeFence) {
		l.doubt("the first line, %.20q, is sent as a prompt; if it is a code fence, remove it and its end", line)
	}
	return l.add(entry{message: message{text: line}})
}

func (l *promptList) addJSONLine(line string) error {
	data := []byte(line)
	if err := checkJSONLine(data); err != nil {
		return err
	}
	return l.addJSON(data)
}

func checkJSONLine(data []byte) error {
	if json.Valid(data) {
		return nil
	}
	return fmt.Errorf("not valid JSON, in a file that is read as JSONL: %w", json.Unmarshal(data, new(json.RawMessage)))
}
