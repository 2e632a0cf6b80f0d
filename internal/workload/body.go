package workload

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// textOf returns the text of a body's prompt or messages.
func textOf(body string) string {
	var b strings.Builder
	b.WriteString(gjson.Get(body, "prompt").Str)
	for _, message := range gjson.Get(body, "messages").ForEach {
		for _, part := range message.Get("content").Array() { // a string is one part
			b.WriteString(" " + cmp.Or(part.Str, part.Get("text").Str))
		}
	}
	return b.String()
}

func splice(text string, at, cut int, insert string) string {
	return text[:at] + insert + text[at+cut:]
}

// asChat returns a compact body with any prompt as a user's message.
func asChat(body string) string {
	const name = `"prompt":`
	prompt := gjson.Get(body, "prompt")
	if gjson.Get(body, "messages").Exists() {
		return body
	}
	return splice(body, prompt.Index-len(name), len(name)+len(prompt.Raw), `"messages":[{"role":"user","content":`+prompt.Raw+"}]")
}

// withTag opens the first message of a body, or else its prompt, with a tag that needs no escaping.
func withTag(body, tag string) string {
	first, content := gjson.Get(body, "messages.0"), gjson.Get(body, "messages.0.content")
	if !first.Exists() {
		content = gjson.Get(body, "prompt")
	}
	if text := gjson.Get(body, "messages.0.content.0.text"); text.Type == gjson.String {
		content = text
	}
	part := `{"type":"text","text":"` + tag + `"}`
	switch {
	case content.Type == gjson.String:
		return splice(body, content.Index+1, 0, tag)
	case content.Raw == "[]":
		return splice(body, content.Index+1, 0, part)
	case content.IsArray():
		return splice(body, content.Index+1, 0, part+",")
	case content.Exists():
		return splice(body, content.Index, len(content.Raw), `"`+tag+`"`)
	}
	return splice(body, first.Index+1, 0, `"content":"`+tag+`",`)
}

// withExactLength asks for the whole length limit, unless the body says otherwise.
func withExactLength(body string) string {
	if gjson.Get(body, "ignore_eos").Exists() {
		return body
	}
	return splice(body, 1, 0, `"ignore_eos":true,`)
}
