package clients

import (
	"fmt"
	"strings"
)

const realtimePath = "/realtime"

func init() {
	register(Pathway{Name: "realtime_tts", Kind: Speech, Paced: true, path: realtimePath,
		open: func(c *Builtin) func(Request) Call { return c.realtimeTTS }})
}

func (c *Builtin) realtimeTTS(req Request) Call {
	voice := ""
	if c.cfg.Voice != "" {
		voice = fmt.Sprintf(`,"voice":%s`, encode(c.cfg.Voice))
	}
	s := session{url: c.endpoint(realtimePath), receive: receiveRealtimeTTS}
	query := s.url.Query()
	query.Set("model", c.cfg.Model)
	s.url.RawQuery = query.Encode()
	s.opening = [][]byte{fmt.Appendf(nil, `{"type":"session.update","session":{"type":"realtime","output_modalities":["audio"],`+
		`"audio":{"output":{"format":{"type":"audio/pcm","rate":%d}%s}}}}`, speechRate, voice)}
	s.input, s.closing = c.paceText(req.Prompt, func(text string) []byte {
		return fmt.Appendf(nil, `{"type":"conversation.item.create","item":{"type":"message","role":"user",`+
			`"content":[{"type":"input_text","text":%s}]}}`, encode(text))
	}, []byte(`{"type":"response.create","response":{"output_modalities":["audio"]}}`))
	return c.converse(req, s)
}

func receiveRealtimeTTS(rec *Record, m message) (done bool, err error) {
	switch m.kind {
	case "session.updated":
		rec.adoptRate(m.object.Get("session.audio.output.format.rate").Num)
	case "response.output_audio.delta", "response.audio.delta":
		rec.adoptRate(0)
		encoded := strings.TrimRight(m.object.Get("delta").Str, "=")
		return false, rec.addAudio(m.arrival, len(encoded)*3/4)
	case "response.done":
		if m.object.Get("response.status").Str != "completed" {
			return true, m.failure("error.message", "response.status_details.error.message", "response.status_details.reason", "response.status")
		}
		return true, nil
	case "error":
		return true, m.failure("error.message")
	}
	return false, nil
}

// adoptRate takes the sample rate that a server states, or the usual one until it does.
func (r *Record) adoptRate(rate float64) {
	if rate >= 1 && rate <= maxSampleRate {
		r.SampleRate = int(rate)
		r.RateAssumed = false
	} else if r.SampleRate == 0 {
		r.SampleRate = speechRate
		r.RateAssumed = true
	}
}
