package clients

import (
	"cmp"
	"slices"
)

const chatPath = "/chat/completions"

func init() {
	register(Pathway{Name: "chat", Kind: Text, TakesIgnoreEOS: true, path: chatPath, limit: "max_tokens", otherLimit: "max_completion_tokens", InputMember: "messages",
		open: func(c *Builtin) func(Request) Call { return c.chat }})
}

type chatRequest struct {
	sampling
	MaxCompletionTokens int       `json:"max_completion_tokens,omitempty"`
	Messages            []Message `json:"messages"`
}

func (c *Builtin) chat(req Request) Call {
	if req.Body != "" {
		return c.postRecorded(req, cmp.Or(c.cfg.MaxTokensField, "max_tokens"), withUsage, readTextStream)
	}
	body := chatRequest{sampling: c.sampling(req), Messages: append(slices.Clip(req.History()), Message{"user", req.Prompt})}
	if c.cfg.MaxTokensField == "max_completion_tokens" {
		body.MaxTokens, body.MaxCompletionTokens = 0, req.MaxTokens
	}
	return c.post(req, chatPath, "text/event-stream", encode(body), readTextStream)
}
