package clients

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// fuzzMessages gives each line to receive as a message. One that is not JSON is binary.
func fuzzMessages(f *testing.F, receive func(*Record, message) (bool, error), seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		rec := &Record{mostChunks: maxChunks}
		var err error
		for line := range strings.Lines(lines) {
			buf := []byte(line)
			m, ok := textMessage(buf, arrival{at: 1})
			if !ok {
				m = message{binary: buf, arrival: arrival{at: 1}}
			}
			var done bool
			done, err = receive(rec, m)
			if err != nil {
				before := err.Error()
				clear(buf)
				require.Equal(t, before, err.Error(), "the error keeps a part of the buffer")
			}
			if done || err != nil {
				break
			}
		}
		_ = rec.checkCounts(requestSize{choices: 1})
		rec.Finish(err)
		require.NotEmpty(t, encode(rec))
		require.Equal(t, rec.Error == "", rec.OK())
		require.GreaterOrEqual(t, rec.OutputTokens(), min(len(rec.Outputs), 1))
		for _, size := range rec.OutputBytes {
			require.Positive(t, size)
			require.Positive(t, rec.SampleRate)
			require.Len(t, rec.OutputBytes, len(rec.Outputs))
		}
	})
}

func FuzzRealtimeTTSMessages(f *testing.F) {
	fuzzMessages(f, receiveRealtimeTTS,
		`{"type":"session.updated","session":{"audio":{"output":{"format":{"rate":16000}}}}}
		{"type":"response.output_audio.delta","delta":"AAA="}
		{"type":"response.done","response":{"status":"completed"}}`,
		`{"type":"response.done","response":{"status":"failed","status_details":{"error":{"message":"x"}}}}`,
		`{"type":"error","error":{"message":"x","type":"y"}}`)
}

func FuzzVajraMessages(f *testing.F) {
	fuzzMessages(f, receiveVajra,
		`{"type":"audio.start","sample_rate":22050}
		sound
		{"type":"audio.done","error":false}
		{"type":"session.done"}`,
		`{"type":"audio.done","error":true}`, `{"type":"error","message":"x"}`, `{"no":"type"}`)
}

func FuzzSTTMessages(f *testing.F) {
	fuzzMessages(f, receiveSTT,
		`{"type":"transcription.delta","delta":"[STREAMING_WORD] one"}
		{"type":"transcription.done","text":"one","usage":{"prompt_tokens":3,"completion_tokens":1}}`,
		`{"type":"error","error":"x"}`)
}

func FuzzModels(f *testing.F) {
	f.Add(`{"data":[{"id":"a","owned_by":"b","max_model_len":4096},{"id":"c","meta":{"n_ctx":1e9}}]}`)
	f.Add(`[{"id":"\u00e9","context_length":-1},7,null]`)
	f.Fuzz(func(t *testing.T, text string) {
		buf := []byte(text)
		models := parseModels(view(buf))
		clear(buf)
		require.Equal(t, parseModels(text), models, "a model keeps a part of the buffer")
		for _, m := range models {
			require.NotEmpty(t, m.ID)
			require.GreaterOrEqual(t, m.ContextTokens, 0)
		}
	})
}
