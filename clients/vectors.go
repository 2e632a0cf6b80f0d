package clients

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

var vectorBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// withoutVectors reads an answer of embeddings, and checks each vector as it passes. In the result a sound one
// is [1] or "1", and any other is empty. So megabytes are neither kept nor parsed while the next request is due.
func withoutVectors(body io.Reader, limit int) ([]byte, error) {
	buffer := vectorBuffers.Get().(*[128 << 10]byte)
	defer vectorBuffers.Put(buffer)
	var f vectorFilter
	n, err := io.CopyBuffer(&f, io.LimitReader(unpackedLater(body, limit), int64(limit)+1), buffer[:])
	if n > int64(limit) {
		return nil, pastLimit("the body", limit)
	}
	return f.kept, err
}

// A byteKind is 0 for punctuation.
type byteKind uint8

const (
	digit byteKind = 1 << iota
	foreign
)

var (
	ofBase64  = kindsOf("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_", `=\`)
	ofNumbers = kindsOf("0123456789", "+-.eE,[ \t\r\n")
)

func kindsOf(digits, punctuation string) (kinds [256]byteKind) {
	for b := range kinds {
		if strings.IndexByte(digits, byte(b)) >= 0 {
			kinds[b] = digit
		} else if strings.IndexByte(punctuation, byte(b)) < 0 {
			kinds[b] = foreign
		}
	}
	return kinds
}

type vectorFilter struct {
	kept []byte

	// Of the vector that is passing.
	closer byte // 0 between vectors
	depth  int  // of lists within it, as a server without pooling gives
	seen   byteKind
}

func (f *vectorFilter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if f.closer == 0 {
			rest = f.keep(rest)
		} else {
			rest = f.drop(rest)
		}
	}
	return len(p), nil
}

// keep takes p up to the opening of the next string or list.
func (f *vectorFilter) keep(p []byte) (rest []byte) {
	const space = " \t\r\n"
	at := bytes.IndexAny(p, `"[`)
	if at < 0 {
		f.kept = append(f.kept, p...)
		return nil
	}
	f.kept = append(f.kept, p[:at]...)
	name, isValue := bytes.CutSuffix(bytes.TrimRight(f.kept, space), []byte(":"))
	if isValue && bytes.HasSuffix(bytes.TrimRight(name, space), []byte(`"embedding"`)) {
		*f = vectorFilter{kept: f.kept, closer: ']'}
		if p[at] == '"' {
			f.closer = '"'
		}
	}
	f.kept = append(f.kept, p[at])
	return p[at+1:]
}

// drop takes p up to the next closer. A vector is base64, or has numbers and nothing else: some servers write null for a NaN.
func (f *vectorFilter) drop(p []byte) (rest []byte) {
	inside, rest, closes := bytes.Cut(p, []byte{f.closer})
	const sampled = 64 // bytes of base64; to look at each of megabytes makes the next request late
	kinds, seen := &ofNumbers, f.seen
	if f.closer == ']' {
		f.depth += bytes.Count(inside, []byte("["))
	} else if kinds = &ofBase64; bytes.IndexByte(inside, ' ') < 0 && bytes.IndexByte(inside, '\n') < 0 {
		inside = inside[:min(len(inside), sampled)]
	}
	for _, b := range inside {
		seen |= kinds[b]
	}
	f.seen = seen
	switch {
	case !closes:
	case f.depth > 0:
		f.depth--
	case f.seen == digit:
		f.kept, f.closer = append(f.kept, '1', f.closer), 0
	default:
		f.kept, f.closer = append(f.kept, f.closer), 0
	}
	return rest
}
