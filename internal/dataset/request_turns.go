package dataset

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Conversation is what its user said.
type Conversation struct {
	System string
	Turns  []string
}

// turnsIn returns the member that holds a conversation to play turn by turn, or nil.
func (rd *Reader) turnsIn(r *Request, ms members, wrapped bool) *member {
	messages := ms.find("messages")
	if messages == nil {
		turns := cmp.Or(ms.find("conversations"), ms.find("conversation"), ms.find("turns"))
		if turns != nil && turns.value.IsArray() {
			return turns
		}
		return nil
	}
	isOneCall := r.Exact || r.Timed && r.Session != "" // with its history, and the answer that it got
	if rd.isTranscript(ms, wrapped) && !isOneCall && endsInAnswer(messages.value) && isPlainText(messages.value) && IsEmpty(ms.get("tools")) {
		return messages
	}
	return nil
}

// isTranscript reports whether messages that end in an answer are the record of a conversation. In a request
// that was really sent, they ask for that answer to go on.
func (rd *Reader) isTranscript(ms members, wrapped bool) bool {
	wasSent := wrapped || ms.hasAny(limitMembers) || ms.find("stream") != nil
	return !rd.AsBefore && !wasSent && !isPrefill(ms)
}

func isPrefill(ms members) bool {
	return ms.get("continue_final_message").Bool() || ms.get("add_generation_prompt").Type == gjson.False || ms.get("messages").Get("#(prefix==true)").Exists()
}

// endsInAnswer reports whether the last message is the assistant's, and one before it the user's.
func endsInAnswer(messages gjson.Result) bool {
	asked, role := false, ""
	for _, message := range messages.ForEach {
		role = strings.ToLower(message.Get("role").Str)
		asked = asked || role == "user"
	}
	return asked && role == "assistant"
}

// isPlainText reports whether messages have no tools and no media.
func isPlainText(messages gjson.Result) bool {
	for _, message := range messages.ForEach {
		t := turnOf(message)
		if !IsEmpty(t.members.get("tool_calls")) || !IsEmpty(t.members.get("images")) || !t.isUser() && !t.isSystem() && t.speaker != "assistant" {
			return false
		}
		if c, _, ok := t.content(); !ok || c.media > 0 {
			return false
		}
	}
	return true
}

func withoutLastAnswer(messages gjson.Result) gjson.Result {
	var kept []string
	for _, message := range messages.ForEach {
		kept = append(kept, message.Raw)
	}
	return gjson.Parse("[" + strings.Join(kept[:len(kept)-1], ",") + "]")
}

func (r *Request) takeConversation(turns gjson.Result, ms members) error {
	for _, item := range turns.Array() {
		if err := r.takeTurn(turnOf(item)); err != nil {
			return err
		}
	}
	for i, m := range ms {
		switch {
		case m.used || IsEmpty(m.value):
		case m.name == "system" && m.value.Type == gjson.String:
			r.System = strings.TrimSpace(m.value.Str + "\n\n" + r.System)
			ms[i].used = true
		case slices.Contains(limitMembers, m.name) && !r.Exact:
			if err := r.takeLimit(m.name, scalar(m.value)); err != nil {
				return err
			}
			ms[i].used = true
		case m.matters() || slices.Contains(samplingMembers, m.name):
			r.Ignored = append(r.Ignored, quoted(m.name))
		}
	}
	if len(r.Turns) == 0 {
		r.Skip = "conversations with no user turn"
	}
	return nil
}

var assistants = []string{"assistant", "gpt", "chatgpt", "model", "bot", "ai", "bing", "bard"}

// takeTurn keeps what a user or the system said. The server's own answers take the place of the rest.
func (r *Request) takeTurn(t turn) error {
	msg, beside, ok := t.content()
	if system := beside.get("system").Str; system != "" { // of a pair
		if err := r.takeTurn(turn{speaker: "system", value: stringValue(system)}); err != nil {
			return err
		}
	}
	switch {
	case slices.Contains(assistants, t.speaker):
		return nil
	case t.speaker != "" && !t.isSystem() && !t.isUser():
		r.Ignored = append(r.Ignored, "turns of "+quoted(t.speaker))
		return nil
	case !ok:
		return errors.New("a turn has no content that is a string or a list of text parts")
	case t.isSystem() && len(r.Turns) == 0:
		r.System = strings.TrimSpace(r.System + "\n\n" + msg.text)
	case t.isSystem():
		r.Ignored = append(r.Ignored, "system turns after the first user turn")
	case isBlank(msg.text):
		r.Ignored = append(r.Ignored, "empty user turns")
	default:
		r.Turns = append(r.Turns, msg.text)
	}
	if msg.media > 0 {
		r.Ignored = append(r.Ignored, "images or other media in conversations")
	}
	return nil
}
