package clients

import (
	"fmt"

	"github.com/tidwall/gjson"
)

func init() {
	register(Pathway{Name: "embeddings", Kind: Embedding, path: "/embeddings", InputMember: "input",
		open: func(c *Builtin) func(Request) Call { return c.embeddings }})
}

type embeddingsRequest struct {
	Model          string   `json:"model"`
	Input          []string `json:"input"`
	EncodingFormat string   `json:"encoding_format"`
}

func (c *Builtin) embeddings(req Request) Call {
	if req.Body != "" {
		return c.postRecorded(req, "", func(members) {}, readVectors(countInputs(gjson.Get(req.Body, "input"))))
	}
	body := embeddingsRequest{Model: c.cfg.Model, EncodingFormat: "base64"} // as OpenAI's own clients ask
	for _, m := range req.History() {
		body.Input = append(body.Input, m.Content)
	}
	body.Input = append(body.Input, req.Prompt)
	return c.post(req, c.pathway.path, "application/json", encode(body), readVectors(len(body.Input)))
}

// countInputs takes a list of token ids for one input.
func countInputs(input gjson.Result) int {
	if !input.IsArray() || input.Get("0").Type == gjson.Number {
		return 1
	}
	return int(input.Get("#").Int())
}

// readVectors gives one output, stamped when the whole body has arrived.
func readVectors(inputs int) func(*Record, response) error {
	return func(rec *Record, resp response) error {
		object, err := readObject(rec, resp)
		if err != nil {
			return err
		}
		if errorIn(object) != nil || object.Get("object").Str == "error" {
			return &Error{Cause: CauseServer, Text: errorText(object.Raw)}
		}
		vectors := 0
		for _, entry := range object.Get("data").ForEach {
			if hasContent(entry.Get("embedding")) {
				vectors++
			}
		}
		if vectors != inputs {
			return &Error{Cause: CauseIncomplete, Text: fmt.Sprintf("the answer has %d vectors for %d inputs", vectors, inputs)}
		}
		if tokens := object.Get("usage.prompt_tokens"); !isPlaceholder(tokens) {
			setCount(&rec.Usage.Prompt, tokens)
		}
		rec.Timings.read(object.Get("timings"))
		return rec.addOutput(resp.conn.arrival())
	}
}
