package mockserver

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"strings"
)

// The mock takes a word for a token, so all that a prompt may hold is turned into words.

// mediumTokens is what an image, a sound, a video or a file counts for.
const mediumTokens = 256

// The members of a part that hold a medium, and those that hold text or other parts, in any API.
var (
	mediumMembers = []string{"image_url", "video_url", "audio_url", "input_audio", "file", "file_id", "file_data", "file_url", "source"}
	textMembers   = []string{"thinking", "refusal", "summary", "function", "custom", "name", "arguments", "input", "output"}
)

// content is a string, or a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []part
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, p := range parts {
		p.write(&text)
	}
	*c = content(text.String())
	return err
}

// A part is a piece of text, a medium, a message, a call of a tool or its result.
type part map[string]any

func (p part) text() string {
	var text strings.Builder
	p.write(&text)
	return text.String()
}

func (p part) write(to *strings.Builder) {
	for _, name := range mediumMembers {
		if p[name] != nil {
			// The same medium gives the same words, for the cache.
			word := fmt.Sprintf(" %x ", maphash.String(cacheSeed, fmt.Sprint(p[name])))
			to.WriteString(strings.Repeat(word, mediumTokens))
			return
		}
	}
	before := to.Len()
	writeValue(to, p["text"])
	writeValue(to, p["content"])
	for _, name := range textMembers {
		switch value := p[name]; {
		case value == nil:
		case name == "input": // a tool's, in any shape
			fmt.Fprint(to, " ", value)
		default:
			to.WriteByte(' ')
			writeValue(to, value)
		}
	}
	if kind, _ := p["type"].(string); to.Len() == before && p["text"] == nil && p["role"] == nil && kind != "" {
		to.WriteString(" " + kind + " ") // as for a result that is empty
	}
}

func writeValue(to *strings.Builder, value any) {
	switch v := value.(type) {
	case string:
		to.WriteString(v)
	case map[string]any:
		part(v).write(to)
	case []any:
		for _, each := range v {
			writeValue(to, each)
		}
	}
}

// inputs is a string or a list of token ids, or a list of either.
type inputs []string

func (in *inputs) UnmarshalJSON(data []byte) error {
	var list []input
	if data[0] != '[' || json.Unmarshal(data, &list) != nil {
		list = make([]input, 1)
		if err := json.Unmarshal(data, &list[0]); err != nil {
			return err
		}
	}
	for _, each := range list {
		*in = append(*in, string(each))
	}
	return nil
}

// An input is a string, or a list of token ids.
type input string

func (in *input) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(in))
	}
	var ids []uint32
	err := json.Unmarshal(data, &ids)
	*in = input(strings.Trim(fmt.Sprint(ids), "[]"))
	return err
}
