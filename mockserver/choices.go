package mockserver

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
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
	idPrefix                 string
	chunkObject, wholeObject string
	chunk                    func(first bool) string // the members of a streamed choice
	message                  func(text string) string

	// Of one answer.
	includeUsage bool
	id           string
	created      string
}

func (x *exchange) answerChoices(d dialect, opts textOptions, prompt string) error {
	d.includeUsage = opts.StreamOptions.IncludeUsage
	d.id = fmt.Sprintf("%s-%016x%016x", d.idPrefix, rand.Uint64(), rand.Uint64())
	d.created = strconv.FormatInt(time.Now().Unix(), 10)
	return x.answerText(question{model: opts.Model, prompt: prompt, limit: cmp.Or(opts.MaxCompletionTokens, opts.MaxTokens), stream: opts.Stream}, d)
}

func usage(t tally) string {
	counts := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d`, t.prompt, t.output, t.prompt+t.output)
	if !t.ofEngine {
		return counts + "}"
	}
	return fmt.Sprintf(`%s,"prompt_tokens_details":{"cached_tokens":%d}},"timings":%s`, counts, t.cached, t.timings)
}

func (d dialect) envelope(object, members string) string {
	return `{"id":"` + d.id + `","object":"` + object + `","created":` + d.created + `,"model":"` + Model + `",` + members + `}`
}

// The last members of a choice.
const (
	unfinished = `,"logprobs":null,"finish_reason":null`
	finished   = `,"logprobs":null,"finish_reason":"length"`
)

func (d dialect) whole(t tally) []byte {
	return []byte(d.envelope(d.wholeObject, `"choices":[{"index":0,`+d.message(strings.TrimSpace(t.text()))+finished+`}],`+usage(t)))
}

func (d dialect) event(first bool, finish string) []byte {
	return []byte("data: " + d.envelope(d.chunkObject, `"choices":[{"index":0,`+d.chunk(first)+finish+`}]`) + "\n\n")
}

// tokens has an event for each token and no other, so that any client counts the same chunks.
// Each has the members, and so the size, of one from vLLM.
func (d dialect) tokens(tally) reel {
	return reel{first: d.event(true, unfinished), middle: d.event(false, unfinished), last: d.event(false, finished), only: d.event(true, finished)}
}

func (d dialect) tail(t tally) []byte {
	const done = "data: [DONE]\n\n"
	if !d.includeUsage {
		return []byte(done)
	}
	return []byte("data: " + d.envelope(d.chunkObject, `"choices":[],`+usage(t)) + "\n\n" + done)
}
