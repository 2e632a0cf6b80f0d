package target

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
)

func TestRequestHints(t *testing.T) {
	for _, c := range []struct {
		status       int
		error, names string
	}{
		{400, "This model's maximum context length is 4096 tokens", "the.length"},
		{422, "`inputs` must have less than 1024 tokens", "the.length"},
		{413, "", "the.length"},
		{0, "the input is too long", "the.length"},
		{400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead", "max_tokens_field"},
		{400, "Unrecognized request argument supplied: top_k", "extra_body"},
		{404, "no such model", "model"},
		{403, "", "api_key"},
		{429, "Request too large: too many tokens per minute", ""},
		{500, "out of memory", ""},
	} {
		hint := Hint(&clients.Record{Status: c.status, Cause: clients.CauseServer, Error: c.error}, "the.length")
		assert.Contains(t, hint, c.names, c.error)
		assert.Equal(t, c.names == "", hint == "", c.error)
	}
}
