package dataset

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	maxWAVBytes   = 256 << 20 // over two hours at 16 kHz
	maxSampleRate = 384_000

	formatPCM        = 1
	formatExtensible = 0xFFFE

	convertHint = "convert it with: ffmpeg -i IN -ac 1 -ar 16000 -c:a pcm_s16le OUT.wav"
)

// WAV returns the samples of a mono 16-bit PCM file, little-endian, and how many
// make a second. The file may have 256 MiB.
func WAV(path string) (pcm []byte, sampleRate int, err error) {
	c, err := open(path, maxWAVBytes, parseWAV)
	return c.pcm, c.sampleRate, err
}

type clip struct {
	pcm        []byte
	sampleRate int
}

func parseWAV(r io.Reader) (c clip, err error) {
	var head [12]byte
	if _, err := io.ReadFull(r, head[:]); err != nil || string(head[:4]) != "RIFF" || string(head[8:]) != "WAVE" {
		return c, errors.New("not a WAV file; " + convertHint)
	}
	rest, err := io.ReadAll(r)
	if err != nil {
		return c, err
	}
	for len(rest) >= 8 {
		id, length := string(rest[:4]), int64(binary.LittleEndian.Uint32(rest[4:]))
		rest = rest[8:]
		// A program that wrote to a pipe could not go back to fill in the length,
		// and left 0 or a huge one.
		if id == "data" && (length == 0 && binary.LittleEndian.Uint32(head[4:]) <= 36 || length >= 0x7FFF0000) {
			length = int64(len(rest))
		}
		if length > int64(len(rest)) {
			return c, fmt.Errorf("the file is cut short: its %q chunk has %d of %d bytes", id, len(rest), length)
		}
		switch id {
		case "fmt ":
			if c.sampleRate, err = parseFormat(rest[:length]); err != nil {
				return c, err
			}
		case "data":
			if c.sampleRate == 0 {
				return c, errors.New("the WAV file has no format chunk before its audio")
			}
			if c.pcm = rest[:length&^1]; len(c.pcm) > 0 {
				return c, nil
			}
		}
		rest = rest[min(length+length&1, int64(len(rest))):] // chunks are padded to even lengths
	}
	return c, errors.New("the WAV file has no audio")
}

func parseFormat(chunk []byte) (sampleRate int, err error) {
	if len(chunk) < 16 {
		return 0, errors.New("the format chunk of the WAV file is too short")
	}
	le := binary.LittleEndian
	format, channels, rate, bits := le.Uint16(chunk), le.Uint16(chunk[2:]), le.Uint32(chunk[4:]), le.Uint16(chunk[14:])
	if format == formatExtensible && len(chunk) >= 26 {
		format = le.Uint16(chunk[24:])
	}
	switch {
	case format != formatPCM:
		return 0, fmt.Errorf("the audio is in WAV format %d, not integer PCM; %s", format, convertHint)
	case channels != 1:
		return 0, fmt.Errorf("the audio has %d channels, not 1; %s", channels, convertHint)
	case bits != 16:
		return 0, fmt.Errorf("the audio has %d-bit samples, not 16-bit; %s", bits, convertHint)
	case rate < 1 || rate > maxSampleRate:
		return 0, fmt.Errorf("the sample rate is %d, not 1 to %d; %s", rate, maxSampleRate, convertHint)
	}
	return int(rate), nil
}
