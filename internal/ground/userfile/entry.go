package userfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// promptMembers are the members that may hold an entry's prompt. The first with
// any text wins: beside a question, an input or a text is its context or answer.
var promptMembers = []string{"prompt", "messages", "conversations", "conversation", "question", "instruction", "text", "input"}

var knownMember = regexp.MustCompile(`(?i)["'](` + strings.Join(promptMembers, "|") + `)["']\s*:`)

// promptOf returns the prompt of one entry of valid JSON, which may be empty.
func promptOf(entry []byte) (string, error) {
	if !utf8.Valid(entry) {
		return "", errors.New("is not valid UTF-8; save the file as UTF-8 text")
	}
	v := gjson.ParseBytes(entry)
	if v.Type == gjson.String {
		return v.Str, nil
	}
	members := membersOf(v)
	if body := members["body"]; body.IsObject() { // a line of an OpenAI batch
		members = membersOf(body)
	}

	found := false
	for _, name := range promptMembers {
		value, ok := members[name]
		if found = found || ok; !ok {
			continue
		}
		text, ok := textOf(value)
		if !ok {
			return "", fmt.Errorf("%q is not a string, a list of text parts or a list of messages", name)
		}
		if input := members["input"].Str; name == "instruction" && input != "" {
			text += "\n\n" + input // Alpaca's two halves of one prompt
		}
		if strings.TrimSpace(text) != "" {
			if context := members["context"].Str; context != "" && (name == "instruction" || name == "question") {
				text += "\n\n" + context // as in Dolly and SQuAD
			}
			// A copy, or the prompt would keep its whole conversation in memory.
			return strings.Clone(text), nil
		}
	}
	if !found {
		return "", fmt.Errorf("want a string, or an object with one of %s", strings.Join(promptMembers, ", "))
	}
	return "", nil
}

// membersOf returns an object's members by lower-case name.
func membersOf(v gjson.Result) map[string]gjson.Result {
	members := map[string]gjson.Result{}
	if v.IsObject() {
		for key, value := range v.ForEach {
			members[strings.ToLower(strings.TrimSpace(key.Str))] = value
		}
	}
	return members
}

// textOf returns the text of a conversation's first human turn, or of content.
func textOf(v gjson.Result) (text string, ok bool) {
	if !v.IsArray() {
		return contentOf(v)
	}
	conversation := false
	for _, turn := range v.ForEach {
		m := membersOf(turn)
		speaker := strings.ToLower(strings.TrimSpace(m["role"].Str + m["from"].Str))
		if conversation = conversation || speaker != ""; !slices.Contains([]string{"user", "human"}, speaker) {
			continue
		}
		for _, name := range []string{"content", "value", "text"} {
			if content, ok := m[name]; ok {
				return contentOf(content)
			}
		}
		return "", false
	}
	if conversation {
		return "", true
	}
	return contentOf(v)
}

// contentOf reads a string, or joins the text among a list of parts.
func contentOf(v gjson.Result) (text string, ok bool) {
	if !v.IsArray() {
		return v.Str, v.Type == gjson.String || v.Type == gjson.Null
	}
	var texts []string
	for _, part := range v.ForEach {
		switch m := membersOf(part); {
		case part.Type == gjson.String:
			texts = append(texts, part.Str)
		case m["text"].Type == gjson.String:
			texts = append(texts, m["text"].Str)
		case !m["type"].Exists(): // with a type, it is an image or a sound
			return "", false
		}
	}
	return strings.Join(texts, "\n"), true
}
