package clients

import "strings"

// postRecorded sends Request.Body, with the length limit in the named member, once adjust has made it
// what the API needs.
func (c *Builtin) postRecorded(req Request, limitMember string, adjust func(members), read func(*Record, response) error) Call {
	if _, ok := parseObject(req.Body); !ok {
		return failing("the request's Body is not a JSON object")
	}
	body := membersOf(bytesOf(strings.TrimSpace(req.Body)))
	body["model"] = encode(c.modelOf(req))
	if c.pathway.MakesTokens {
		body["stream"] = encode(c.streams())
	}
	if c.pathway.MakesTokens && req.MaxTokens > 0 {
		delete(body, "max_tokens")
		delete(body, "max_completion_tokens")
		delete(body, "max_output_tokens")
		body[limitMember] = encode(req.MaxTokens)
	}
	adjust(body)
	return c.post(req, c.pathway.path, c.accepts(), body.encode(), read)
}

// withUsage asks a stream for its counts. Servers refuse that member beside a whole answer.
func (c *Builtin) withUsage(body members) {
	delete(body, "stream_options")
	if c.streams() {
		body["stream_options"] = encode(streamOptions{IncludeUsage: true})
	}
}

// withDefault returns what gives a body a member that it lacks.
func withDefault[T any](name string, value T) func(members) {
	return func(body members) {
		if stated := string(body[name]); stated == "" || stated == "null" {
			body[name] = encode(value)
		}
	}
}
