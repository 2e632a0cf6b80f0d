package mockserver

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	must "github.com/stretchr/testify/require"
)

func FuzzRequests(f *testing.F) {
	f.Add(`{"model":"m","prompt":"one two","stream":true,"max_tokens":2,"stream_options":{"include_usage":true}}`, "7")
	f.Add(`{"model":"m","messages":[{"role":"user","content":[{"type":"text","text":"a"}]},{"role":"x","content":null}],"max_completion_tokens":1}`, "-1")
	f.Add(`{"model":"m","prompt":[[1,2]],"messages":[{"role":"user","content":[{"image_url":{"url":"u"}}],"tool_calls":[{"function":{"name":"f"}}]}]}`, "1")
	f.Add(`{"model":"m","voice":"v","input":"i","response_format":"pcm"}`, "x")
	f.Fuzz(func(t *testing.T, body, id string) {
		var asked textOptions
		_ = json.Unmarshal([]byte(body), &asked) // whatever it gives is what the mock reads
		for _, length := range []*int{asked.MaxTokens, asked.MaxCompletionTokens} {
			if length != nil && *length > 100 && *length <= mostTokens {
				t.Skip("a long answer only takes time")
			}
		}
		for _, cfg := range []Config{{PortableClock: true}, {PortableClock: true, Engine: new(Engine)}} {
			h := New(cfg)
			accepted := 0
			for _, path := range []string{completionsPath, "/v1/chat/completions", "/v1/audio/speech"} {
				w := serve(h, http.MethodPost, path, body, "X-Tare-Request-Id", id)
				must.Less(t, w.Code, http.StatusInternalServerError)
				if w.Code == http.StatusOK {
					accepted++
				} else {
					must.True(t, json.Valid(w.Body.Bytes()), w.Body.String())
				}
			}
			must.LessOrEqual(t, len(h.Records()), accepted)
			must.True(t, json.Valid(serve(h, http.MethodGet, "/preflight/records", "").Body.Bytes()))
		}
	})
}

// hearLines gives each line to a conversation as a message, up to the first that it refuses.
func hearLines[M any](t *testing.T, lines string, hear func(int, *M) (turn, error)) {
	for n, line := range strings.Split(lines, "\n") {
		var m M
		if json.Unmarshal([]byte(line), &m) != nil {
			return
		}
		got, err := hear(n, &m)
		if err != nil {
			must.ErrorAs(t, err, new(*rejection))
			return
		}
		must.True(t, n > 0 || got == setUp, "input before the set-up")
	}
}

func FuzzMessages(f *testing.F) {
	f.Add(`{"type":"session.config","response_format":"pcm","stream_audio":true}
		{"type":"input.text","text":"a"}
		{"type":"input.done"}`)
	f.Add(`{"type":"session.update","model":"m"}
		{"type":"input_audio_buffer.commit"}
		{"type":"input_audio_buffer.append","audio":"AAA="}
		{"type":"input_audio_buffer.commit","final":true}`)
	f.Add(`{"type":"session.update","session":{"type":"realtime","output_modalities":["audio"],"audio":{"output":{"format":{"type":"audio/pcm","rate":24000}}}}}
		{"type":"conversation.item.create","item":{"type":"message","role":"user","content":[{"type":"input_text","text":"a"}]}}
		{"type":"response.create","response":{"output_modalities":["audio"]}}`)
	f.Fuzz(func(t *testing.T, lines string) {
		hearLines(t, lines, hearVajra)
		hearLines(t, lines, hearSTT)
		hearLines(t, lines, hearRealtimeTTS)
	})
}
