package clients

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"
)

func init() {
	register(Pathway{Name: "stt", Kind: Transcript, Paced: true, path: realtimePath, open: openSTT})
}

// Tone returns a 440 Hz sine at a tenth of full scale, as mono PCM16.
func Tone(length time.Duration, sampleRate int) []byte {
	samples := max(int(math.Round(length.Seconds()*float64(sampleRate))), 1)
	pcm := make([]byte, 0, 2*samples)
	for i := range samples {
		level := 0.1 * math.MaxInt16 * math.Sin(2*math.Pi*440*float64(i)/float64(sampleRate))
		pcm = binary.LittleEndian.AppendUint16(pcm, uint16(int16(level)))
	}
	return pcm
}

// openSTT encodes the clip once, for all requests. It is paced at playing speed.
func openSTT(c *Builtin) func(Request) Call {
	audio, size := c.cfg.Audio, cmp.Or(c.cfg.SegmentBytes, 4096)
	playTime := func(bytes int) time.Duration {
		return time.Duration(bytes) * time.Second / time.Duration(2*cmp.Or(c.cfg.SampleRate, 16000))
	}
	script := session{
		greeting: "session.created",
		opening: [][]byte{
			fmt.Appendf(nil, `{"type":"session.update","model":%s}`, encode(c.cfg.Model)),
			[]byte(`{"type":"input_audio_buffer.commit"}`),
		},
		closing: segment{playTime(len(audio)), []byte(`{"type":"input_audio_buffer.commit","final":true}`)},
		receive: receiveSTT,
	}
	for at := 0; at < len(audio); at += size {
		piece := encode(audio[at:min(at+size, len(audio))])
		script.input = append(script.input, segment{playTime(at), fmt.Appendf(nil, `{"type":"input_audio_buffer.append","audio":%s}`, piece)})
	}
	return func(req Request) Call {
		s := script
		s.url = c.endpoint(realtimePath)
		call := c.converse(req, s)
		return func(ctx context.Context, rec *Record) error {
			rec.InputAudio = s.closing.offset
			return call(ctx, rec)
		}
	}
}

func receiveSTT(rec *Record, m message) (done bool, err error) {
	switch m.kind {
	case "transcription.delta":
		if visible(m.object.Get("delta").Str) {
			return false, rec.addOutput(m.arrival)
		}
		return false, rec.addOther(m.arrival)
	case "transcription.done":
		rec.readUsage(m.object.Get("usage"), chatUsage)
		if len(rec.Outputs) == 0 && visible(m.object.Get("text").Str) {
			return true, rec.addOutput(m.arrival)
		}
		return true, nil
	case "error":
		return true, m.failure("error", "error.message")
	}
	return false, nil
}

// visible reports whether text holds more than white space and padding marks.
func visible(text string) bool {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "[STREAMING_PAD]", ""), "[STREAMING_WORD]", "")
	return strings.TrimSpace(text) != ""
}
