package mockserver

import (
	"encoding/json"
	"net/http"
	"strings"
)

var _ = register(route{pathway: "chat", method: http.MethodPost, path: "/v1/chat/completions", serve: serveChat})

var chatDialect = dialect{
	idPrefix: "chatcmpl", chunkObject: "chat.completion.chunk", wholeObject: "chat.completion",
	chunk: func(first bool) string {
		if first {
			return `"delta":{"role":"assistant","content":"` + token + `"}`
		}
		return `"delta":{"content":"` + token + `"}`
	},
	message: func(text string) string { return `"message":{"role":"assistant","content":"` + text + `"}` },
}

type chatRequest struct {
	textOptions
	Messages []struct {
		Role    string  `json:"role"`
		Content content `json:"content"`
	} `json:"messages"`
}

// content is a string, or a list of parts that hold text.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Text string }
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text)
	}
	*c = content(text.String())
	return err
}

func serveChat(x *exchange) error {
	req, err := readJSON[chatRequest](x)
	if err != nil {
		return err
	}
	var turns []string
	for _, m := range req.Messages {
		if err := require(need{m.Role != "", "a role in every message"}); err != nil {
			return err
		}
		turns = append(turns, string(m.Content))
	}
	return x.answerChoices(chatDialect, req.textOptions, strings.Join(turns, "\n"))
}
