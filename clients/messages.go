package clients

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

func init() {
	register(Pathway{Name: "messages", Kind: Text, TakesImages: true, path: "/messages", limit: "max_tokens", sign: signMessages,
		InputMember: "messages", SystemMember: "system",
		open: func(c *Builtin) func(Request) Call { return c.messages }})
}

func signMessages(h http.Header, key string) {
	h.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		h.Set("X-Api-Key", key)
	}
}

// messagesLimit stands for none, since the API needs one.
const messagesLimit = 4096

type messagesRequest struct {
	sampling
	System   []contentBlock `json:"system,omitempty"`
	Messages []blockMessage `json:"messages"`
}

type blockMessage struct {
	Role    string         `json:"role"`
	Content []contentBlock `json:"content"`
}

type contentBlock struct {
	Type         string       `json:"type"`
	Text         *string      `json:"text,omitempty"`
	Source       *imageSource `json:"source,omitempty"`
	CacheControl cacheControl `json:"cache_control,omitzero"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

type cacheControl struct {
	Type string `json:"type"`
}

// messages asks for the system prompt and the whole input to be cached, as other APIs do unasked.
func (c *Builtin) messages(req Request) Call {
	read := c.readerOf(readMessages, readWholeMessage)
	if req.Body != "" {
		return c.postRecorded(req, c.pathway.limit, withDefault(c.pathway.limit, messagesLimit), read)
	}
	body, cached := messagesRequest{sampling: c.sampling(req)}, cacheControl{"ephemeral"}
	body.MaxTokens, body.StreamOptions = cmp.Or(req.MaxTokens, messagesLimit), nil
	for _, m := range req.History() {
		block := contentBlock{Type: "text", Text: &m.Content}
		if m.Role == "system" {
			body.System = append(body.System, block)
		} else {
			body.Messages = append(body.Messages, blockMessage{m.Role, []contentBlock{block}})
		}
	}
	if n := len(body.System); n > 0 {
		body.System[n-1].CacheControl = cached
	}
	last := []contentBlock{{Type: "text", Text: &req.Prompt, CacheControl: cached}}
	for _, image := range req.Images() {
		last = append(last, contentBlock{Type: "image", Source: &imageSource{"base64", image.MediaType, req.long.mark(image.base64())}})
	}
	body.Messages = append(body.Messages, blockMessage{"user", last})
	return c.post(req, c.pathway.path, c.accepts(), encode(body), read)
}

func readWholeMessage(rec *Record, answer gjson.Result, a arrival) error {
	var g messageEvents
	err := errorIn(answer)
	for _, block := range answer.Get("content").ForEach {
		err = cmp.Or(err, g.startBlock(rec, block, a), g.stopBlock(rec, a))
	}
	rec.readModel(answer.Get("model"))
	return cmp.Or(err, g.end(rec, answer.Get("usage"), answer.Get("stop_reason").Str, a))
}

func readMessages(rec *Record, resp response) error { return readEvents(rec, resp, new(messageEvents)) }

// messageEvents is the grammar of Anthropic's Messages API.
type messageEvents struct {
	plain, written *int // the latest counts of the two parts of the prompt that were not read from the cache

	ending bool // a message_delta came, which is where the stop reason belongs

	inCall        bool // the block under way calls a tool
	outputsBefore int  // that block
}

func (*messageEvents) lastEvent() string { return "message_stop" }

func (g *messageEvents) read(rec *Record, event gjson.Result, a arrival) (last bool, err error) {
	switch event.Get("type").Str {
	case "content_block_delta":
		return false, readBlockDelta(rec, event.Get("delta"), a)
	case "content_block_start":
		return false, g.startBlock(rec, event.Get("content_block"), a)
	case "content_block_stop":
		return false, g.stopBlock(rec, a)
	case "message_start": // whose count of the output only holds a place
		rec.readModel(event.Get("message.model"))
		g.readInput(rec, event.Get("message.usage"))
		return false, nil
	case "message_delta":
		return false, g.end(rec, event.Get("usage"), event.Get("delta.stop_reason").Str, a)
	case "message_stop":
		if g.ending && rec.FinishReason == "" { // as vLLM ends a request that it aborts
			return true, &Error{Cause: CauseAborted, Text: "the answer ended with no stop_reason"}
		}
		return true, nil
	}
	return false, errorIn(event)
}

// startBlock takes the text of a block that comes with its start.
func (g *messageEvents) startBlock(rec *Record, block gjson.Result, a arrival) error {
	kind := block.Get("type").Str
	g.inCall, g.outputsBefore = strings.HasSuffix(kind, "tool_use"), len(rec.Outputs)
	switch text := block.Get("text"); {
	case kind == "text" && text.Str != "":
		return rec.addWhole("content", text, a)
	case kind == "thinking" && block.Get("thinking").Str != "":
		return rec.addWhole("reasoning", block.Get("thinking"), a)
	}
	return nil
}

// stopBlock takes a call with no arguments, or with all of them in its start, for one output.
func (g *messageEvents) stopBlock(rec *Record, a arrival) error {
	if g.inCall && len(rec.Outputs) == g.outputsBefore {
		return rec.addWhole("content", gjson.Parse(`"{}"`), a)
	}
	return nil
}

func (g *messageEvents) end(rec *Record, usage gjson.Result, reason string, a arrival) error {
	g.readInput(rec, usage)
	if output := usage.Get("output_tokens"); !isPlaceholder(output) {
		setCount(&rec.Usage.Completion, output)
	}
	setCount(&rec.Usage.Reasoning, usage.Get("output_tokens_details.thinking_tokens"))
	g.ending = true
	return rec.addFinish(reason, a)
}

func readBlockDelta(rec *Record, delta gjson.Result, a arrival) error {
	switch kind := delta.Get("type").Str; kind {
	case "text_delta":
		return rec.addDelta("content", delta.Get("text"), a)
	case "thinking_delta":
		return rec.addDelta("reasoning", delta.Get("thinking"), a)
	case "input_json_delta":
		return rec.addDelta("content", delta.Get("partial_json"), a)
	case "signature_delta", "citations_delta":
	default:
		if text := textIn(delta); text.Exists() {
			rec.addUnknown(kind, text.Str, a)
			return rec.addOther(a)
		}
	}
	return nil
}

// readInput takes running totals. Counts that are all 0 only hold a place.
func (g *messageEvents) readInput(rec *Record, usage gjson.Result) {
	plain, written, read := usage.Get("input_tokens"), usage.Get("cache_creation_input_tokens"), usage.Get("cache_read_input_tokens")
	if isPlaceholder(plain) && isPlaceholder(written) && isPlaceholder(read) {
		return
	}
	setCount(&g.plain, plain)
	setCount(&g.written, written)
	setCount(&rec.Usage.Cached, read)
	store(&rec.Usage.Prompt, valueOf(g.plain)+valueOf(g.written)+valueOf(rec.Usage.Cached))
}
