package clients

import "github.com/tidwall/gjson"

// A keptAnswer gathers the text of an answer, for the next turn of its conversation.
type keptAnswer struct {
	content, reasoning []byte
	severalChoices     bool // were asked for; if not, an index only numbers the chunks
}

// add takes one member of a choice: text, or a list of parts that hold some.
func (k *keptAnswer) add(name string, v *gjson.Result) {
	to := &k.content
	if isReasoning(name) {
		to = &k.reasoning
	}
	*to = append(*to, v.Str...)
	if v.IsArray() {
		for _, part := range v.ForEach {
			*to = append(*to, part.Get("text").Str...)
		}
	}
}

func (k *keptAnswer) size() int { return len(k.content) + len(k.reasoning) }

func (k *keptAnswer) String() string {
	if len(k.content) == 0 {
		return string(k.reasoning)
	}
	return string(k.content)
}
