package clients

import "strings"

// A finishKind sorts finish reasons. Among the choices of an answer, the greatest wins.
type finishKind int

const (
	noFinish finishKind = iota
	usualFinish
	unknownFinish
	failedFinish
)

var usualFinishes = []string{
	"stop", "length", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "max_tokens", "end_turn",
	"tool_use", "tool_call", "model_length", "max_length", "max_output_tokens", "max_new_tokens", "stop_word", "stop_words",
	"stop_token", "end_id", "end", "complete", "completed", "finished", "done", "normal",
}

// failureWords are looked for within a reason, since servers write "abort", "aborted",
// "FINISH_ABORT" and "network_error".
var failureWords = []string{
	"abort", "error", "cancel", "fail", "insufficient", "timeout", "timed_out", "overload", "preempt", "interrupt", "out_of_memory",
}

func kindOfFinish(reason string) finishKind {
	if reason == "" {
		return noFinish
	}
	reason = strings.ToLower(reason)
	for _, usual := range usualFinishes {
		if reason == usual {
			return usualFinish
		}
	}
	for _, word := range failureWords {
		if strings.Contains(reason, word) {
			return failedFinish
		}
	}
	return unknownFinish
}

// UnknownFinish reports whether the finish reason is neither a usual good one nor a
// known failure. That holds for content_filter.
func (r *Record) UnknownFinish() bool { return kindOfFinish(r.FinishReason) == unknownFinish }
