package mockserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

var _ = register(route{pathway: "messages", method: http.MethodPost, path: "/v1/messages", serve: serveMessages})

type messagesRequest struct {
	Model         string          `json:"model"`
	Stream        bool            `json:"stream"`
	MaxTokens     *int            `json:"max_tokens"`
	StreamOptions json.RawMessage `json:"stream_options"`
	System        blocks          `json:"system"`
	Messages      []struct {
		Role    string `json:"role"`
		Content blocks `json:"content"`
	} `json:"messages"`
}

// blocks is content of which a part may ask to be cached.
type blocks struct {
	text   content
	cached bool
}

func (b *blocks) UnmarshalJSON(data []byte) error {
	type block struct {
		CacheControl struct{ Type string } `json:"cache_control"`
	}
	var list []block
	_ = json.Unmarshal(data, &list) // a string asks for nothing
	b.cached = slices.ContainsFunc(list, func(part block) bool { return part.CacheControl.Type == "ephemeral" })
	return b.text.UnmarshalJSON(data)
}

func serveMessages(x *exchange) error {
	req, err := readJSON[messagesRequest](x)
	if err != nil {
		return err
	}
	turns, cached, rolesKnown := []string{string(req.System.text)}, req.System.cached, true
	for _, m := range req.Messages {
		turns = append(turns, string(m.Content.text))
		cached = cached || m.Content.cached
		rolesKnown = rolesKnown && (m.Role == "user" || m.Role == "assistant")
	}
	if err := require(
		need{x.r.Header.Get("Anthropic-Version") != "", "the header anthropic-version"},
		need{req.MaxTokens != nil, "max_tokens"},
		need{req.StreamOptions == nil, "no stream_options"},
		need{len(req.Messages) > 0, "a message"},
		need{rolesKnown, "the role user or assistant in every message, and any system prompt in system"},
	); err != nil {
		return err
	}
	prompt := strings.TrimSpace(strings.Join(turns, "\n"))
	q := question{model: req.Model, prompt: prompt, limit: req.MaxTokens, stream: req.Stream, skipsCache: !cached}
	return x.answerText(q, messageEvents{})
}

// messageEvents is the wording of Anthropic's Messages API.
type messageEvents struct{}

func messageObject(t tally, blocks, stopReason string) string {
	return fmt.Sprintf(`{"id":"msg_tare","type":"message","role":"assistant","model":%q,"content":[%s],"stop_reason":%s,"stop_sequence":null,`+
		`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d}}`, Model, blocks, stopReason, t.prompt-t.cached, t.cached, t.output)
}

func (messageEvents) tokens(t tally) reel {
	t.output = 1
	opening := typedEvent("message_start", `"message":`+messageObject(t, "", "null")) +
		typedEvent("content_block_start", `"index":0,"content_block":{"type":"text","text":""}`)
	return opened(opening, typedEvent("content_block_delta", `"index":0,"delta":{"type":"text_delta","text":"`+token+`"}`))
}

func (messageEvents) tail(t tally) []byte {
	return []byte(typedEvent("content_block_stop", `"index":0`) +
		typedEvent("message_delta", fmt.Sprintf(`"delta":{"stop_reason":"max_tokens","stop_sequence":null},"usage":{"output_tokens":%d}`, t.output)) +
		typedEvent("message_stop", ""))
}

func (messageEvents) whole(t tally) []byte {
	return []byte(messageObject(t, `{"type":"text","text":"`+t.text()+`"}`, `"max_tokens"`))
}
