package target

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
)

func TestRequestHints(t *testing.T) {
	conn := &Conn{names: SettingNames{Prompt: "the.length", Answer: "the.limit"}, pinned: true, pathway: clients.Pathway{TakesIgnoreEOS: true}, product: unknownProduct}
	for _, c := range []struct {
		status       int
		error, names string
	}{
		{400, "This model's maximum context length is 4096 tokens", "the.length"},
		{422, "`inputs` must have less than 1024 tokens", "the.length"},
		{413, "413 Request Entity Too Large: nginx", "client_max_body_size"},
		{500, "input (1502 tokens) is too large to process. increase the physical batch size (current batch size: 512)", ""},
		{413, "batch size 64 > maximum allowed batch size 32", ""},
		{400, "prompt is too long: 210000 tokens > 200000 maximum", "the.length"},
		{400, "image is too large", ""},
		{422, "`temperature` must be strictly positive", `refuses temperature: set extra_body to {"temperature":null}`},
		{0, "the input is too long", "the.length"},
		{400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead", "max_tokens_field"},
		{400, "Unrecognized request argument supplied: top_k", "extra_body"},
		{400, "Unrecognized request argument supplied: top_k", `{"ignore_eos":null,"top_k":null}`},
		{422, "Extra inputs are not permitted", `{"ignore_eos":null,"top_k":null}`},
		{400, "stream_options is not supported", `refuses stream_options: set extra_body to {"stream_options":null}`},
		{400, "'temperature' does not support 0", `{"ignore_eos":null,"temperature":null,"top_k":null}, max_tokens_field to max_completion_tokens, the.limit to 2048`},
		{500, "the temperature of GPU 0 is too high", ""},
		{404, "no such model", "model"},
		{403, "", "api_key"},
		{429, "Request too large: too many tokens per minute", ""},
		{500, "out of memory", ""},
	} {
		hint := conn.Hint(&clients.Record{Status: c.status, Cause: clients.CauseServer, Error: c.error})
		assert.Contains(t, hint, c.names, c.error)
		assert.Equal(t, c.names == "", hint == "", c.error)
	}
}

func TestAdviceNamesTheServer(t *testing.T) {
	for want, listing := range map[string]clients.Listing{
		"OLLAMA_CONTEXT_LENGTH": {Models: []clients.Model{{ID: "llama3:8b", OwnedBy: "library"}}},
		"num_ctx":               {Models: []clients.Model{{ID: "me/mine:latest", OwnedBy: "me"}}},
		"--ctx-size":            {Server: "llama.cpp"},
		"--max-model-len":       {Models: []clients.Model{{OwnedBy: "vllm"}}},
		"--context-length":      {Models: []clients.Model{{OwnedBy: "sglang"}}},
		"start the server":      {Models: []clients.Model{{OwnedBy: "system"}}},
	} {
		assert.Contains(t, (&Conn{product: identify(listing)}).LargerContext(), want)
	}
	assert.Empty(t, (&Conn{product: ollama}).CountHint())
	assert.NotContains(t, (&Conn{product: vLLM}).CountHint(), "SGLang")
}

func TestBackoffIsBounded(t *testing.T) {
	waits := func(rec clients.Record, between *clients.Record) (n int) {
		var b Backoff
		for ; n < 100; n++ {
			if _, again := b.Wait(&rec); !again {
				break
			}
			if between != nil {
				b.Wait(between)
			}
		}
		return n
	}
	assert.Equal(t, 5, waits(clients.Record{Status: 429, RetryAfter: time.Second}, nil), "in a row")
	assert.Equal(t, 10, waits(clients.Record{Status: 429, RetryAfter: 30 * time.Second}, &clients.Record{}), "in all")
	assert.Zero(t, waits(clients.Record{Status: 429, RetryAfter: time.Hour}, nil))
	assert.Zero(t, waits(clients.Record{Status: 429}, nil))
	assert.Zero(t, waits(clients.Record{Status: 500, RetryAfter: time.Second}, nil))
}
