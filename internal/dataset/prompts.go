package dataset

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/textfile"
)

// Limits of a prompts file. The usual ShareGPT file has about 700 MB.
const (
	maxPromptsFileBytes = 4 << 30
	maxEntryBytes       = 32 << 20 // of one line, one row, or one entry of an array
	maxPromptBytes      = 1 << 30  // of all prompts together
	maxEntries          = 10_000_000
	maxLines            = 50_000_000 // blank ones included; JSON that spans lines may have more
)

var (
	errEntryTooLong = fmt.Errorf("longer than the limit of %s for one entry", textfile.Size(maxEntryBytes))
	errTooManyLines = fmt.Errorf("the file is over the limit of %d lines; use a part of it", maxLines)
	errTooManyOrBig = fmt.Errorf("the prompts are over the limit of %s, or %d in number; use a part of the file", textfile.Size(maxPromptBytes), maxEntries)
)

// A PromptFile holds the first prompts of a file, and counts of all that the file has.
type PromptFile struct {
	Form    Form
	Prompts []string // in order, and at least one
	Total   int      // prompts, kept or not

	Skipped Counts   // entries that give no prompt
	Dropped Counts   // what a prompt came with and a request would miss: turns, tools, other text
	Ignored Counts   // what only describes the prompts: ids, numbers, a title
	Doubts  []string // signs that the file was meant otherwise
}

// Prompts reads a whole prompts file, and keeps its first prompts: at most keep, which
// must be positive. The file, which may be gzipped, is plain text, JSONL, a JSON array or
// a table. docs/prompts.md describes the forms and the limits.
func Prompts(path string, keep int) (PromptFile, error) {
	return textfile.Open(path, maxPromptsFileBytes, func(r io.Reader) (PromptFile, error) {
		list := promptList{keep: keep}
		err := list.read(r, path)
		return list.PromptFile, err
	})
}

// A promptList gathers prompts within the limits.
type promptList struct {
	PromptFile
	keep    int
	entries int
	bytes   int
}

func (l *promptList) read(r io.Reader, path string) error {
	text, head, err := openText(r)
	if errors.Is(err, errEmpty) {
		return errors.New("the file has no prompts: it is empty")
	} else if err != nil {
		return err
	}
	l.Form = formOf(path, head)
	switch l.Form {
	case Table:
		err = l.readTable(text, head)
	case JSONArray, JSONValues:
		err = readJSON(text, l.Form == JSONArray, func(data []byte, at Place) error { return at.Wrap(l.addJSON(data)) })
	case JSONLines:
		err = readLines(text, func(line string, at Place) error { return at.Wrap(l.addJSONLine(line)) })
	default:
		err = readLines(text, func(line string, at Place) error { return at.Wrap(l.addPlainLine(line)) })
	}
	switch {
	case err != nil || l.Total > 0:
		return err
	case l.Skipped != nil:
		return fmt.Errorf("the file has no prompts, only %v", l.Skipped)
	}
	return errors.New("the file has no prompts: no line or entry has text")
}

func (l *promptList) add(e entry) error {
	l.entries++
	l.bytes += len(e.text)
	switch {
	case l.entries > maxEntries || l.bytes > maxPromptBytes:
		return errTooManyOrBig
	case e.noUserTurn:
		l.Skipped.Add("entries with no user turn", 1)
	case isBlank(e.text):
		l.Skipped.Add("entries with an empty prompt", 1)
	default:
		l.Total++
		l.countUnsent(e)
		if len(l.Prompts) < l.keep {
			// A copy, or the prompt would keep its whole entry in memory.
			l.Prompts = append(l.Prompts, strings.Clone(e.text))
		}
	}
	return nil
}

// maxNameBytes bounds a name that a report shows.
const maxNameBytes = 40

func (l *promptList) countUnsent(e entry) {
	l.Dropped.Add("system turns", e.systemTurns)
	l.Dropped.Add("earlier turns", e.earlierTurns)
	l.Dropped.Add("later turns", e.laterTurns)
	l.Dropped.Add("images or other media", e.media)
	for _, m := range slices.Concat(e.beside, e.members) {
		if m.used || isEmpty(m.value) {
			continue
		}
		name := strconv.Quote(escape.Cut(m.name, maxNameBytes))
		if m.matters() {
			l.Dropped.Add(name, 1)
		} else {
			l.Ignored.Add(name, 1)
		}
	}
}

func (l *promptList) doubt(format string, args ...any) {
	l.Doubts = append(l.Doubts, fmt.Sprintf(format, args...))
}
