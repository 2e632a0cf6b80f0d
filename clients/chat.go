package clients

const chatPath = "/chat/completions"

func init() {
	pathways = append(pathways, Pathway{Name: "chat", Kind: Text, path: chatPath,
		open: func(c *Builtin) func(Request) Call { return c.chat }})
}

type chatRequest struct {
	sampling
	MaxCompletionTokens int           `json:"max_completion_tokens,omitempty"`
	Messages            []chatMessage `json:"messages"`
}

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func (c *Builtin) chat(req Request) Call {
	body := chatRequest{sampling: c.sampling(req), Messages: []chatMessage{{"user", req.Prompt}}}
	if c.cfg.MaxTokensField == "max_completion_tokens" {
		body.MaxTokens, body.MaxCompletionTokens = 0, req.MaxTokens
	}
	return c.post(req, chatPath, "text/event-stream", encode(body), readTextStream)
}
