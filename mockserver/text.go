package mockserver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	token      = "tok "
	mostTokens = 1 << 20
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

// A dialect words the answers of one text pathway.
type dialect struct {
	chunkObject, wholeObject string
	chunk                    func(first bool) string // the members of a streamed choice
	whole                    func(text string) string
}

// answerText serves a text request from the engine, or else on the Text schedule.
func (x *exchange) answerText(d dialect, opts textOptions, prompt string) error {
	tokens := *cmp.Or(opts.MaxCompletionTokens, opts.MaxTokens, new(max(x.cfg.Text.Chunks, 1)))
	if err := require(
		need{opts.Model != "", "a model"},
		need{prompt != "", "a prompt that is not empty"},
		need{tokens >= 1 && tokens <= mostTokens, fmt.Sprintf("a length limit from 1 to %d", mostTokens)},
	); err != nil {
		return err
	}
	if x.engine != nil {
		return x.engine.answer(x, d, opts, prompt, tokens)
	}
	x.accept()
	s := Schedule{First: x.cfg.Text.First, Gap: x.cfg.Text.Gap, Chunks: tokens}
	trailer := usage(countWords(prompt), tokens, "")
	if !opts.Stream {
		return x.whole(s.First, x.received, d.wholeBody(tokens, trailer))
	}
	return x.stream("text/event-stream", s, x.received, d.reel(opts, trailer))
}

func countWords(text string) (n int) {
	for range strings.FieldsSeq(text) {
		n++
	}
	return n
}

func usage(prompt, completion int, details string) string {
	return fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d%s}`, prompt, completion, prompt+completion, details)
}

func envelope(object, members string) string {
	return `{"id":"tare","object":"` + object + `","created":0,"model":"` + Model + `",` + members + `}`
}

func (d dialect) wholeBody(tokens int, trailer string) []byte {
	text := strings.TrimSpace(strings.Repeat(token, tokens))
	return []byte(envelope(d.wholeObject, `"choices":[{"index":0,`+d.whole(text)+`,"finish_reason":"length"}],`+trailer))
}

func (d dialect) event(first bool, finish string) []byte {
	return []byte("data: " + envelope(d.chunkObject, `"choices":[{"index":0,`+d.chunk(first)+finish+`}]`) + "\n\n")
}

// bare is an event with nothing but its token, for the middle of an answer.
func (d dialect) bare() []byte {
	return []byte(`data: {"choices":[{"index":0,` + d.chunk(false) + "}]}\n\n")
}

// tail returns what follows the last token.
func (d dialect) tail(opts textOptions, trailer string) []byte {
	const done = "data: [DONE]\n\n"
	if !opts.StreamOptions.IncludeUsage {
		return []byte(done)
	}
	return []byte("data: " + envelope(d.chunkObject, `"choices":[],`+trailer) + "\n\n" + done)
}

const finished = `,"finish_reason":"length"`

// reel has an event for each token and no other, so that any client counts the same chunks.
func (d dialect) reel(opts textOptions, trailer string) reel {
	tail := d.tail(opts, trailer)
	return reel{
		first: d.event(true, ""), middle: d.bare(),
		last: slices.Concat(d.event(false, finished), tail), only: slices.Concat(d.event(true, finished), tail),
	}
}
