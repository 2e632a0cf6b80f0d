package clients

import "cmp"

func init() {
	register(Pathway{Name: "chat", Kind: Text, TakesIgnoreEOS: true, TakesImages: true, path: "/chat/completions", limit: "max_tokens", otherLimit: "max_completion_tokens",
		InputMember: "messages", open: func(c *Builtin) func(Request) Call { return c.chat }})
}

type chatRequest struct {
	sampling
	MaxCompletionTokens int    `json:"max_completion_tokens,omitempty"`
	Messages            []turn `json:"messages"`
}

type chatImage struct {
	URL string `json:"url"`
}

func (c *Builtin) chat(req Request) Call {
	if req.Body != "" {
		return c.postRecorded(req, cmp.Or(c.cfg.MaxTokensField, "max_tokens"), c.withUsage, c.readerOf(readTextStream, readChunk))
	}
	body := chatRequest{sampling: c.sampling(req)}
	if c.cfg.MaxTokensField == "max_completion_tokens" {
		body.MaxTokens, body.MaxCompletionTokens = 0, req.MaxTokens
	}
	body.Messages = turnsOf(req, "", "text", func(url string) part[chatImage] { return part[chatImage]{Type: "image_url", ImageURL: chatImage{url}} })
	return c.post(req, c.pathway.path, c.accepts(), encode(body), c.readerOf(readTextStream, readChunk))
}
