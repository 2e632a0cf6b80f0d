package dataset

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/textfile"
)

// Limits of a file. The usual ShareGPT file has about 700 MB.
const (
	maxFileBytes   = 4 << 30
	maxEntryBytes  = 32 << 20 // of one line, one row, or one entry of an array
	maxPromptBytes = 1 << 30  // of all prompts together
	maxEntries     = 10_000_000
	maxLines       = 50_000_000 // blank ones included; JSON that spans lines may have more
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
// a table. docs/workloads.md describes the forms and the limits.
// column, if set, names where the prompts are.
func Prompts(path, column string, keep int) (PromptFile, error) {
	return open(path, maxFileBytes, func(r io.Reader) (PromptFile, error) {
		list := promptList{keep: keep, column: column}
		err := list.read(r, path)
		return list.PromptFile, err
	})
}

// A promptList gathers prompts within the limits.
type promptList struct {
	PromptFile
	column  string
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
	if l.Form == PlainLines && l.column != "" {
		l.Form = Table
	}
	switch l.Form {
	case Table:
		err = l.readTable(text, head)
	case PlainLines:
		err = readLines(text, func(line string, at Place) error { return at.Wrap(l.addPlainLine(line)) })
	default:
		err = eachJSON(text, l.Form, l.parse, l.visit)
	}
	switch {
	case err != nil || l.Total > 0:
		return err
	case l.Skipped != nil:
		return fmt.Errorf("the file has no prompts, only %v", l.Skipped)
	}
	return errors.New("the file has no prompts: no line or entry has text")
}

func (l *promptList) parse(v gjson.Result) (prompt, error) {
	if l.column == "" {
		return parsePrompt(v)
	}
	ms := membersOf(v)
	m := ms.pick(l.column)
	if m == nil {
		return prompt{}, fmt.Errorf("it has %s, and not the %s of serving.columns", ms.names(), quoted(l.column))
	}
	p, err := promptIn(members{{name: "prompt", value: m.value}}, []string{"prompt"})
	p.members = ms
	return p, err
}

// visit ends the reading at the first bad entry.
func (l *promptList) visit(p prompt, err error, at Place) error {
	if err == nil {
		err = l.add(p)
	}
	return at.Wrap(err)
}

func (l *promptList) addPlainLine(line string) error {
	if !utf8.ValidString(line) {
		return textfile.ErrNotUTF8
	}
	if l.Total == 0 && columnName(line) == "prompt" {
		l.doubt("the first line, %q, is sent as a prompt; if it is a header, name the file .csv", line)
	}
	if l.Total == 0 && strings.HasPrefix(line, codeFence) {
		l.doubt("the first line, %.20q, is sent as a prompt; if it is a code fence, remove it and its end", line)
	}
	return l.add(prompt{content: content{text: line}})
}

func (l *promptList) add(p prompt) error {
	l.entries++
	l.bytes += len(p.text)
	switch {
	case l.entries > maxEntries || l.bytes > maxPromptBytes:
		return errTooManyOrBig
	case p.noUserTurn:
		l.Skipped.Add("entries with no user turn", 1)
	case isBlank(p.text):
		l.Skipped.Add("entries with an empty prompt", 1)
	default:
		l.Total++
		l.countUnsent(p)
		if len(l.Prompts) < l.keep {
			// A copy, or the prompt would keep its whole entry in memory.
			l.Prompts = append(l.Prompts, strings.Clone(p.text))
		}
	}
	return nil
}

func (l *promptList) countUnsent(p prompt) {
	l.Dropped.Add("system turns", p.systemTurns)
	l.Dropped.Add("earlier turns", p.earlierTurns)
	l.Dropped.Add("later turns", p.laterTurns)
	l.Dropped.Add("images or other media", p.media)
	for _, m := range slices.Concat(p.beside, p.members) {
		if m.used || IsEmpty(m.value) {
			continue
		}
		name := quoted(m.name)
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
