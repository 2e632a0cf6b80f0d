package mockserver

import "net/http"

var _ = register(route{pathway: "tts", method: http.MethodPost, path: "/v1/audio/speech", serve: serveTTS})

type ttsRequest struct {
	Model          string `json:"model"`
	Voice          string `json:"voice"`
	Input          string `json:"input"`
	ResponseFormat string `json:"response_format"`
	StreamFormat   string `json:"stream_format"`
}

var ttsReel = sameChunks(make([]byte, 1024), nil)

func serveTTS(x *exchange) error {
	req, err := readJSON[ttsRequest](x)
	if err != nil {
		return err
	}
	if err := require(
		need{req.Model != "", "a model"},
		need{req.Voice != "", "a voice"},
		need{req.Input != "", "an input"},
		need{req.ResponseFormat == "pcm", `response_format "pcm"`},
		need{req.StreamFormat == "" || req.StreamFormat == "audio", `stream_format "audio"`},
	); err != nil {
		return err
	}
	x.accept()
	x.w.Header().Set("X-Audio-Sample-Rate", "24000")
	return x.stream("application/octet-stream", x.cfg.TTS, x.received, ttsReel)
}
