package mockserver

import (
	"net/http"

	"github.com/gorilla/websocket"
)

var _ = register(route{pathway: "vajra_tts_stream", method: http.MethodGet, path: "/v1/audio/speech/stream", serve: serveVajra})

type vajraMessage struct {
	Type           string
	ResponseFormat string `json:"response_format"`
	StreamAudio    bool   `json:"stream_audio"`
	Text           string
}

var vajra = conversation[vajraMessage]{
	opening:  textFrame(`{"type":"audio.start","sample_rate":24000}`),
	answer:   sameChunks(frame(websocket.BinaryMessage, silence), textFrame(`{"type":"audio.done","error":false}`, `{"type":"session.done"}`)),
	hear:     hearVajra,
	complain: func(text []byte) string { return `{"type":"error","message":` + string(text) + `}` },
}

func serveVajra(x *exchange) error {
	c := vajra
	c.schedule = x.cfg.TTS
	return converse(x, c)
}

func hearVajra(n int, m *vajraMessage) (turn, error) {
	switch {
	case n == 0:
		return setUp, require(
			need{m.Type == "session.config", "session.config first"},
			need{m.ResponseFormat == "pcm", `response_format "pcm"`},
			need{m.StreamAudio, "stream_audio true"})
	case m.Type == "input.text":
		return inputSegment, require(need{m.Text != "", "text"})
	case m.Type == "input.done":
		return endOfInput, nil
	}
	return 0, unexpected(m.Type)
}
