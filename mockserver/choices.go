package mockserver

import (
	"cmp"
	"fmt"
	"strings"
)

// textOptions holds the members that chat and completions requests share.
type textOptions struct {
	Model               string `json:"model"`
	Stream              bool   `json:"stream"`
	MaxTokens           *int   `json:"max_tokens"`
	MaxCompletionTokens *int   `json:"max_completion_tokens"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

// A dialect is the wording of an API whose answers have choices.
type dialect struct {
	chunkObject, wholeObject string
	chunk                    func(first bool) string // the members of a streamed choice
	message                  func(text string) string
	includeUsage             bool
}

func (x *exchange) answerChoices(d dialect, opts textOptions, prompt string) error {
	d.includeUsage = opts.StreamOptions.IncludeUsage
	return x.answerText(question{model: opts.Model, prompt: prompt, limit: cmp.Or(opts.MaxCompletionTokens, opts.MaxTokens), stream: opts.Stream}, d)
}

func usage(t tally) string {
	counts := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d`, t.prompt, t.output, t.prompt+t.output)
	if !t.ofEngine {
		return counts + "}"
	}
	return fmt.Sprintf(`%s,"prompt_tokens_details":{"cached_tokens":%d}},"timings":%s`, counts, t.cached, t.timings)
}

func envelope(object, members string) string {
	return `{"id":"tare","object":"` + object + `","created":0,"model":"` + Model + `",` + members + `}`
}

const finished = `,"finish_reason":"length"`

func (d dialect) whole(t tally) []byte {
	return []byte(envelope(d.wholeObject, `"choices":[{"index":0,`+d.message(strings.TrimSpace(t.text()))+finished+`}],`+usage(t)))
}

func (d dialect) event(first bool, finish string) []byte {
	return []byte("data: " + envelope(d.chunkObject, `"choices":[{"index":0,`+d.chunk(first)+finish+`}]`) + "\n\n")
}

// tokens has an event for each token and no other, so that any client counts the same chunks. On a
// schedule, those in the middle hold nothing but their token.
func (d dialect) tokens(t tally) reel {
	r := reel{first: d.event(true, ""), middle: d.event(false, ""), last: d.event(false, finished), only: d.event(true, finished)}
	if !t.ofEngine {
		r.middle = []byte(`data: {"choices":[{"index":0,` + d.chunk(false) + "}]}\n\n")
	}
	return r
}

func (d dialect) tail(t tally) []byte {
	const done = "data: [DONE]\n\n"
	if !d.includeUsage {
		return []byte(done)
	}
	return []byte("data: " + envelope(d.chunkObject, `"choices":[],`+usage(t)) + "\n\n" + done)
}
