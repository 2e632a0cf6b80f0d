package dataset

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/config"
)

// A Request is one entry of a requests file: a body, or a conversation.
type Request struct {
	// Body is a JSON object with messages, a prompt or an input, and without the members that follow here.
	Body string
	// Recorded is Body with the members that are known to change nothing, and are left out of it. It is what a baseline's key is made of.
	Recorded string
	URL      string // that a line of a batch names
	// Conversation is set in place of Body.
	Conversation

	Timing
	Model string

	// MaxTokens is a length limit that is not in Body. Exact says that it is the length that the
	// answer had. HasLimit says that Body has a limit of its own.
	MaxTokens       int
	Exact, HasLimit bool

	Continues bool // its messages end in an answer, and nothing says that it is meant to go on

	Where   Place    // with the file
	Skip    string   // if set, what kind of entry it is that gives no request
	Ignored []string // what it has that is not sent
}

const requestColumns = "messages, a prompt, an input or a body; for other names set serving.columns, as in {prompt: text} or {body: request}"

// Requests yields the entries of a requests file, which may be gzipped. docs/replay.md describes
// them. After a bad entry, whose error names the file and the line, more may follow.
func (rd *Reader) Requests(path string) iter.Seq2[Request, error] {
	rd.exactNames = rd.AsBefore
	for _, name := range []*string{&rd.Columns.Body, &rd.Columns.Prompt} { // an entry needs one of them
		if strings.EqualFold(*name, config.NoColumn) {
			*name = ""
		}
	}
	// What stands beside the messages of a nested request belongs to it too.
	if c := &rd.Columns; c.Body == "" && strings.HasSuffix(strings.ToLower(c.Prompt), ".messages") {
		c.Body, c.Prompt = c.Prompt[:len(c.Prompt)-len(".messages")], ""
	}
	return entries(rd, path, logReader[Request]{
		what: "a requests file", wanted: requestColumns, parse: rd.requestOf, ofCell: valueOfCell,
		isHeader: func(ms members) bool {
			column, _, _ := strings.Cut(cmp.Or(rd.Columns.Body, rd.Columns.Prompt), ".")
			return ms.pick(column, "messages", "prompt", "input", "body", "conversations") != nil || ms.pick(cmp.Or(rd.Columns.Body, rd.Columns.Prompt)) != nil
		},
	})
}

// valueOfCell takes a cell for the JSON that it is, or else for text.
func valueOfCell(cell string) gjson.Result {
	if cell[0] != '"' && json.Valid([]byte(cell)) {
		return gjson.Parse(cell)
	}
	return stringValue(cell)
}

func stringValue(text string) gjson.Result {
	return gjson.Result{Type: gjson.String, Str: text, Raw: string(gjson.AppendJSONString(nil, text))}
}

func (rd *Reader) requestOf(outer members, where Place) (r Request, err error) {
	r.Where = where
	ms, wrapped, err := rd.bodyIn(outer)
	if err != nil {
		return r, err
	}
	if ms == nil && wrapped {
		r.Skip = "entries with no body"
		return r, nil
	}
	if wrapped { // its members are looked for in both, and the body's win
		r.URL = strings.Clone(outer.get("url").Str)
		all := slices.Concat(outer, ms)
		outer, ms = all[:len(outer)], all[len(outer):]
		defer rd.countRest(outer)
		err = rd.takeSchedule(&r, all)
	} else {
		err = rd.takeSchedule(&r, ms)
	}
	if err != nil {
		return r, err
	}
	if turns := rd.turnsIn(&r, ms, wrapped); turns != nil {
		turns.used = true
		rd.count(AsPrompt, turns.name)
		defer rd.countRest(ms)
		return r, r.takeConversation(turns.value, ms)
	}
	return r, rd.takeBody(&r, ms, wrapped)
}

// bodyIn returns the members of the request that an entry has, and whether they lie within one of its own.
// There are none if that is empty, as in the line of a GET.
func (rd *Reader) bodyIn(outer members) (ms members, wrapped bool, err error) {
	named := cmp.Or(rd.Columns.Body, rd.Columns.Prompt)
	isEmptyBody := outer.find("body") != nil && IsEmpty(outer.get("body")) && !outer.hasAny(promptMembers)
	if named == "" && !isEmptyBody && !jsonIn(outer.get("body")).IsObject() {
		return rd.withTextCell(outer), false, nil
	}
	m := outer.pick(named, "body")
	if m == nil || IsEmpty(m.value) || rd.Columns.Body != "" && m.value.Str == "-" {
		if rd.Members[AsBody] == nil && rd.Members[AsPrompt] == nil {
			rd.countRest(outer) // for the error, should no entry have one
		}
		return nil, true, nil
	}
	v := jsonIn(m.value)
	if rd.Columns.Prompt == "" || isConversation(v.Get("messages")) || rd.Form != Table && membersOf(m.value).hasAny(InputMembers) {
		as := AsBody
		if named != rd.Columns.Body {
			as = AsPrompt
		}
		rd.count(as, m.name)
		if !asObject(v).IsObject() {
			return nil, true, fmt.Errorf("%s is %.60q, which is no JSON object", quoted(m.name), scalar(m.value))
		}
		return append(members{}, membersOf(asObject(v))...), true, nil
	}
	rd.count(AsPrompt, m.name)
	prompt := member{name: "prompt", value: m.value, isNamed: true}
	switch {
	case isConversation(v):
		prompt.name, prompt.value = "messages", v
	case m.value.IsArray() && m.value.Get("0").Type == gjson.String:
		prompt.name = "turns"
	}
	for i, other := range outer {
		if !other.used && other.name != "system" && (slices.Contains(InputMembers, other.name) || slices.Contains(UnsentText, other.name)) {
			outer[i].used = true
			rd.count(LeftOut, other.name)
		}
	}
	return rd.withTextCell(append(slices.DeleteFunc(outer, func(m member) bool { return m.used && slices.Contains(InputMembers, m.name) }), prompt)), false, nil
}

// InputMembers hold the input of a body. The first that there is counts.
var InputMembers = []string{"messages", "prompt", "input"}

// withTextCell takes a prompt in a table for text, even if it reads as a number or an object.
func (rd *Reader) withTextCell(ms members) members {
	if m := ms.find("prompt"); m != nil && rd.Form == Table && m.value.Type != gjson.String && m.value.Raw != "" && !isTokenIDs(m.value) {
		m.value = stringValue(m.value.Raw)
	}
	return ms
}

// takeSchedule reads the members that say when an entry is due, of which model, and how long its answer was.
func (rd *Reader) takeSchedule(r *Request, ms members) (err error) {
	r.Model = strings.Clone(ms.get("model").Str)
	if r.Timing, err = rd.timingOf(ms, timeUnit{length: time.Second}, r.Where, "session_id"); err != nil {
		return err
	}
	if m := ms.pick(rd.Columns.Input); m != nil { // its own text gives that
		rd.count(AsInput, m.name)
	}
	lengths := []string{"output_length", "output_tokens", "completion_tokens"}
	if rd.AsBefore {
		lengths = lengths[:1]
	}
	if text, name := rd.picked(ms, AsOutput, rd.Columns.Output, lengths...); text != "" {
		r.Exact = true
		return r.takeLimit(name, text)
	}
	return nil
}

func (r *Request) takeLimit(name, text string) (err error) {
	if r.MaxTokens, err = parseCount(text); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if r.MaxTokens == 0 {
		r.Skip = "entries with an answer of 0 tokens"
	}
	return nil
}
