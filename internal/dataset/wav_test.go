package dataset_test

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/dataset"
)

func u16(n int) string { return string(binary.LittleEndian.AppendUint16(nil, uint16(n))) }
func u32(n int) string { return string(binary.LittleEndian.AppendUint32(nil, uint32(n))) }

func chunk(id, body string) string { return id + u32(len(body)) + body + "\x00"[:len(body)%2] }
func riff(chunks string) string    { return chunk("RIFF", "WAVE"+chunks) }

func format(code, channels, rate, bits int) string {
	return u16(code) + u16(channels) + u32(rate) + u32(rate*channels*bits/8) + u16(channels*bits/8) + u16(bits)
}

var (
	mono  = chunk("fmt ", format(1, 1, 22050, 16))
	audio = chunk("data", "abcd")

	goodWAVs = map[string]string{
		"plain":      riff(mono + audio),
		"tagged":     riff(chunk("JUNK", "odd") + mono + audio + chunk("LIST", "tags")),
		"extensible": riff(chunk("fmt ", format(0xFFFE, 1, 22050, 16)+u16(22)+u16(16)+u32(4)+u16(1)+"14 more bytes.") + audio),
		"piped":      riff(mono+"data"+u32(-1)+"abcd") + "e",
	}
)

func TestWAV(t *testing.T) {
	for name, file := range goodWAVs {
		pcm, rate, err := dataset.WAV(write(t, "a.wav", file))
		require.NoError(t, err, name)
		assert.Equal(t, "abcd", string(pcm), name)
		assert.Equal(t, 22050, rate, name)
	}
	for want, file := range map[string]string{
		"not a WAV file":   "ID3 and so an MP3 file",
		"2 channels":       riff(chunk("fmt ", format(1, 2, 8000, 16)) + audio),
		"24-bit":           riff(chunk("fmt ", format(1, 1, 8000, 24)) + audio),
		"not integer PCM":  riff(chunk("fmt ", format(3, 1, 8000, 32)) + audio),
		"sample rate is 0": riff(chunk("fmt ", format(1, 1, 0, 16)) + audio),
		"too short":        riff(chunk("fmt ", "ab") + audio),
		"no format chunk":  riff(audio),
		"no audio":         riff(mono + chunk("data", "") + chunk("LIST", "tags")),
		"cut short":        riff(mono + audio)[:46],
	} {
		_, _, err := dataset.WAV(write(t, "a.wav", file))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzWAV(f *testing.F) {
	for _, file := range goodWAVs {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		if pcm, rate, err := dataset.WAV(write(t, "a.wav", file)); err == nil {
			require.Positive(t, rate)
			require.NotEmpty(t, pcm)
			require.Zero(t, len(pcm)%2)
		}
	})
}
