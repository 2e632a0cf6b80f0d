package dataset

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A content is the text of a string, or of a list of parts.
type content struct {
	text  string
	media int // parts that are not text
}

// contentOf reads a string, or joins the text among a list of parts.
func contentOf(v gjson.Result) (c content, ok bool) {
	if !v.IsArray() {
		return content{text: v.Str}, v.Type == gjson.String || v.Type == gjson.Null
	}
	var texts []string
	for _, part := range v.ForEach {
		ms := membersOf(part)
		switch {
		case part.Type == gjson.String:
			texts = append(texts, part.Str)
		case ms.get("text").Type == gjson.String:
			texts = append(texts, ms.get("text").Str)
		case ms.find("type") != nil:
			c.media++
		default:
			return c, false
		}
	}
	c.text = strings.Join(texts, "\n")
	return c, true
}

// A turn is one item of a conversation.
type turn struct {
	speaker string // empty if it names none
	value   gjson.Result
	members members // if it is an object
}

func turnOf(v gjson.Result) turn {
	ms := membersOf(v)
	speaker := strings.ToLower(strings.TrimSpace(ms.get("role").Str + ms.get("from").Str))
	isAnswer := func(m member) bool { return slices.Contains(assistants, m.name) }
	if m := cmp.Or(ms.find("human"), ms.find("user")); m != nil && speaker == "" && (len(ms) == 1 || slices.ContainsFunc(ms, isAnswer)) {
		speaker, m.name = "user", "content" // a pair of a question and its answer
	}
	return turn{speaker, v, ms}
}

func (t turn) isUser() bool   { return t.speaker == "user" || t.speaker == "human" }
func (t turn) isSystem() bool { return t.speaker == "system" || t.speaker == "developer" }

// content returns what was said, and the members that stand beside that and the speaker.
func (t turn) content() (c content, beside members, ok bool) {
	if !t.value.IsObject() {
		c, ok = contentOf(t.value)
		return c, nil, ok
	}
	m := t.members.take("content", "value", "text")
	if m == nil {
		return c, nil, false
	}
	c, ok = contentOf(m.value)
	return c, slices.DeleteFunc(t.members, func(m member) bool { return m.name == "role" || m.name == "from" }), ok
}

// isTurn tells a turn of a conversation from an entry that has a role beside its prompt.
func isTurn(v gjson.Result) bool {
	t := turnOf(v)
	return t.members.hasAny([]string{"role", "from"}) && t.speaker != "" && !t.members.hasAny(promptMembers)
}

// isConversation reports whether v is a list in which some turn names its speaker.
func isConversation(v gjson.Result) bool {
	if !v.IsArray() {
		return false
	}
	for _, item := range v.ForEach {
		if turnOf(item).speaker != "" {
			return true
		}
	}
	return false
}
