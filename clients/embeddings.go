package clients

import (
	"fmt"
	"strings"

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
		object, err := readObject(rec, resp, min(maxJSONBody+inputs*maxVector, maxStream))
		if err != nil {
			return err
		}
		answer := map[string]gjson.Result{} // each Get would pass over all the vectors
		for name, v := range object.ForEach {
			switch name.Str {
			case "data", "error", "type", "object", "model", "usage", "timings":
				answer[name.Str] = v
			}
		}
		if answer["error"].Type != gjson.Null || answer["type"].Str == "error" || answer["object"].Str == "error" {
			return &Error{Cause: CauseServer, Text: escape.ServerWords(object.Raw)}
		}
		vectors := 0
		for _, entry := range answer["data"].ForEach {
			if isVector(entry.Get("embedding")) {
				vectors++
			}
		}
		if vectors != inputs {
			return &Error{Cause: CauseIncomplete, Text: fmt.Sprintf("the answer has %d vectors for %d inputs", vectors, inputs)}
		}
		if tokens := answer["usage"].Get("prompt_tokens"); !isPlaceholder(tokens) {
			setCount(&rec.Usage.Prompt, tokens)
		}
		rec.Timings.read(answer["timings"])
		rec.readModel(answer["model"])
		return rec.addOutput(resp.conn.arrival())
	}
}

// isVector reports whether v is base64, or has numbers and nothing else. Some servers write null for a NaN.
func isVector(v gjson.Result) bool {
	if v.Type == gjson.String {
		return v.Str != "" && !strings.Contains(v.Str, " ")
	}
	for _, opening := range []byte(`ntf"{`) { // of every other kind of value
		if strings.IndexByte(v.Raw, opening) >= 0 {
			return false
		}
	}
	return v.IsArray() && strings.ContainsAny(v.Raw, "0123456789")
}
