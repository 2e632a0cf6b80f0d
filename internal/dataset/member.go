package dataset

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/escape"
)

// A member is one of a JSON object, or a cell of a table with the name of its column.
type member struct {
	name  string // in lower case
	key   string // as JSON has it; empty in a table
	value gjson.Result
	used  bool // it is sent, or its parts have been counted

	isNamed bool // serving.columns says that it is the prompt
	isExtra bool // it is from extra_body
}

type members []member

// maxMembers bounds the memory of an object, in which a member costs far more than its few bytes.
const maxMembers = 10_000

// membersOf returns none unless v is an object. One member stands for all past maxMembers.
func membersOf(v gjson.Result) (all members) {
	if !v.IsObject() {
		return nil
	}
	for key, value := range v.ForEach {
		if len(all) == maxMembers {
			return append(all, member{name: "the rest of a huge object", value: v})
		}
		all = append(all, member{name: strings.ToLower(strings.TrimSpace(key.Str)), key: key.Raw, value: value})
	}
	return all
}

// find returns the last member with the name, or nil.
func (ms members) find(name string) *member {
	for i := range slices.Backward(ms) {
		if ms[i].name == name {
			return &ms[i]
		}
	}
	return nil
}

// take returns the first of the named members that there is, or nil, and marks it as used.
func (ms members) take(names ...string) *member {
	for _, name := range names {
		if m := ms.find(name); m != nil {
			m.used = true
			return m
		}
	}
	return nil
}

// get returns the zero Result if there is no such member.
func (ms members) get(name string) gjson.Result {
	if m := ms.find(name); m != nil {
		return m.value
	}
	return gjson.Result{}
}

func (ms members) hasAny(names []string) bool {
	return slices.ContainsFunc(ms, func(m member) bool { return slices.Contains(names, m.name) })
}

// quoted returns a name from a file as a report shows it.
func quoted(name string) string {
	const maxBytes = 40
	return strconv.Quote(escape.Cut(name, maxBytes))
}

// requestMembers would change the work of a request, or when it is sent, though they may hold no text.
var requestMembers = []string{
	"tools", "functions", "response_format", "n", "timestamp", "delay", "session_id",
	"max_tokens", "max_completion_tokens", "max_new_tokens", "max_output_tokens", "output_length", "output_tokens",
}

// labelWords end the names of members that only describe an entry, such as custom_id.
var labelWords = []string{"id", "idx", "index", "uuid", "category", "dataset", "split", "language", "lang", "tags", "model", "method", "url"}

// matters reports whether a request is another one without m.
func (m member) matters() bool {
	lastWord := m.name[strings.LastIndexAny(m.name, "_ ")+1:]
	return slices.Contains(requestMembers, m.name) || holdsText(m.value) && !slices.Contains(labelWords, lastWord)
}

// holdsText reports whether v may have a string in it.
func holdsText(v gjson.Result) bool {
	return v.Type == gjson.String || v.Type == gjson.JSON && strings.Contains(v.Raw, `"`)
}

// IsEmpty reports whether v is null, blank, or a list or an object with nothing in it.
func IsEmpty(v gjson.Result) bool {
	switch v.Type {
	case gjson.String:
		return isBlank(v.Str)
	case gjson.JSON:
		return strings.Trim(v.Raw, "[]{} \t\n") == ""
	}
	return v.Type == gjson.Null
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
