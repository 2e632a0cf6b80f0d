package mockserver

import (
	"net/http"
	"strings"
)

var _ = register(route{pathway: "stt", method: http.MethodGet, path: "/v1/realtime", serve: serveSTT,
	matches: func(r *http.Request) bool { return !r.URL.Query().Has("model") }})

type sttMessage struct {
	Type  string
	Model string
	Audio []byte
	Final bool
}

func serveSTT(x *exchange) error {
	const word = "word "
	transcript := strings.Repeat(word, max(x.cfg.STT.Chunks, 1))
	return converse(x, conversation[sttMessage]{
		greeting: textFrame(`{"type":"session.created"}`),
		schedule: x.cfg.STT,
		answer: sameChunks(textFrame(`{"type":"transcription.delta","delta":"`+word+`"}`),
			textFrame(`{"type":"transcription.done","text":"`+transcript+`"}`)),
		hear:     hearSTT,
		complain: func(text []byte) string { return `{"type":"error","error":` + string(text) + `}` },
	})
}

func hearSTT(n int, m *sttMessage) (turn, error) {
	const commit = "input_audio_buffer.commit"
	switch {
	case n == 0:
		return setUp, require(need{m.Type == "session.update" && m.Model != "", "session.update with a model first"})
	case n == 1:
		return setUp, require(need{m.Type == commit && !m.Final, "a commit to start the transcription"})
	case m.Type == "input_audio_buffer.append":
		return inputSegment, require(need{len(m.Audio) > 0 && len(m.Audio)%2 == 0, "audio in whole 16-bit samples"})
	case m.Type == commit:
		return endOfInput, require(need{m.Final, "final true in the last commit"})
	}
	return 0, unexpected(m.Type)
}
