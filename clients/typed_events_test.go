package clients

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// events gives each event a millisecond of its own.
func events(data ...string) []write {
	writes := []write{{0, plainHead}}
	for i, d := range data {
		writes = append(writes, write{time.Duration(i+1) * time.Millisecond, "data: " + d + "\n\n"})
	}
	return writes
}

func TestWhatTypedEventsComeTo(t *testing.T) {
	const (
		created = `{"type":"response.created","response":{"error":null}}`
		text    = `{"type":"response.output_text.delta","delta":"a"}`
		start   = `{"type":"message_start","message":{"usage":{"input_tokens":3,"cache_creation_input_tokens":40,"cache_read_input_tokens":500,"output_tokens":1}}}`
		block   = `{"type":"content_block_delta","delta":{"type":"text_delta","text":"a"}}`
		stop    = `{"type":"message_stop"}`
	)
	for name, c := range map[string]struct {
		read          reader
		events        []string
		outputs       []float64
		usage         Usage
		finish, error string
	}{
		"a capped response": {read: readResponses, events: []string{
			created, `{"type":"response.output_text.delta","delta":""}`, `{"type":"response.reasoning_text.delta","delta":"a"}`, text,
			`{"type":"response.output_text.done","text":"a"}`,
			`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"},"usage":{"input_tokens":9,"output_tokens":16,"output_tokens_details":{"reasoning_tokens":7}}}}`,
		}, outputs: []float64{3, 4}, usage: Usage{Prompt: new(9), Completion: new(16), Reasoning: new(7)}, finish: "max_output_tokens"},
		"a failed response":      {read: readResponses, events: []string{text, `{"type":"response.failed","response":{"error":{"message":"boom"}}}`}, error: CauseServer + ": boom"},
		"an error event":         {read: readResponses, events: []string{text, `{"type":"error","message":"boom"}`}, error: CauseServer + ": boom"},
		"a gateway's error":      {read: readResponses, events: []string{text, `{"error":{"message":"boom"}}`}, error: CauseServer + ": boom"},
		"a cancelled response":   {read: readResponses, events: []string{text, `{"type":"response.completed","response":{"status":"cancelled"}}`}, error: CauseAborted},
		"a response that breaks": {read: readResponses, events: []string{created, text}, error: "no response.completed"},
		"DONE is no end":         {read: readResponses, events: []string{text, "[DONE]"}, error: "no response.completed"},
		"a message": {read: readMessages, events: []string{
			start, `{"type":"ping"}`, `{"type":"content_block_delta","delta":{"type":"thinking_delta","thinking":"a"}}`,
			`{"type":"content_block_delta","delta":{"type":"signature_delta","signature":"a"}}`, block,
			`{"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":"{"}}`, `{"type":"message_delta","usage":{"output_tokens":2}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":4,"output_tokens":5}}`, stop,
		}, outputs: []float64{3, 5, 6}, usage: Usage{Prompt: new(544), Completion: new(5), Cached: new(500)}, finish: "end_turn"},
		"the first count of the output is none": {read: readMessages, events: []string{start, block, block, stop},
			outputs: []float64{2, 3}, usage: Usage{Prompt: new(543), Cached: new(500)}},
		"overloaded": {read: readMessages, events: []string{start, block, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`},
			error: "Overloaded (overloaded_error)"},
		"a message that breaks": {read: readMessages, events: []string{start, block}, error: "no message_stop"},
		"an empty message":      {read: readMessages, events: []string{start, stop}, error: CauseNoOutput},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rec := replay(c.read, false, events(c.events...)...)
				if c.error != "" {
					assert.Contains(t, rec.Error, c.error)
					return
				}
				assert.Empty(t, rec.Error)
				assert.Equal(t, c.outputs, offsets(rec, rec.Outputs))
				assert.Equal(t, c.usage, rec.Usage)
				assert.Equal(t, c.finish, rec.FinishReason)
			})
		})
	}
}

func TestRecordingsOfTypedEventsSplitAtAnyByte(t *testing.T) {
	for name, read := range map[string]reader{"responses": readResponses, "messages": readMessages} {
		data, err := os.ReadFile("../testdata/streams/real/llamacpp/" + name + "_stream_warm.http")
		require.NoError(t, err)
		for cut := 1; cut < len(data); cut++ {
			rec := replay(read, false, write{0, string(data[:cut])}, write{0, string(data[cut:])})
			require.Empty(t, rec.Error, "%s at %d", name, cut)
			require.Len(t, rec.Outputs, 8)
			require.Equal(t, Usage{Prompt: new(1024), Completion: new(8), Cached: new(1023)}, rec.Usage)
		}
	}
}

func TestAnEmbeddingNeedsAVectorForEachInput(t *testing.T) {
	for data, want := range map[string]string{
		`{"data":[{"embedding":[1]},{"embedding":"AA=="}],"usage":{"prompt_tokens":7}}`: "",
		`{"data":[{"embedding":[1]}]}`:                  "1 vectors for 2 inputs",
		`{"data":[{"embedding":[1]},{"embedding":[]}]}`: "1 vectors for 2 inputs",
		`{"error":{"message":"boom"}}`:                  "boom",
		`<html>`:                                        "not a JSON object",
	} {
		rec := replay(readVectors(2), false, write{0, plainHead + data})
		assert.Equal(t, want == "", rec.OK(), data)
		assert.Contains(t, rec.Error, want)
	}
}

func TestWhatTheOtherAPIsAreSent(t *testing.T) {
	const asks = `"cache_control":{"type":"ephemeral"}`
	turn := Request{Prompt: "c", MaxTokens: 8}.After(Message{"system", "s"}, Message{"user", "a"}, Message{"assistant", "b"})
	for _, c := range []struct {
		pathway string
		req     Request
		body    string
	}{
		{"responses", turn, `"stream":true,"temperature":0,"store":false,"max_output_tokens":16,"input":[{"type":"message","role":"system","content":"s"},
			{"type":"message","role":"user","content":"a"},{"type":"message","role":"assistant","content":"b"},{"type":"message","role":"user","content":"c"}]`},
		{"messages", turn, `"stream":true,"temperature":0,"max_tokens":8,"system":[{"type":"text","text":"s",` + asks + `}],"messages":[
			{"role":"user","content":[{"type":"text","text":"a"}]},{"role":"assistant","content":[{"type":"text","text":"b"}]},
			{"role":"user","content":[{"type":"text","text":"c",` + asks + `}]}]`},
		{"embeddings", Request{Prompt: "b"}.After(Message{Content: "a"}), `"input":["a","b"],"encoding_format":"base64"`},
		{"responses", Request{Body: `{"input":"a","store":true}`, MaxTokens: 20}, `"input":"a","store":true,"stream":true,"max_output_tokens":20`},
		{"messages", Request{Body: `{"messages":[],"max_tokens":null}`}, `"messages":[],"stream":true,"max_tokens":4096`},
		{"embeddings", Request{Body: `{"input":[1,2]}`, MaxTokens: 20}, `"input":[1,2]`},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "Bearer key", r.Header.Get("Authorization"))
			assert.Equal(t, c.pathway == "messages", r.Header.Get("X-Api-Key") == "key" && r.Header.Get("Anthropic-Version") != "", r.URL)
			if strings.HasSuffix(r.URL.Path, "/models") {
				fmt.Fprint(w, `{"data":[]}`)
				return
			}
			body, _ := io.ReadAll(r.Body)
			assert.Equal(t, "/v1/"+c.pathway, r.URL.Path)
			assert.JSONEq(t, `{"model":"m",`+c.body+"}", string(body))
			w.WriteHeader(http.StatusTeapot)
		}))
		client := open(t, c.pathway, server.URL, Config{Model: "m", APIKey: "key"})
		_, err := client.List(t.Context())
		require.NoError(t, err)
		require.ErrorContains(t, client.Prepare(c.req)(t.Context(), new(Record)), "http 418")
		server.Close()
	}
}
