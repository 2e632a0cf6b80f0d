package dataset

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// A Form is how a prompts file is laid out.
type Form string

// The forms.
const (
	PlainLines Form = "plain text, a prompt to a line"
	JSONLines  Form = "JSONL"
	JSONValues Form = "JSON values, one after another"
	JSONArray  Form = "a JSON array"
	Table      Form = "a table"
)

// How JSON files begin. Lines such as "[INST] Hello", "[1] Cite this" and
// "{name} is a placeholder" begin otherwise.
var (
	beginsArray  = regexp.MustCompile(`^\s*\[\s*(\{\s*["'}]|\[\s*\{\s*"|\]\s*$|"(?:[^"\\\n]|\\.)*"\s*(,|\]\s*$))`)
	beginsObject = regexp.MustCompile(`^\s*\{\s*["'][^"'\n]*["']\s*:`)
	beginsSpread = regexp.MustCompile(`^\s*\{ *\n`)

	knownMember = regexp.MustCompile(`(?i)["'](` + strings.Join(promptMembers, "|") + `)["']\s*:`)
)

// formOf judges by the name of a file, and by the head of its text.
func formOf(path string, head []byte) Form {
	ext := filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
	namedJSON := ext == ".json" || ext == ".jsonl" || ext == ".ndjson"
	array := isArray(head) || namedJSON && bytes.HasPrefix(bytes.TrimSpace(head), []byte("["))
	switch {
	case ext == ".csv" || ext == ".tsv":
		return Table
	case array && beginsConversation(head):
		return JSONValues
	case array:
		return JSONArray
	case beginsSpread.Match(head) && beginsObject.Match(head):
		return JSONValues
	case namedJSON || isJSONL(head, ext == ".txt"):
		return JSONLines
	case isTable(head):
		return Table
	}
	return PlainLines
}

// beginsConversation reports whether text, which may be cut short, opens a list of messages.
func beginsConversation(text []byte) bool {
	text = bytes.TrimSpace(text)
	return bytes.HasPrefix(text, []byte("[")) && isTurn(gjson.GetBytes(text, "0"))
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
		case beginsObject.Match(line) && (knownMember.Match(line) || !namedText && json.Valid(line)),
			beginsConversation(line) && json.Valid(line):
			objects++
		}
	}
	// Quoted lines alone are JSON only if all are, since prose has quotations.
	return objects > 0 && 2*(objects+quoted) >= lines || quoted == lines
}
