// Package media makes an image or a sound new to a server's cache, whether that goes by its bytes or by
// what they decode to. Its format, its size in pixels or samples, and nearly all of its content stay.
package media

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"io"
	"math/rand/v2"
)

// maxPixels is over that of any camera's picture that a model takes, and bounds the memory of one that is decoded.
const maxPixels = 64 << 20

// CanVary judges by the head of a file. It takes PNG, JPEG, GIF and WAV.
func CanVary(r io.Reader) bool {
	in := bufio.NewReader(r)
	if head, _ := in.Peek(wavHead); isWAV(head) { // a short file is none
		return true
	}
	size, format, err := image.DecodeConfig(in)
	return err == nil && encoders[format] != nil && size.Width*size.Height <= maxPixels
}

// Prepare does the slow part of varying a file that CanVary takes, which is needed only once.
func Prepare(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	size, format, _ := image.DecodeConfig(bytes.NewReader(data)) // a sound has no format
	switch {
	case format == "png" && hasPlainTail(data, size):
		return preparePNG(data, size)
	case format == "jpeg" && hasWholePatch(size):
		return redrawn(data, format, rand.New(rand.NewPCG(0, 0)))
	}
	_, err = Vary(bytes.Clone(data), rand.New(rand.NewPCG(0, 0)))
	return data, err
}

// Vary returns another file for a prepared one, which it overwrites. The same draws give the same file.
func Vary(data []byte, random *rand.Rand) ([]byte, error) {
	if isWAV(data) {
		return varyWAV(data, random)
	}
	size, format, err := image.DecodeConfig(bytes.NewReader(data))
	switch {
	case encoders[format] == nil:
		return nil, errors.Join(image.ErrFormat, err)
	case format == "png" && hasPlainTail(data, size):
		return varyPNG(data, random), nil
	case format == "jpeg" && hasWholePatch(size):
		return varyJPEG(data, random), nil
	}
	return redrawn(data, format, random)
}

const wavHead = 12

func isWAV(data []byte) bool {
	return len(data) >= wavHead && bytes.HasPrefix(data, []byte("RIFF")) && string(data[8:wavHead]) == "WAVE"
}

// varyWAV draws the lowest bits of the first samples, which no ear hears.
func varyWAV(data []byte, random *rand.Rand) ([]byte, error) {
	const chunkHead, bitsAt, samples, lowBits = 8, 14, 256, 2
	width := 0
	for rest := data[wavHead:]; len(rest) > chunkHead; {
		id, body := string(rest[:4]), rest[chunkHead:]
		length := int(min(int64(binary.LittleEndian.Uint32(rest[4:])), int64(len(body))))
		if id == "fmt " && length >= bitsAt+2 {
			width = int(binary.LittleEndian.Uint16(body[bitsAt:])) / 8
		}
		if id == "data" && width > 0 {
			for i := 0; i < min(len(body), samples*width) && (i < length || length == 0); i += width { // a pipe leaves a length of 0
				body[i] ^= byte(random.IntN(1 << lowBits))
			}
			return data, nil
		}
		rest = body[min(length+length%2, len(body)):]
	}
	return nil, errors.New("a WAV file has no samples of whole bytes")
}
