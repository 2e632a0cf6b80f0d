package dataset

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// promptMembers are the members that may hold an entry's prompt. The first with
// any text wins: beside a question, an input or a text is its context or answer.
// The order decides the prompts, and so the key of a baseline: a new name goes last.
var promptMembers = []string{"prompt", "messages", "conversations", "conversation", "question", "instruction", "text", "input", "turns"}

// turnMembers are those of them in which a list is one of turns, and not of parts.
var turnMembers = []string{"messages", "conversations", "conversation", "turns"}

var errNoPromptMember = fmt.Errorf("want a string, or an object with one of %s, or a list of messages", strings.Join(promptMembers, ", "))

var errNotUTF8 = errors.New("is not valid UTF-8; save the file as UTF-8 text")

// An entry is one prompt of a file, which may be blank, with all that came with it.
type entry struct {
	message
	members members
}

// parseEntry reads one entry of valid JSON.
func parseEntry(data []byte) (entry, error) {
	if !utf8.Valid(data) {
		return entry{}, errNotUTF8
	}
	v := gjson.ParseBytes(data)
	switch {
	case v.Type == gjson.String:
		return entry{message: message{text: v.Str}}, nil
	case isEmpty(v):
		return entry{}, nil
	case isConversation(v):
		return conversationEntry(v)
	}
	ms := membersOf(v)
	if body := ms.find("body"); body != nil && body.value.IsObject() { // a line of an OpenAI batch
		body.used = true
		e, err := entryOf(membersOf(body.value), promptMembers)
		e.members = append(e.members, ms...)
		return e, err
	}
	if isTurn(ms) {
		return conversationEntry(gjson.Parse("[" + v.Raw + "]"))
	}
	return entryOf(ms, promptMembers)
}

func conversationEntry(turns gjson.Result) (entry, error) {
	msg, ok := firstUserTurn(turns)
	if !ok {
		return entry{}, errors.New("the user's message has no content that is a string or a list of text parts")
	}
	return entry{message: msg}, nil
}

// entryOf takes the prompt from the first of the named members that has text.
func entryOf(ms members, names []string) (entry, error) {
	e := entry{members: ms}
	if !ms.hasAny(names) && ms.find("context") == nil {
		return e, errNoPromptMember
	}
	for _, name := range names {
		m := ms.find(name)
		if m == nil || name == "turns" && m.value.Type == gjson.Number {
			continue
		}
		msg, ok := messageOf(*m)
		if !ok {
			return e, fmt.Errorf("%q is not a string, a list of text parts or a list of messages", name)
		}
		if input := ms.find("input"); name == "instruction" && input != nil && input.value.Str != "" {
			msg.text += "\n\n" + input.value.Str // Alpaca's two halves of one prompt
			input.used = true
		}
		if !isBlank(msg.text) {
			m.used = true
			e.message = msg
			e.addContext(name)
			return e, nil
		}
		if msg.conversation {
			e.message = msg
		}
	}
	e.text = ""
	e.addContext("")
	return e, nil
}

func messageOf(m member) (msg message, ok bool) {
	switch {
	case isConversation(m.value):
		return firstUserTurn(m.value)
	case m.value.IsArray() && slices.Contains(turnMembers, m.name) && !m.value.Get("0.type").Exists():
		return firstTurn(m.value)
	}
	return contentOf(m.value)
}

// addContext puts the entry's context after the text of the named member, as Dolly,
// SQuAD and LongBench need. With no such text, the context is the whole prompt.
func (e *entry) addContext(name string) {
	m := e.members.find("context")
	if m == nil || e.conversation || isConversation(m.value) {
		return
	}
	context, ok := contentOf(m.value)
	if !ok || context.text == "" {
		return
	}
	m.used = true
	e.media += context.media
	switch {
	case e.text == "":
		e.text = context.text
	case name == "instruction", name == "question":
		e.text += "\n\n" + context.text
	case !isBlank(context.text) && !strings.Contains(e.text, context.text): // a finished prompt has it already
		e.text += "\n\n" + context.text
	}
}
