package dataset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// promptMembers are the members that may hold an entry's prompt. The first with
// any text wins: beside a question, an input or a text is its context or answer.
// The order decides the prompts, and so the key of a baseline: a new name goes last.
var promptMembers = []string{"prompt", "messages", "conversations", "conversation", "question", "instruction", "text", "input", "turns"}

// turnMembers are those of them in which a list is one of turns, and not of parts.
var turnMembers = []string{"messages", "conversations", "conversation", "turns"}

var errNoPromptMember = fmt.Errorf("want a string, or an object with one of %s, or a list of messages; for another name set serving.columns, as in {prompt: query}", strings.Join(promptMembers, ", "))

// A prompt is the one user message of an entry, which may be blank, with all that came with it.
type prompt struct {
	content
	conversation bool // it is from a list of turns
	noUserTurn   bool

	systemTurns, earlierTurns, laterTurns int

	beside  members // the rest of the turn that has the text
	members members // of the entry
}

func parsePrompt(v gjson.Result) (prompt, error) {
	switch {
	case v.Type == gjson.String || IsEmpty(v):
		return prompt{content: content{text: v.Str}}, nil
	case v.IsArray() && !isConversation(v):
		return prompt{}, errNoPromptMember
	}
	e := entryOf(v)
	if e.batch == nil && isTurn(e.object) {
		e = entryOf(gjson.Parse("[" + v.Raw + "]"))
	}
	p, err := promptIn(e.members, promptMembers)
	p.members = append(p.members, e.batch...)
	return p, err
}

// promptIn takes the prompt from the first of the named members that has text.
func promptIn(ms members, names []string) (p prompt, err error) {
	if !ms.hasAny(names) && ms.find("context") == nil {
		return p, errNoPromptMember
	}
	from := ""
	for _, name := range names {
		m := ms.find(name)
		if m == nil || name == "turns" && m.value.Type == gjson.Number {
			continue
		}
		found, ok := promptOf(*m)
		if !ok {
			return p, fmt.Errorf("%q is not a string, a list of text parts, or a list of messages whose content is one of those", name)
		}
		if name == "instruction" && ms.get("input").Str != "" {
			found.text += "\n\n" + ms.take("input").value.Str // Alpaca's two halves of one prompt
		}
		if !isBlank(found.text) {
			m.used = true
			p = found
			from = name
			break
		}
		if found.conversation {
			p = found
			p.text = ""
		}
	}
	p.members = ms
	p.addContext(from)
	return p, nil
}

func promptOf(m member) (p prompt, ok bool) {
	named := isConversation(m.value)
	if named || m.value.IsArray() && slices.Contains(turnMembers, m.name) && !m.value.Get("0.type").Exists() {
		return firstUserTurn(m.value, named)
	}
	p.content, ok = contentOf(m.value)
	return p, ok
}

// firstUserTurn reads a list of turns. Unless they name their speakers, the user has the first.
func firstUserTurn(turns gjson.Result, named bool) (p prompt, ok bool) {
	p.conversation = true
	found := false
	for _, item := range turns.ForEach {
		switch t := turnOf(item); {
		case t.isSystem():
			p.systemTurns++
		case found:
			p.laterTurns++
		case named && !t.isUser():
			p.earlierTurns++
		default:
			p.content, p.beside, found = t.content()
			if !found {
				return p, false
			}
		}
	}
	p.noUserTurn = named && !found
	return p, true
}

// addContext puts the entry's context after the text of the named member, as Dolly,
// SQuAD and LongBench need. With no such text, the context is the whole prompt.
func (p *prompt) addContext(name string) {
	m := p.members.find("context")
	if m == nil || p.conversation || isConversation(m.value) {
		return
	}
	context, ok := contentOf(m.value)
	if !ok || context.text == "" {
		return
	}
	m.used = true
	p.media += context.media
	switch {
	case p.text == "":
		p.text = context.text
	case name == "instruction", name == "question":
		p.text += "\n\n" + context.text
	case !isBlank(context.text) && !strings.Contains(p.text, context.text): // a finished prompt has it already
		p.text += "\n\n" + context.text
	}
}
