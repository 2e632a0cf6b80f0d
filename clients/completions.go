package clients

import "strings"

const completionsPath = "/completions"

func init() {
	register(Pathway{Name: "completions", Kind: Text, TakesIgnoreEOS: true, OptionalStream: true, path: completionsPath, limit: "max_tokens", InputMember: "prompt",
		open: func(c *Builtin) func(Request) Call { return c.completions }})
}

type completionsRequest struct {
	sampling
	Prompt string `json:"prompt"`
}

func (c *Builtin) completions(req Request) Call {
	read := c.readerOf(readTextStream, readChunk)
	if req.Body != "" {
		return c.postRecorded(req, c.pathway.limit, c.withUsage, read)
	}
	var prompt strings.Builder
	for _, m := range req.History() {
		prompt.WriteString(m.Content + "\n\n")
	}
	body, accept := completionsRequest{c.sampling(req), prompt.String() + req.Prompt}, c.accepts()
	if c.cfg.Unstreamed {
		body.Stream, body.StreamOptions = false, nil
		accept, read = "application/json", asWhole(readChunk)
	}
	return c.post(req, completionsPath, accept, encode(body), read)
}
