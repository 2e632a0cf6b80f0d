package mockserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

var _ = register(route{pathway: "responses", method: http.MethodPost, path: "/v1/responses", serve: serveResponses})

type responsesRequest struct {
	Model           string `json:"model"`
	Stream          bool   `json:"stream"`
	MaxOutputTokens *int   `json:"max_output_tokens"`
	MaxTokens       *int   `json:"max_tokens"`
	Instructions    string `json:"instructions"`
	Input           items  `json:"input"`
}

// items is a string, or a list of messages, calls of tools and their results.
type items string

func (in *items) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(in))
	}
	var list []part
	err := json.Unmarshal(data, &list)
	var texts []string
	for _, item := range list {
		texts = append(texts, item.text())
	}
	*in = items(strings.Join(texts, "\n"))
	return err
}

func serveResponses(x *exchange) error {
	const leastLimit = 16
	req, err := readJSON[responsesRequest](x)
	if err != nil {
		return err
	}
	if err := require(
		need{req.Input != "", "an input that is not empty"},
		need{req.MaxTokens == nil, "the length limit in max_output_tokens"},
		need{req.MaxOutputTokens == nil || *req.MaxOutputTokens >= leastLimit, fmt.Sprintf("max_output_tokens of at least %d", leastLimit)},
	); err != nil {
		return err
	}
	q := question{model: req.Model, prompt: req.Instructions + "\n" + string(req.Input), limit: req.MaxOutputTokens, stream: req.Stream}
	return x.answerText(q, responseEvents{capped: q.limit != nil})
}

// responseEvents is the wording of OpenAI's Responses API.
type responseEvents struct{ capped bool }

const partPlace = `"item_id":"msg_tare","output_index":0,"content_index":0`

func outputPart(text string) string {
	return `{"type":"output_text","annotations":[],"text":"` + text + `"}`
}

func outputItem(status, parts string) string {
	return `{"id":"msg_tare","type":"message","role":"assistant","status":"` + status + `","content":[` + parts + `]}`
}

func responseObject(status, item, more string) string {
	return `{"id":"resp_tare","object":"response","created_at":0,"model":"` + Model + `","status":"` + status + `","output":[` + item + `]` + more + `}`
}

func (w responseEvents) status() string {
	if w.capped {
		return "incomplete"
	}
	return "completed"
}

func (responseEvents) tokens(tally) reel {
	opening := typedEvent("response.created", `"response":`+responseObject("in_progress", "", "")) +
		typedEvent("response.output_item.added", `"output_index":0,"item":`+outputItem("in_progress", "")) +
		typedEvent("response.content_part.added", partPlace+`,"part":`+outputPart(""))
	return opened(opening, typedEvent("response.output_text.delta", partPlace+`,"delta":"`+token+`"`))
}

func (w responseEvents) tail(t tally) []byte {
	part := outputPart(t.text())
	return []byte(typedEvent("response.output_text.done", partPlace+`,"text":"`+t.text()+`"`) +
		typedEvent("response.content_part.done", partPlace+`,"part":`+part) +
		typedEvent("response.output_item.done", `"output_index":0,"item":`+outputItem(w.status(), part)) +
		typedEvent("response."+w.status(), `"response":`+string(w.whole(t))))
}

func (w responseEvents) whole(t tally) []byte {
	more := fmt.Sprintf(`,"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d}`,
		t.prompt, t.cached, t.output, t.prompt+t.output)
	if w.capped {
		more += `,"incomplete_details":{"reason":"max_output_tokens"}`
	}
	if t.ofEngine {
		more += `,"metrics":` + t.timings
	}
	return []byte(responseObject(w.status(), outputItem(w.status(), outputPart(t.text())), more))
}
