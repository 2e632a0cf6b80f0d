package media

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"hash/adler32"
	"hash/crc32"
	"image"
	"io"
	"math/rand/v2"
	"slices"
)

// A prepared PNG has the last bytes of its last row uncompressed, in a chunk of their own. No other pixel depends on them.
const (
	pngSignature = "\x89PNG\r\n\x1a\n"
	pngEnd       = "\x00\x00\x00\x00IEND\xae\x42\x60\x82"
	pngTail      = 12
	storedBlock  = "\x01\x0c\x00\xf3\xff" // the head of a last block of pngTail bytes
	sumSize      = 4
)

// hasPlainTail reports whether any bytes at the end of a PNG's pixels are valid, as with no palette and no short row.
func hasPlainTail(data []byte, size image.Config) bool {
	const depthAt, colourAt, interlaceAt, paletted = 24, 25, 28, 3
	return data[depthAt] >= 8 && data[colourAt] != paletted && data[interlaceAt] == 0 && size.Width >= pngTail
}

func appendChunk(to []byte, kind string, data []byte) []byte {
	to = binary.BigEndian.AppendUint32(to, uint32(len(data)))
	start := len(to)
	to = append(append(to, kind...), data...)
	return binary.BigEndian.AppendUint32(to, crc32.ChecksumIEEE(to[start:]))
}

func preparePNG(data []byte, size image.Config) ([]byte, error) {
	const frame, mostPixelBytes = 12, 8
	out, packed := []byte(pngSignature), new(bytes.Buffer)
	for rest := data[len(pngSignature):]; !bytes.HasPrefix(rest, []byte(pngEnd)); {
		if len(rest) < frame || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-frame) {
			return nil, errors.New("a PNG is cut short")
		}
		n := frame + int(binary.BigEndian.Uint32(rest))
		if string(rest[4:8]) == "IDAT" {
			packed.Write(rest[8 : n-sumSize])
		} else if packed.Len() == 0 { // what follows the pixels only describes them
			out = append(out, rest[:n]...)
		}
		rest = rest[n:]
	}
	unpacked, err := zlib.NewReader(packed)
	if err != nil {
		return nil, err
	}
	rows, err := io.ReadAll(io.LimitReader(unpacked, int64(size.Height)*int64(mostPixelBytes*size.Width+1)))
	if err != nil || len(rows) <= pngTail {
		return nil, errors.Join(errors.New("a PNG is damaged"), err)
	}
	head := bytes.NewBufferString("\x78\x01")
	w, _ := flate.NewWriter(head, flate.BestSpeed) // the level is valid
	_, _ = w.Write(rows[:len(rows)-pngTail])       // a buffer takes it
	_ = w.Flush()
	tail := binary.BigEndian.AppendUint32(append([]byte(storedBlock), rows[len(rows)-pngTail:]...), adler32.Checksum(rows))
	return append(appendChunk(appendChunk(out, "IDAT", head.Bytes()), "IDAT", tail), pngEnd...), nil
}

// varyPNG draws the tail of a prepared PNG, and mends the sums.
func varyPNG(data []byte, random *rand.Rand) []byte {
	const modulus, chunkHead = 65521, 8
	end := len(data) - len(pngEnd) - sumSize
	start := end - sumSize - pngTail - len(storedBlock)
	block := slices.Clone(data[start:end])
	tail, sum := block[len(storedBlock):len(block)-sumSize], block[len(block)-sumSize:]
	weighted, plain := int(binary.BigEndian.Uint16(sum)), int(binary.BigEndian.Uint16(sum[2:]))
	for i, old := range tail {
		tail[i] = byte(random.Uint32())
		change := int(tail[i]) - int(old) + modulus
		plain, weighted = (plain+change)%modulus, (weighted+change*(pngTail-i))%modulus
	}
	binary.BigEndian.PutUint32(sum, uint32(weighted<<16|plain))
	return append(appendChunk(data[:start-chunkHead], "IDAT", block), pngEnd...)
}
