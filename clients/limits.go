package clients

import "fmt"

// Limits on what a server may send. Past one, the request fails with CauseLimit.
const (
	maxHeader       = 1 << 20  // status line and headers
	maxEvent        = 8 << 20  // one line, event or WebSocket message
	maxJSONBody     = 16 << 20 // an answer that is read whole
	maxVector       = 1 << 20  // more for each input of an embeddings request: 32,768 dimensions, as text
	maxStream       = 1 << 30  // all the bytes of one answer, before and after gzip
	maxChunks       = 1 << 17  // chunks of one answer, or twice the tokens asked for if that is more
	maxErrorBody    = 64 << 10 // read from a refusal; the rest is dropped
	maxErrorText    = 2 << 10  // kept of any error; the rest is cut
	maxFinishReason = 64       // kept of a finish reason
)

func pastLimit(what string, limit int) error {
	return &Error{Cause: CauseLimit, Text: fmt.Sprintf("%s is past the limit of %d MiB", what, limit>>20)}
}
