package mockserver

import (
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
		Role      string  `json:"role"`
		Content   content `json:"content"`
		ToolCalls content `json:"tool_calls"`
	} `json:"messages"`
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
		turns = append(turns, string(m.Content+m.ToolCalls))
	}
	return x.answerChoices(chatDialect, req.textOptions, strings.Join(turns, "\n"))
}
