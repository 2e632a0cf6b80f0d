package clients

import (
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/escape"
)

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
	reason = strings.ToLower(reason)
	switch {
	case reason == "" || reason == "null" || reason == "none": // some servers quote the null of an unfinished choice
		return noFinish
	case slices.Contains(usualFinishes, reason):
		return usualFinish
	}
	for _, word := range failureWords {
		if strings.Contains(reason, word) {
			return failedFinish
		}
	}
	return unknownFinish
}

// addFinish notes the finish reason of one choice, and returns an error if it is a failure.
func (r *Record) addFinish(reason string, a arrival) error {
	reason = reason[:min(len(reason), maxErrorText)]
	kind := kindOfFinish(reason)
	if kind == noFinish {
		return nil
	}
	r.FinishedAt = a.at
	if reason != r.FinishReason && kind >= kindOfFinish(r.FinishReason) {
		r.FinishReason = strings.Clone(reason)
	}
	if kind == failedFinish {
		return &Error{Cause: CauseAborted, Text: "the answer ended with the finish reason " + r.FinishReason}
	}
	return nil
}

// safeFinish returns a finish reason that is short, and holds no secret.
func (c *Builtin) safeFinish(reason string) string {
	if kindOfFinish(reason) <= usualFinish {
		return reason
	}
	return escape.Cut(c.hider.HideTruncated(reason), maxFinishReason)
}

// UnknownFinish reports whether the finish reason is neither a usual good one nor a
// known failure. That holds for content_filter.
func (r *Record) UnknownFinish() bool { return kindOfFinish(r.FinishReason) == unknownFinish }
