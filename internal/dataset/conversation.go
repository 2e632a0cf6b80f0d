package dataset

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A message is the text that is taken from a member, and what else the member holds.
type message struct {
	text         string
	conversation bool // the member lists turns
	noUserTurn   bool

	systemTurns, earlierTurns, laterTurns int
	media                                 int // parts that are not text

	beside members // the rest of the turn that has the text
}

func speakerOf(turn members) string {
	return strings.ToLower(strings.TrimSpace(turn.get("role").Str + turn.get("from").Str))
}

func isUser(speaker string) bool { return speaker == "user" || speaker == "human" }

// isTurn tells a turn of a conversation from an entry that has a role beside its prompt.
func isTurn(ms members) bool { return speakerOf(ms) != "" && !ms.hasAny(promptMembers) }

// isConversation reports whether v is a list in which some turn names its speaker.
func isConversation(v gjson.Result) bool {
	if !v.IsArray() {
		return false
	}
	for _, turn := range v.ForEach {
		if speakerOf(membersOf(turn)) != "" {
			return true
		}
	}
	return false
}

// firstUserTurn reads a list of turns that name their speakers.
func firstUserTurn(turns gjson.Result) (msg message, ok bool) {
	msg = message{conversation: true, noUserTurn: true}
	for _, turn := range turns.ForEach {
		ms := membersOf(turn)
		speaker := speakerOf(ms)
		switch {
		case speaker == "system" || speaker == "developer":
			msg.systemTurns++
		case !msg.noUserTurn:
			msg.laterTurns++
		case !isUser(speaker):
			msg.earlierTurns++
		default:
			content, ok := contentOfTurn(ms)
			if !ok {
				return msg, false
			}
			msg.noUserTurn = false
			msg.text = content.text
			msg.media = content.media
			msg.beside = content.beside
		}
	}
	return msg, true
}

// firstTurn reads a list of turns that name no speaker, of which the user has the first.
func firstTurn(turns gjson.Result) (msg message, ok bool) {
	first := turns.Get("0")
	if first.IsObject() {
		msg, ok = contentOfTurn(membersOf(first))
	} else {
		msg, ok = contentOf(first)
	}
	msg.conversation = true
	msg.laterTurns = max(int(turns.Get("#").Int())-1, 0)
	return msg, ok
}

func contentOfTurn(turn members) (msg message, ok bool) {
	for _, name := range []string{"content", "value", "text"} {
		if content := turn.find(name); content != nil {
			msg, ok = contentOf(content.value)
			content.used = true
			msg.beside = slices.DeleteFunc(turn, func(m member) bool { return m.name == "role" || m.name == "from" })
			return msg, ok
		}
	}
	return msg, false
}

// contentOf reads a string, or joins the text among a list of parts.
func contentOf(v gjson.Result) (msg message, ok bool) {
	if !v.IsArray() {
		return message{text: v.Str}, v.Type == gjson.String || v.Type == gjson.Null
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
			msg.media++
		default:
			return msg, false
		}
	}
	msg.text = strings.Join(texts, "\n")
	return msg, true
}
