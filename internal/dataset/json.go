package dataset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tarebench/tare/internal/textfile"
)

// readJSON reads entries that may span lines: in one array, or one after another.
func readJSON(r io.Reader, array bool, add func(data []byte, at Place) error) error {
	lines := &lineCounter{r: r}
	window := &textfile.Bounded{R: lines, Left: maxEntryBytes, Err: errEntryTooLong}
	dec := json.NewDecoder(window)
	n := 0
	failed := func(err error) error {
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("the JSON is cut short")
		} else if _, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("not valid JSON: %w", err)
		}
		ahead, _ := io.ReadAll(dec.Buffered())
		line := 1 + lines.n - bytes.Count(bytes.TrimLeft(ahead, ", \t\n"), []byte("\n"))
		return fmt.Errorf("entry %d, near line %d: %w", max(n, 1), line, err)
	}

	if array {
		if _, err := dec.Token(); err != nil {
			return failed(err)
		}
	}
	var entry json.RawMessage
	ofEntry := func() string {
		ahead, _ := io.ReadAll(dec.Buffered())
		return fmt.Sprintf("line %d, entry %d", 1+lines.n-bytes.Count(ahead, []byte("\n"))-bytes.Count(entry, []byte("\n")), n)
	}
	for dec.More() {
		n++
		if err := dec.Decode(&entry); err != nil {
			return failed(err)
		}
		if err := add(entry, ofEntry); err != nil {
			return err
		}
		window.Left = maxEntryBytes
	}
	if array {
		if _, err := dec.Token(); err != nil {
			return failed(err)
		}
	}
	if _, err := dec.Token(); err == nil {
		return failed(errors.New("more follows the end of the JSON array"))
	} else if !errors.Is(err, io.EOF) {
		return failed(err)
	}
	return nil
}

type lineCounter struct {
	r io.Reader
	n int
}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += bytes.Count(p[:n], []byte("\n"))
	return n, err
}
