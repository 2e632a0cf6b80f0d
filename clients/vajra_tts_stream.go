package clients

import "fmt"

const vajraPath = "/audio/speech/stream"

func init() {
	register(Pathway{Name: "vajra_tts_stream", Kind: Speech, Paced: true, path: vajraPath,
		open: func(c *Builtin) func(Request) Call { return c.vajraTTS }})
}

type vajraConfig struct {
	Type           string `json:"type"`
	ResponseFormat string `json:"response_format"`
	StreamAudio    bool   `json:"stream_audio"`
	Voice          string `json:"voice,omitempty"`
}

func (c *Builtin) vajraTTS(req Request) Call {
	s := session{url: c.endpoint(vajraPath), receive: receiveVajra}
	s.opening = [][]byte{c.withExtras(encode(vajraConfig{"session.config", "pcm", true, c.cfg.Voice}))}
	s.input, s.closing = c.paceText(req.Prompt, func(text string) []byte {
		return fmt.Appendf(nil, `{"type":"input.text","text":%s}`, encode(text))
	}, []byte(`{"type":"input.done"}`))
	return c.converse(req, s)
}

// receiveVajra takes audio whenever it comes: a real server speaks each sentence
// as it is complete, between an audio.start and an audio.done of its own.
func receiveVajra(rec *Record, m message) (done bool, err error) {
	switch m.kind {
	case "":
		rec.adoptRate(0)
		return false, rec.addAudio(m.arrival, len(m.binary))
	case "audio.start":
		rec.adoptRate(m.object.Get("sample_rate").Num)
	case "audio.done":
		if m.object.Get("error").Bool() {
			return true, m.failure("message")
		}
	case "session.done":
		return true, nil
	case "error":
		return true, m.failure("message")
	}
	return false, nil
}
