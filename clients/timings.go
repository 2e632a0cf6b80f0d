package clients

import (
	"math"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"
)

// Timings holds what a server said of its own work, in milliseconds, as it said
// it: none is derived from another, and a negative one is kept. Nil means that
// the server did not say.
type Timings struct {
	QueueWait *float64 `json:"queue_wait_ms,omitempty"` // from arrival to the start of work
	Execution *float64 `json:"execution_ms,omitempty"`  // from the start of work to its end
	Total     *float64 `json:"total_ms,omitempty"`      // from arrival to the end
	TTFT      *float64 `json:"ttft_ms,omitempty"`       // from arrival to the first token, so with the queue

	Validation *float64 `json:"validation_ms,omitempty"` // before the queue, and part of Total
	Prompt     *float64 `json:"prompt_ms,omitempty"`     // from the start of work to the first token, so without the queue
	Decode     *float64 `json:"decode_ms,omitempty"`     // from the first token to the last

	// Tokenization is TEI's, and part of Total. It, QueueWait and Execution are then means over the inputs of a batch.
	Tokenization *float64 `json:"tokenization_ms,omitempty"`

	TokensPerS       *float64 `json:"tokens_per_s,omitempty"`        // over Execution, so with the prompt
	DecodeTokensPerS *float64 `json:"decode_tokens_per_s,omitempty"` // over Decode
}

// field maps the names that servers use to the figure that each one is.
func (t *Timings) field(name string) **float64 {
	switch name {
	case "queue_wait_ms", "queue_time_ms":
		return &t.QueueWait
	case "execution_ms":
		return &t.Execution
	case "total_ms":
		return &t.Total
	case "ttft_ms":
		return &t.TTFT
	case "prompt_ms", "time_to_first_token_ms": // vLLM's leaves the queue out
		return &t.Prompt
	case "predicted_ms", "generation_time_ms":
		return &t.Decode
	case "tokens_per_s", "tokens_per_second":
		return &t.TokensPerS
	case "predicted_per_second":
		return &t.DecodeTokensPerS
	}
	return nil
}

// largestTiming is far beyond any real figure, and keeps sums finite.
const largestTiming = 1e12

func (t *Timings) set(name string, v gjson.Result) {
	if v.Type != gjson.Number || math.Abs(v.Num) > largestTiming {
		return
	}
	if to := t.field(name); to != nil {
		store(to, v.Num)
	}
}

func (t *Timings) read(object gjson.Result) {
	oneToken := false
	object.ForEach(func(name, v gjson.Result) bool {
		t.set(name.Str, v)
		oneToken = oneToken || name.Str == "predicted_n" && v.Num <= 1
		return true
	})
	if oneToken {
		t.DecodeTokensPerS = nil // llama.cpp claims a million a second for a single token
	}
}

// readHeader takes the timings that TGI and TEI put in headers.
func (t *Timings) readHeader(h http.Header) {
	read := func(name string) *float64 {
		if text := h.Get(name); text != "" {
			if v, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(v) <= largestTiming {
				return new(v)
			}
		}
		return nil
	}
	t.QueueWait, t.Execution = read("X-Queue-Time"), read("X-Inference-Time")
	t.Total, t.Validation = read("X-Total-Time"), read("X-Validation-Time")
	t.Tokenization = read("X-Tokenization-Time")
}
