package clients

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

func init() {
	register(Pathway{Name: "responses", Kind: Text, path: "/responses", limit: "max_output_tokens", MinTokens: 16,
		InputMember: "input", SystemMember: "instructions",
		open: func(c *Builtin) func(Request) Call { return c.responses }})
}

type responsesRequest struct {
	sampling
	MaxOutputTokens int         `json:"max_output_tokens,omitempty"`
	Store           bool        `json:"store"` // or OpenAI keeps the answer
	Input           []inputItem `json:"input"`
}

type inputItem struct {
	Type string `json:"type"` // without which llama.cpp refuses an assistant's turn
	Message
}

func (c *Builtin) responses(req Request) Call {
	if req.Body != "" {
		return c.postRecorded(req, c.pathway.limit, withDefault("store", false), readResponses)
	}
	body := responsesRequest{sampling: c.sampling(req), MaxOutputTokens: req.MaxTokens}
	body.MaxTokens, body.StreamOptions = 0, nil
	for _, m := range append(slices.Clip(req.History()), Message{"user", req.Prompt}) {
		body.Input = append(body.Input, inputItem{"message", m})
	}
	return c.post(req, c.pathway.path, "text/event-stream", encode(body), readResponses)
}

func readResponses(rec *Record, resp response) error { return readEvents(rec, resp, responseEvents{}) }

// responseEvents is the grammar of OpenAI's Responses API.
type responseEvents struct{}

var responsesUsage = usageNames{"input_tokens", "output_tokens", "input_tokens_details.cached_tokens", "output_tokens_details.reasoning_tokens"}

func (responseEvents) lastEvent() string { return "response.completed" }

func (responseEvents) read(rec *Record, event gjson.Result, a arrival) (last bool, err error) {
	switch kind := event.Get("type").Str; kind {
	case "response.output_text.delta", "response.refusal.delta", "response.function_call_arguments.delta", "response.custom_tool_call_input.delta":
		return false, rec.addDelta("content", event.Get("delta"), a)
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta", "response.reasoning.delta":
		return false, rec.addDelta("reasoning", event.Get("delta"), a)
	case "response.completed", "response.incomplete", "response.failed":
		return true, endResponse(rec, strings.TrimPrefix(kind, "response."), event.Get("response"), a)
	}
	return false, errorIn(event)
}

func endResponse(rec *Record, ending string, answer gjson.Result, a arrival) error {
	if ending == "failed" || hasContent(answer.Get("error")) {
		return &Error{Cause: CauseServer, Text: cmp.Or(errorText(answer.Raw), "response.failed")}
	}
	rec.readUsage(answer.Get("usage"), responsesUsage)
	rec.Timings.read(answer.Get("metrics"))
	return rec.addFinish(cmp.Or(answer.Get("incomplete_details.reason").Str, answer.Get("status").Str, ending), a)
}
