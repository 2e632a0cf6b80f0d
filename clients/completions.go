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
	if req.Body != "" {
		return c.postRecorded(req, c.pathway.limit, withUsage, readTextStream)
	}
	var prompt strings.Builder
	for _, m := range req.History() {
		prompt.WriteString(m.Content + "\n\n")
	}
	body := completionsRequest{c.sampling(req), prompt.String() + req.Prompt}
	if !c.cfg.Unstreamed {
		return c.post(req, completionsPath, "text/event-stream", encode(body), readTextStream)
	}
	body.Stream, body.StreamOptions = false, nil
	return c.post(req, completionsPath, "application/json", encode(body), readWholeAnswer)
}

// readWholeAnswer gives one chunk for each choice, stamped when the whole body has arrived.
func readWholeAnswer(rec *Record, resp response) error {
	object, err := readObject(rec, resp, maxJSONBody)
	if err != nil {
		return err
	}
	return readChunk(rec, object, resp.conn.arrival())
}
