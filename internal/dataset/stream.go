package dataset

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/textfile"
)

// A Place names where an entry begins. It is valid until the next is read.
type Place func() string

func atLine(n int) Place { return func() string { return "line " + strconv.Itoa(n) } }

// Wrap returns err with its place, or nil.
func (at Place) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", at(), err)
}

var errEmpty = errors.New("the file is empty")

// openText returns the text of a file that may be gzipped, and the head of that text.
func openText(r io.Reader) (text *bufio.Reader, head []byte, err error) {
	if r, err = unpack(r, maxUnpackedBytes); err != nil {
		return nil, nil, err
	}
	text = bufio.NewReaderSize(textfile.Decode(r), 1<<20)
	head, err = text.Peek(text.Size())
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, nil, err
	case err != nil && len(bytes.TrimSpace(head)) == 0:
		return nil, nil, errEmpty
	}
	return text, head, nil
}

// A visitor takes each entry of a file, or what is wrong with it. Its error ends the reading.
type visitor[E any] func(e E, err error, at Place) error

var errStopped = errors.New("no more entries are wanted")

// stream yields the entries that parse finds, and reads no further than it is asked to. An error
// names the file and the line. More entries follow a bad one, unless the file cannot be read past it.
func stream[E any](path string, parse func(text *bufio.Reader, head []byte, visit visitor[E]) error) iter.Seq2[E, error] {
	return func(yield func(E, error) bool) {
		none, err := open(path, maxFileBytes, func(r io.Reader) (none E, err error) {
			text, head, err := openText(r)
			if err != nil {
				return none, err
			}
			return none, parse(text, head, func(e E, err error, at Place) error {
				if err != nil {
					err = fmt.Errorf("%s: %w", path, at.Wrap(err))
				}
				if !yield(e, err) {
					return errStopped
				}
				return nil
			})
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(none, err)
		}
	}
}

// eachJSON visits what parse makes of each entry of a JSON file.
func eachJSON[E any](text io.Reader, form Form, parse func(gjson.Result) (E, error), visit visitor[E]) error {
	var none E
	add := func(data []byte, at Place) error {
		if !utf8.Valid(data) {
			return visit(none, textfile.ErrNotUTF8, at)
		}
		e, err := parse(gjson.ParseBytes(data))
		return visit(e, err, at)
	}
	if form == JSONArray || form == JSONValues {
		return readJSON(text, form == JSONArray, add)
	}
	return readLines(text, func(line string, at Place) error {
		data := []byte(line)
		if json.Valid(data) {
			return add(data, at)
		}
		err := fmt.Errorf("not valid JSON, in a file that is read as JSONL: %w", json.Unmarshal(data, new(json.RawMessage)))
		if errors.Is(json.NewDecoder(bytes.NewReader(data)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF) {
			err = brokenOff{err}
		}
		return visit(none, err, at)
	})
}

// brokenOff is the error of a line that is sound as far as it goes. It wraps nil if the line can be read as it is.
type brokenOff struct{ error }
