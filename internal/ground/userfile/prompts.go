package userfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
)

// Limits of a prompts file. The usual ShareGPT file has about 700 MB, of which
// only the first turns are kept.
const (
	maxPromptsFileBytes = 4 << 30
	maxEntryBytes       = 32 << 20 // of one line, or one entry of an array
	maxKeptBytes        = 1 << 30  // of all prompts together
	maxPrompts          = 10_000_000
)

var errEntryTooLong = fmt.Errorf("longer than the limit of %s for one entry", size(maxEntryBytes))

// Prompts returns the prompts of a file, in order, and at least one. The file is
// one of these:
//
//   - Plain text, a prompt to a line.
//   - JSONL, or JSON objects one after another. An entry is a string, or an
//     object with prompt, text, input, question, messages or conversations.
//   - A JSON array of such entries, as in ShareGPT.
//
// A conversation gives its first human turn. Blank lines and entries, and
// conversations with no human turn, are skipped.
//
// The file is streamed. It may have 4 GiB, a line or an entry 32 MiB, and the
// prompts that are kept 1 GiB or ten million in number.
func Prompts(path string) ([]string, error) {
	return read(path, maxPromptsFileBytes, func(r io.Reader) ([]string, error) {
		return parsePrompts(r, filepath.Ext(path))
	})
}

// How JSON files begin. Lines such as "[INST] Hello", "[1] Cite this" and
// "{name} is a placeholder" begin otherwise.
var (
	beginsArray  = regexp.MustCompile(`^\s*\[\s*(\{\s*["'}]|\]\s*$|"(?:[^"\\\n]|\\.)*"\s*(,|\]\s*$))`)
	beginsObject = regexp.MustCompile(`^\s*\{\s*["'][^"'\n]*["']\s*:`)
	beginsSpread = regexp.MustCompile(`^\s*\{ *\n`)
)

func parsePrompts(r io.Reader, ext string) ([]string, error) {
	br := bufio.NewReaderSize(decode(r), 1<<20)
	head, err := br.Peek(br.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	ext = strings.ToLower(ext)
	namedJSON := ext == ".json" || ext == ".jsonl" || ext == ".ndjson"

	if ext == ".csv" || ext == ".tsv" {
		// Read as lines, its heading and other columns would be sent as prompts.
		return nil, errors.New("a table is not a prompts file; save its prompts as .txt, one to a line, or as .jsonl")
	}

	var list promptList
	switch {
	case isArray(head), namedJSON && bytes.HasPrefix(bytes.TrimSpace(head), []byte("[")):
		err = list.readJSON(br, true)
	case beginsSpread.Match(head) && beginsObject.Match(head):
		err = list.readJSON(br, false)
	default:
		err = list.readLines(br, namedJSON || isJSONL(head, ext == ".txt"))
	}
	if err != nil {
		return nil, err
	}
	if len(list.prompts) == 0 {
		return nil, errors.New("the file has no prompts: no line or entry with text, and no turn of a human or user")
	}
	return list.prompts, nil
}

// isArray tells a JSON array, whole or broken, from a line such as
// ["b", "a"] is a list to sort.
func isArray(head []byte) bool {
	if !beginsArray.Match(head) {
		return false
	}
	dec := json.NewDecoder(bytes.NewReader(head))
	err := dec.Decode(new(json.RawMessage))
	if err == nil {
		end := int(dec.InputOffset())
		return len(bytes.TrimSpace(head[end:])) == 0 || bytes.Contains(bytes.TrimSpace(head[:end]), []byte("\n"))
	}
	first, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	return errors.Is(err, io.ErrUnexpectedEOF) || len(bytes.TrimSpace(first)) == 1 || knownMember.Match(head)
}

// isJSONL judges by all the lines at the head of a file, so that neither a
// broken first line nor a prompt that quotes JSON decides for the rest.
func isJSONL(head []byte, namedText bool) bool {
	var lines, objects, quoted int
	for line := range bytes.Lines(head) {
		if line = bytes.TrimSpace(line); len(line) == 0 {
			continue
		}
		lines++
		switch {
		case line[0] == '"' && json.Valid(line):
			quoted++
		case beginsObject.Match(line) && (knownMember.Match(line) || !namedText && json.Valid(line)):
			objects++
		}
	}
	// Quoted lines alone are JSON only if all are, since prose has quotations.
	return objects > 0 && 2*(objects+quoted) >= lines || quoted == lines
}

// A promptList gathers prompts within the limits.
type promptList struct {
	prompts []string
	bytes   int
}

func (l *promptList) add(prompt string) error {
	if strings.TrimSpace(prompt) == "" {
		return nil
	}
	if l.bytes += len(prompt); l.bytes > maxKeptBytes || len(l.prompts) == maxPrompts {
		return fmt.Errorf("the prompts are over the limit of %s, or %d in number; use a part of the file", size(maxKeptBytes), maxPrompts)
	}
	l.prompts = append(l.prompts, prompt)
	return nil
}

func (l *promptList) addEntry(entry []byte) error {
	prompt, err := promptOf(entry)
	if err != nil {
		return err
	}
	return l.add(prompt)
}

func (l *promptList) readLines(r io.Reader, jsonl bool) error {
	sc := bufio.NewScanner(r)
	sc.Buffer(nil, maxEntryBytes)
	n := 1
	for ; sc.Scan() && sc.Err() == nil; n++ {
		// Files joined with cat have a byte order mark where each began.
		line := strings.TrimSpace(strings.TrimPrefix(sc.Text(), byteOrderMark))
		if err := checkUTF8(line, n); err != nil {
			return err
		}
		var err error
		if !jsonl || line == "" {
			err = l.add(line)
		} else if err = json.Unmarshal([]byte(line), new(json.RawMessage)); err != nil {
			err = fmt.Errorf("not valid JSON, in a file that is read as JSONL: %w", err)
		} else {
			err = l.addEntry([]byte(line))
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
	}
	if errors.Is(sc.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: %w", n, errEntryTooLong)
	}
	return sc.Err()
}

// readJSON reads entries that may span lines: in one array, or one after another.
func (l *promptList) readJSON(r io.Reader, array bool) error {
	lines := &lineCounter{r: r}
	window := &bounded{r: lines, left: maxEntryBytes, err: errEntryTooLong}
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
	for dec.More() {
		n++
		if err := dec.Decode(&entry); err != nil {
			return failed(err)
		}
		if err := l.addEntry(entry); err != nil {
			return fmt.Errorf("entry %d: %w", n, err)
		}
		window.left = maxEntryBytes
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
