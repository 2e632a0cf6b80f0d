package clients

import (
	"context"
	"encoding/json"
)

// postRecorded sends Request.Body as a stream, with the length limit in the named member.
func (c *Builtin) postRecorded(req Request, path, limitMember string) Call {
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(req.Body), &members); err != nil || members == nil {
		return func(context.Context, *Record) error {
			return &Error{Cause: CauseOther, Text: "the request's Body is not a JSON object"}
		}
	}
	members["model"] = encode(c.cfg.Model)
	members["stream"] = encode(true)
	members["stream_options"] = encode(streamOptions{IncludeUsage: true})
	if req.MaxTokens > 0 {
		delete(members, "max_tokens")
		delete(members, "max_completion_tokens")
		members[limitMember] = encode(req.MaxTokens)
	}
	return c.post(req, path, "text/event-stream", encode(members), readTextStream)
}
