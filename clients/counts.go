package clients

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tidwall/gjson"
)

const (
	// maxUnseenTokens is more than any model adds to a prompt, or thinks in one answer.
	maxUnseenTokens = 1 << 19

	// A server may pass the limit that it was given: up to twice that, and this many more.
	overshoot = 64

	// thinkingRate bounds the tokens a second of reasoning that is neither shown nor stated.
	thinkingRate = 1000

	maxChoices = 1024
)

// usageNames holds an API's paths to the counts in its usage.
type usageNames struct{ prompt, completion, cached, reasoning string }

var chatUsage = usageNames{"prompt_tokens", "completion_tokens", "prompt_tokens_details.cached_tokens", "completion_tokens_details.reasoning_tokens"}

// readUsage stores the counts in usage, unless they only hold a place.
func (r *Record) readUsage(usage gjson.Result, names usageNames) {
	prompt, completion := usage.Get(names.prompt), usage.Get(names.completion)
	cached, reasoning := usage.Get(names.cached), usage.Get(names.reasoning)
	if !reasoning.Exists() { // SGLang's place for it
		reasoning = usage.Get("reasoning_tokens")
	}
	if completion.Exists() && isPlaceholder(prompt) && isPlaceholder(completion) && isPlaceholder(cached) && isPlaceholder(reasoning) {
		if r.Usage.Cached == nil {
			setCount(&r.Usage.Cached, cached) // a stated 0 is never evidence of a cache
		}
		return
	}
	setCount(&r.Usage.Prompt, prompt)
	setCount(&r.Usage.Completion, completion)
	setCount(&r.Usage.Cached, cached)
	setCount(&r.Usage.Reasoning, reasoning)
	r.totalTokens = int(min(max(usage.Get("total_tokens").Num, 0), math.MaxInt32))
	if completion.Exists() {
		r.countedEarly = len(r.Outputs) == 0
	}
}

// unknownCount is what some servers write for a count that they do not have.
const unknownCount = -1

func isPlaceholder(count gjson.Result) bool { return count.Num == 0 || count.Num == unknownCount }

// setCount stores v if it is a number, for checkCounts to judge. Anything else states nothing.
func setCount(to **int, v gjson.Result) {
	const largest = math.MaxInt / 2
	if v.Type == gjson.Number && v.Num != unknownCount {
		store(to, int(min(max(v.Num, -largest), largest)))
	}
}

// extras holds what a client's settings do to the size of each request.
type extras struct {
	keepsLimit bool // Request.MaxTokens is sent
	limit      int  // the greatest length in ExtraBody; 0 if there is none
	choices    int
	bytes      int
}

func readExtras(p Pathway, cfg Config) extras {
	field := p.limit
	if p.otherLimit != "" && cfg.MaxTokensField == p.otherLimit {
		field = cfg.MaxTokensField
	}
	_, replaced := cfg.ExtraBody[field]
	e := extras{keepsLimit: p.MakesTokens && !replaced, choices: 1, bytes: len(cfg.Audio)}
	for name, raw := range cfg.ExtraBody {
		e.bytes += len(raw)
		v := gjson.ParseBytes(raw)
		switch name {
		case "max_tokens", "max_completion_tokens", "max_new_tokens", "max_output_tokens", "n_predict", "min_tokens":
			if v.Float() < 0 { // no limit
				e.limit = maxUnseenTokens
			}
			e.limit = max(e.limit, int(min(max(v.Float(), 0), maxUnseenTokens)))
		case "n", "best_of", "n_cmpl":
			e.choices = max(e.choices, int(min(max(v.Float(), 1), maxChoices)))
		}
	}
	return e
}

// A requestSize bounds the counts that the answer to a request can truly have.
type requestSize struct {
	limit   int // on the tokens of one choice; 0 is none
	choices int
	bytes   int // of input
}

func (e extras) size(req Request) requestSize {
	size := requestSize{limit: e.limit, choices: e.choices, bytes: e.bytes + req.Size()}
	if req.Body != "" {
		size.choices = max(size.choices, int(min(gjson.Get(req.Body, "n").Float(), maxChoices)))
	}
	switch {
	case e.keepsLimit && req.MaxTokens <= 0:
		size.limit = 0
	case e.keepsLimit:
		size.limit = max(e.limit, req.MaxTokens)
	}
	return size
}

// checkCounts returns an error, and forgets the usage, if a count cannot be true.
func (r *Record) checkCounts(asked requestSize) error {
	u := &r.Usage
	r.addReasoningLeftOut()
	if u.Completion != nil && *u.Completion == 0 && len(r.Outputs) > 0 && (r.countedEarly || valueOf(u.Reasoning) > 0) {
		u.Completion = nil // it was stated before the output, or leaves out the reasoning that was shown
	}
	if problem := r.badCount(asked); problem != "" {
		r.Usage = Usage{}
		return &Error{Cause: CauseBadCount, Text: problem}
	}
	if r.Whole { // it has no chunks to hold them to
		return nil
	}
	r.holdCountToChunks(asked)
	r.UnseenTokens = r.unseenTokens()
	if r.isSummarised() {
		r.UnseenTokens, r.SummaryChunks = *u.Reasoning, r.reasoningChunks
	}
	return nil
}

// refute replaces the server's count of the output.
func (r *Record) refute(tokens int) {
	r.Refuted = cmp.Or(r.Refuted, r.Usage.Completion)
	r.Usage.Completion = &tokens
}

// clearlyMore reports whether there are more chunks than a count of tokens allows. A tool's name, or a mark, may have a chunk of its own.
func clearlyMore(chunks, tokens int) bool { return chunks > tokens+tokens/10+2 }

// addReasoningLeftOut completes a count of the output that lacks the reasoning which was streamed. The total shows that, or
// the reasoning is clearly more than the count, or the chunks are.
func (r *Record) addReasoningLeftOut() {
	u := &r.Usage
	if u.Completion == nil || *u.Completion < 0 || r.reasoningChunks == 0 {
		return
	}
	counted, reasoning := *u.Completion, valueOf(u.Reasoning)
	rest := r.totalTokens - valueOf(u.Prompt) - counted
	if reasoning == 0 && rest > 0 && valueOf(u.Prompt) > 0 && rest != valueOf(u.Cached) {
		reasoning = rest
	}
	hasMoreChunks := clearlyMore(len(r.Outputs), counted) && !clearlyMore(len(r.Outputs), counted+reasoning)
	if reasoning > 0 && (rest == reasoning || clearlyMore(reasoning, counted) || hasMoreChunks) {
		u.Reasoning = &reasoning
		r.refute(counted + reasoning)
	}
}

// holdCountToChunks takes each chunk for a token if the server counts fewer. The count stands if the
// chunks are single letters, as from a gateway that smooths a stream, and past any limit on tokens.
func (r *Record) holdCountToChunks(asked requestSize) {
	counted, chunks := r.Usage.Completion, len(r.Outputs)
	if counted == nil || !clearlyMore(chunks, *counted) {
		return
	}
	const longWord = 8 // letters
	inLetters := !clearlyMore(chunks, r.letters) && chunks <= longWord**counted && clearlyMore(chunks, asked.limit)
	leavesReasoningOut := r.reasoningChunks > 0 && r.reasoningChunks < chunks && chunks-r.reasoningChunks == *counted
	if !inLetters || leavesReasoningOut {
		r.refute(chunks)
	}
}

// bytesOfAToken is about what text has.
const bytesOfAToken = 4

// isSummarised reports whether the answer opens with far less reasoning than is counted, and then has text enough to time.
func (r *Record) isSummarised() bool {
	reasoning, shown := valueOf(r.Usage.Reasoning), max(r.reasoningChunks, r.reasoningBytes/bytesOfAToken)
	opens := r.reasoningChunks > 0 && r.reasoningChunks == r.lastReasoning && r.Choices == nil
	return opens && clearlyMore(reasoning, 2*shown) && r.OutputTokens() > reasoning+1 && len(r.Outputs) > r.reasoningChunks+1
}

// unseenTokens returns those of reasoning that was counted and not streamed. A model may also think within its
// content, so the chunks must be about as many as the other tokens, or their text too short for all.
func (r *Record) unseenTokens() int {
	const spare = 2
	all, reasoning, chunks := r.OutputTokens(), valueOf(r.Usage.Reasoning), len(r.Outputs)
	rest := all - reasoning
	isBesideTheCount := r.totalTokens == valueOf(r.Usage.Prompt)+all+reasoning
	if r.reasoningChunks > 0 || isBesideTheCount || rest <= 0 || chunks > rest+spare {
		return 0
	}
	shown := float64(r.textBytes-chunks*len(`""`)) / bytesOfAToken
	if clearlyMore(rest, chunks) && shown*shown > float64(rest)*float64(all) {
		return 0
	}
	return reasoning
}

func (r *Record) badCount(asked requestSize) (problem string) {
	u := r.Usage
	mostInput := float64(asked.choices) * float64(2*asked.bytes+maxUnseenTokens)
	mostReasoning := float64(asked.choices*maxUnseenTokens + r.textBytes)
	switch {
	case isOutside(u.Prompt, mostInput):
		return fmt.Sprintf("prompt_tokens is %d, for %d bytes of input", *u.Prompt, asked.bytes)
	case isOutside(u.Cached, mostInput): // not bounded by the prompt's count, which may leave them out
		return fmt.Sprintf("cached_tokens is %d, for %d bytes of input", *u.Cached, asked.bytes)
	case isOutside(u.Reasoning, mostReasoning):
		return fmt.Sprintf("reasoning_tokens is %d, which no model reaches", *u.Reasoning)
	case u.Completion == nil:
		return ""
	case *u.Completion == 0 && len(r.Outputs) > 0:
		return fmt.Sprintf("completion_tokens is 0, but %d chunks of output came", len(r.Outputs))
	case !isOutside(u.Completion, r.mostOutputTokens(asked)):
		return ""
	case asked.limit == 0:
		return fmt.Sprintf("completion_tokens is %d, but %d chunks of output came", *u.Completion, len(r.Outputs))
	}
	return fmt.Sprintf("completion_tokens is %d, but the limit was %d, and %d chunks of output came", *u.Completion, asked.limit, len(r.Outputs))
}

// mostOutputTokens adds up what the limit allows, what was shown at a token a byte, and
// hidden reasoning.
func (r *Record) mostOutputTokens(asked requestSize) float64 {
	allowed := maxUnseenTokens
	if asked.limit > 0 {
		allowed = 2*min(asked.limit, maxUnseenTokens) + overshoot
	}
	hidden := float64(valueOf(r.Usage.Reasoning))
	if hidden == 0 && len(r.Outputs) > 0 {
		hidden = thinkingRate * max(r.Outputs[0].Sub(r.Sent).Seconds(), 0)
	}
	return float64(asked.choices)*(float64(allowed)+hidden) + float64(r.textBytes)
}

func isOutside(count *int, most float64) bool {
	return count != nil && (*count < 0 || float64(*count) > most)
}

func valueOf(count *int) int {
	if count == nil {
		return 0
	}
	return *count
}
