package workload

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/dataset"
)

// inputMember returns the member that holds a body's input, if there is a body.
func inputMember(body string) string {
	for _, name := range []string{"messages", "prompt", "input"} {
		if gjson.Get(body, name).Type != gjson.Null {
			return name
		}
	}
	return ""
}

// pathwaysThat returns the names of those that fit.
func pathwaysThat(fit func(clients.Pathway) bool) string {
	var names []string
	for _, p := range clients.Pathways() {
		if p.InputMember != "" && fit(p) {
			names = append(names, p.Name)
		}
	}
	return strings.Join(names, " or ")
}

// checkFits returns an error for an entry of another API. A bare prompt fits all.
func checkFits(r dataset.Request, p clients.Pathway) error {
	member := inputMember(r.Body)
	hasURL := func(p clients.Pathway) bool { return path.Base(r.URL) == path.Base(p.Path()) }
	hasSystem := func(q clients.Pathway) bool {
		return q.InputMember == member && q.SystemMember != "" && gjson.Get(r.Body, q.SystemMember).Type != gjson.Null
	}
	switch {
	case r.URL != "" && !hasURL(p):
		if others := pathwaysThat(hasURL); others != "" {
			return fmt.Errorf("its url is %.60q: set serving.pathway to %s", r.URL, others)
		}
		return fmt.Errorf("its url is %.60q, which no pathway sends bodies to", r.URL)
	case r.Body == "" && !p.MakesTokens:
		return errors.New("it is a conversation, which needs a text pathway")
	case r.Body != "" && member != "prompt" && member != p.InputMember:
		return fmt.Errorf("it has %s, which the %s pathway cannot send: set serving.pathway to %s",
			member, p.Name, pathwaysThat(func(q clients.Pathway) bool { return q.InputMember == member }))
	case !p.MakesTokens && (gjson.Get(r.Body, "input.0").IsObject() || pathwaysThat(hasSystem) != ""):
		return fmt.Errorf("it has messages or instructions, which the %s pathway cannot send", p.Name)
	}
	return nil
}

// textOf returns the text of a body's input, and of what comes before it.
func textOf(body string) string {
	var b strings.Builder
	b.WriteString(gjson.Get(body, "prompt").Str)
	for _, name := range []string{"system", "instructions", "messages", "input"} {
		for _, item := range gjson.Get(body, name).Array() { // a string is one item, and one part
			parts := item.Get("content").Array()
			if parts == nil || !item.IsObject() {
				parts = []gjson.Result{item}
			}
			for _, part := range parts {
				b.WriteString(" " + cmp.Or(part.Str, part.Get("text").Str))
			}
		}
	}
	return b.String()
}

func splice(text string, at, cut int, insert string) string {
	return text[:at] + insert + text[at+cut:]
}

// withInputIn returns a compact body with any bare prompt moved to the named member.
func withInputIn(body, member string) string {
	const name = `"prompt":`
	if member == "prompt" || inputMember(body) != "prompt" {
		return body
	}
	prompt := gjson.Get(body, "prompt")
	input := prompt.Raw
	if member == "messages" {
		input = `[{"role":"user","content":` + input + "}]"
	}
	return splice(body, prompt.Index-len(name), len(name)+len(prompt.Raw), `"`+member+`":`+input)
}

// withTag opens what the server reads first with a tag that needs no escaping. Each text of a batch gets
// it, and token ids get none.
func withTag(body, tag string, p clients.Pathway) string {
	input := gjson.Get(body, p.InputMember)
	switch first := input.Get("0"); {
	case p.SystemMember != "" && gjson.Get(body, p.SystemMember).Type != gjson.Null:
		return tagContent(body, p.SystemMember, tag, "text")
	case input.Type == gjson.String:
		return tagContent(body, p.InputMember, tag, "text")
	case p.Batches:
		return tagEach(body, input, tag)
	case !first.Get("role").Exists(): // such as the result of a tool
		return splice(body, input.Index+1, 0, `{"role":"user","content":"`+tag+`"},`)
	case !first.Get("content").Exists():
		return splice(body, first.Index+1, 0, `"content":"`+tag+`",`)
	case p.InputMember == "input":
		return tagContent(body, "input.0.content", tag, "input_text")
	}
	return tagContent(body, "messages.0.content", tag, "text")
}

// tagEach opens each text of a list in the body, and copies the body once.
func tagEach(body string, list gjson.Result, tag string) string {
	var b strings.Builder
	copied := 0
	for _, text := range list.Array() {
		if text.Type == gjson.String {
			b.WriteString(body[copied : text.Index+1])
			b.WriteString(tag)
			copied = text.Index + 1
		}
	}
	b.WriteString(body[copied:])
	return b.String()
}

// tagContent opens the text, or the list of parts, at a path.
func tagContent(body, at, tag, partType string) string {
	content := gjson.Get(body, at)
	if text := gjson.Get(body, at+".0.text"); text.Type == gjson.String {
		content = text
	}
	part := `{"type":"` + partType + `","text":"` + tag + `"}`
	switch {
	case content.Type == gjson.String:
		return splice(body, content.Index+1, 0, tag)
	case content.Raw == "[]":
		return splice(body, content.Index+1, 0, part)
	case content.IsArray():
		return splice(body, content.Index+1, 0, part+",")
	}
	return splice(body, content.Index, len(content.Raw), `"`+tag+`"`)
}

// withExactLength asks for the whole length limit, unless the body says otherwise.
func withExactLength(body string) string {
	if gjson.Get(body, "ignore_eos").Exists() {
		return body
	}
	return splice(body, 1, 0, `"ignore_eos":true,`)
}
