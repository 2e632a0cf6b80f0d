package workload

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/dataset"
)

// inputMember returns the member that holds a body's input, if there is a body.
func inputMember(body string) string {
	for _, name := range dataset.InputMembers {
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

func goesTo(r dataset.Request, p clients.Pathway) bool {
	endpoint, _, _ := strings.Cut(r.URL, "?")
	const chat = "chat/completions" // a bare prompt fits that too, but its messages fit no other
	return path.Base(endpoint) == path.Base(p.Path()) && (strings.HasSuffix(p.Path(), chat) || !strings.HasSuffix(endpoint, chat))
}

// checkFits returns an error for an entry of another API. A bare prompt fits all.
func checkFits(r dataset.Request, p clients.Pathway) error {
	member := inputMember(r.Body)
	hasURL := func(p clients.Pathway) bool { return goesTo(r, p) }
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
	case member == "prompt" && gjson.Get(r.Body, member).IsArray() && p.InputMember != member && !p.Batches:
		return fmt.Errorf("its prompt is token ids, which the %s pathway cannot send: set serving.pathway to completions", p.Name)
	}
	return cmp.Or(checkAllIsRead(r.Body, member, p), checkDialect(r.Body, p))
}

// checkAllIsRead refuses a part of the prompt that the server would ignore.
func checkAllIsRead(body, input string, p clients.Pathway) error {
	for name, v := range gjson.Parse(body).ForEach {
		name := strings.ToLower(name.Str)
		if name == input || name == p.SystemMember || !slices.Contains(dataset.UnsentText, name) || dataset.IsEmpty(v) {
			continue
		}
		remedy := "put it into the messages, or name the prompt in serving.columns to send that alone"
		if others := pathwaysThat(func(q clients.Pathway) bool { return q.SystemMember == name }); others != "" {
			remedy = "set serving.pathway to " + others + ", or put it into the messages"
		} else if name == "context" && input != "messages" {
			remedy = "give the file as serving.prompts_file, which sends both"
		}
		return fmt.Errorf("it has %s beside its %s, which a server ignores on the %s pathway: %s", name, input, p.Name, remedy)
	}
	return nil
}

// A dialect tells the bodies of one of the two APIs with messages from those of the other.
type dialect struct {
	pathway, tool string // the path of what only its tools have
	parts         []string
}

// otherDialects holds, for each of the two pathways, that of the other.
var otherDialects = map[string]dialect{
	"chat":     {"messages", "tools.0.input_schema", []string{"tool_use", "tool_result"}},
	"messages": {"chat", "tools.0.function", []string{"image_url", "input_audio"}},
}

func checkDialect(body string, p clients.Pathway) error {
	other, has := otherDialects[p.Name]
	if !has {
		return nil
	}
	shown := gjson.Get(body, other.tool).Exists()
	for _, kind := range gjson.Get(body, "messages.#.content.#.type|@flatten").ForEach {
		shown = shown || slices.Contains(other.parts, kind.Str)
	}
	if shown {
		return fmt.Errorf("its tools or the parts of its messages are not those of the %s pathway: set serving.pathway to %s", p.Name, other.pathway)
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
	return edited(body, edit{prompt.Index - len(name), len(name) + len(prompt.Raw), `"` + member + `":` + input})
}

// withExactLength asks for the whole length limit, unless the body says otherwise.
func withExactLength(body string) string {
	if gjson.Get(body, "ignore_eos").Exists() {
		return body
	}
	return edited(body, edit{1, 0, `"ignore_eos":true,`})
}
