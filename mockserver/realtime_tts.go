package mockserver

import (
	"encoding/base64"
	"net/http"
	"slices"
)

var _ = register(route{pathway: "realtime_tts", method: http.MethodGet, path: "/v1/realtime", serve: serveRealtimeTTS,
	matches: func(r *http.Request) bool { return r.URL.Query().Get("model") != "" }})

type realtimeMessage struct {
	Type    string
	Session struct {
		Type       string
		Modalities []string `json:"output_modalities"`
		Audio      struct {
			Output struct {
				Format struct {
					Type string
					Rate int
				}
			}
		}
	}
	Item struct {
		Type, Role string
		Content    []struct{ Type, Text string }
	}
	Response struct {
		Modalities []string `json:"output_modalities"`
	}
}

var realtimeTTS = conversation[realtimeMessage]{
	greeting: textFrame(`{"type":"session.updated","session":{"audio":{"output":{"format":{"type":"audio/pcm","rate":24000}}}}}`),
	opening:  textFrame(`{"type":"response.created"}`),
	answer: sameChunks(
		textFrame(`{"type":"response.output_audio.delta","delta":"`+base64.StdEncoding.EncodeToString(silence)+`"}`),
		textFrame(`{"type":"response.output_audio.done"}`, `{"type":"response.done","response":{"status":"completed"}}`)),
	hear:     hearRealtimeTTS,
	complain: func(text []byte) string { return `{"type":"error","error":{"message":` + string(text) + `}}` },
}

func serveRealtimeTTS(x *exchange) error {
	c := realtimeTTS
	c.schedule = x.cfg.TTS
	return converse(x, c)
}

func hearRealtimeTTS(n int, m *realtimeMessage) (turn, error) {
	audioOnly := func(modalities []string) need {
		return need{slices.Equal(modalities, []string{"audio"}), `output_modalities ["audio"]`}
	}
	switch {
	case n == 0:
		format := m.Session.Audio.Output.Format
		return setUp, require(
			need{m.Type == "session.update", "session.update first"},
			need{m.Session.Type == "realtime", `session.type "realtime"`},
			audioOnly(m.Session.Modalities),
			need{format.Type == "audio/pcm" && format.Rate == 24000, "the format audio/pcm at rate 24000"})
	case m.Type == "conversation.item.create":
		parts := m.Item.Content
		return inputSegment, require(
			need{m.Item.Type == "message" && m.Item.Role == "user", "a message from the user"},
			need{len(parts) == 1 && parts[0].Type == "input_text" && parts[0].Text != "", "one input_text part"})
	case m.Type == "response.create":
		return endOfInput, require(audioOnly(m.Response.Modalities))
	}
	return 0, unexpected(m.Type)
}
