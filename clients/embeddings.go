package clients

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/escape"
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
	body := embeddingsRequest{Model: c.modelOf(req), EncodingFormat: "base64"} // as OpenAI's own clients ask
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
		text, err := withoutVectors(resp.body, min(maxJSONBody+inputs*maxVector, maxStream))
		if err != nil {
			return err
		}
		rec.Timings.readHeader(resp.header)
		answer, err := objectIn(view(text))
		if err == nil {
			err = errorIn(answer)
		}
		if err != nil {
			return err
		}
		if answer.Get("object").Str == "error" {
			return &Error{Cause: CauseServer, Text: escape.ServerWords(answer.Raw)}
		}
		vectors := 0
		for _, entry := range answer.Get("data").ForEach {
			if v := entry.Get("embedding").Raw; v == `"1"` || v == "[1]" {
				vectors++
			}
		}
		if vectors != inputs {
			return &Error{Cause: CauseIncomplete, Text: fmt.Sprintf("the answer has %d vectors for %d inputs", vectors, inputs)}
		}
		if tokens := answer.Get("usage.prompt_tokens"); !isPlaceholder(tokens) {
			setCount(&rec.Usage.Prompt, tokens)
		}
		rec.Timings.read(answer.Get("timings"))
		rec.readModel(answer.Get("model"))
		return rec.addOutput(resp.conn.arrival())
	}
}
