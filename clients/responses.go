package clients

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/escape"
)

func init() {
	register(Pathway{Name: "responses", Kind: Text, TakesIgnoreEOS: true, TakesImages: true, path: "/responses", limit: "max_output_tokens", MinTokens: 16,
		InputMember: "input", SystemMember: "instructions",
		open: func(c *Builtin) func(Request) Call { return c.responses }})
}

type responsesRequest struct {
	sampling
	Input           []turn `json:"input"`
	MaxOutputTokens int    `json:"max_output_tokens,omitempty"`
	Store           bool   `json:"store"` // or OpenAI keeps the answer
}

func (c *Builtin) responses(req Request) Call {
	read := c.readerOf(readResponses, readWholeResponse)
	if req.Body != "" {
		return c.postRecorded(req, c.pathway.limit, withDefault("store", false), read)
	}
	body := responsesRequest{sampling: c.sampling(req), MaxOutputTokens: req.MaxTokens}
	body.MaxTokens, body.StreamOptions = 0, nil
	// Without a type llama.cpp refuses an assistant's turn.
	body.Input = turnsOf(req, "message", "input_text", func(url string) part[string] { return part[string]{Type: "input_image", ImageURL: url, Detail: "auto"} })
	return c.post(req, c.pathway.path, c.accepts(), encode(body), read)
}

func readWholeResponse(rec *Record, answer gjson.Result, a arrival) (err error) {
	var g responseEvents
	for _, item := range answer.Get("output").ForEach {
		err = cmp.Or(err, g.addItem(rec, item, a))
	}
	return cmp.Or(endResponse(rec, cmp.Or(answer.Get("status").Str, "completed"), answer, a), err)
}

func readResponses(rec *Record, resp response) error {
	return readEvents(rec, resp, new(responseEvents))
}

// responseEvents is the grammar of OpenAI's Responses API. A part of an answer that had no deltas
// counts as one chunk, when it is done.
type responseEvents struct {
	streamed [partKinds]bool
	counted  bool // the item under way has had a whole part, which its own end repeats
}

type partKind int

const (
	textPart partKind = iota
	reasoningPart
	callPart
	partKinds
)

func (k partKind) name() string { return [...]string{"content", "reasoning", "content"}[k] }

var responsesUsage = usageNames{"input_tokens", "output_tokens", "input_tokens_details.cached_tokens", "output_tokens_details.reasoning_tokens"}

func (*responseEvents) lastEvent() string { return "response.completed" }

func (g *responseEvents) read(rec *Record, event gjson.Result, a arrival) (last bool, err error) {
	switch kind := event.Get("type").Str; kind {
	case "response.output_text.delta", "response.refusal.delta":
		return false, g.addDelta(rec, textPart, event, a)
	case "response.function_call_arguments.delta", "response.custom_tool_call_input.delta", "response.mcp_call_arguments.delta":
		return false, g.addDelta(rec, callPart, event, a)
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta", "response.reasoning.delta":
		return false, g.addDelta(rec, reasoningPart, event, a)
	case "response.output_text.done", "response.refusal.done":
		return false, g.addDone(rec, textPart, textIn(event), a)
	case "response.function_call_arguments.done":
		return false, g.addDone(rec, callPart, textIn(event), a)
	case "response.output_item.done":
		return false, g.addItem(rec, event.Get("item"), a)
	case "response.completed", "response.incomplete", "response.failed":
		answer := event.Get("response")
		if len(rec.Outputs) == 0 {
			for _, item := range answer.Get("output").ForEach {
				err = cmp.Or(err, g.addItem(rec, item, a))
			}
		}
		return true, cmp.Or(endResponse(rec, strings.TrimPrefix(kind, "response."), answer, a), err)
	default:
		if text := event.Get("delta").Str; text != "" {
			rec.addUnknown(kind, text, a)
			return false, rec.addOther(a)
		}
	}
	return false, errorIn(event)
}

func (g *responseEvents) addDelta(rec *Record, kind partKind, event gjson.Result, a arrival) error {
	delta := event.Get("delta")
	g.streamed[kind] = g.streamed[kind] || delta.Str != ""
	return rec.addDelta(kind.name(), delta, a)
}

func (g *responseEvents) addDone(rec *Record, kind partKind, text gjson.Result, a arrival) error {
	if g.streamed[kind] || text.Str == "" {
		return nil
	}
	g.counted = true
	return rec.addWhole(kind.name(), text, a)
}

func (g *responseEvents) addItem(rec *Record, item gjson.Result, a arrival) (err error) {
	switch kind := item.Get("type"); {
	case g.counted:
	case kind.Str == "message":
		err = g.addDone(rec, textPart, textIn(item), a)
	case kind.Str == "reasoning":
		err = g.addDone(rec, reasoningPart, textIn(item), a)
	case strings.HasSuffix(kind.Str, "_call"): // which may have no arguments
		err = g.addDone(rec, callPart, kind, a)
	}
	g.counted = false
	return err
}

func endResponse(rec *Record, ending string, answer gjson.Result, a arrival) error {
	if ending == "failed" || hasContent(answer.Get("error")) {
		return &Error{Cause: CauseServer, Text: cmp.Or(escape.ServerWords(answer.Raw), "response.failed")}
	}
	rec.readUsage(answer.Get("usage"), responsesUsage)
	rec.Timings.read(answer.Get("metrics"))
	rec.readModel(answer.Get("model"))
	return rec.addFinish(cmp.Or(answer.Get("incomplete_details.reason").Str, answer.Get("status").Str, ending), a)
}
