package clients

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
)

// A framedBody reads an HTTP/1.1 body, and never waits for the socket while it
// has bytes to return. net/http's reader waits for the rest of a chunk, which
// would give the earlier bytes the later stamp. After wire.ErrWouldBlock it takes up where it was.
type framedBody struct {
	in         *bufio.Reader
	chunked    bool
	untilClose bool
	left       int64 // of the present chunk, or of the body
	next       framing
}

// A framing is the kind of line that a chunked body has next.
type framing int

const (
	sizeOrBreak framing = iota // a chunk's size, or the line break that ends the chunk before
	sizeLine
	trailerLine
	restOfTrailer // of one that is longer than the buffer
	endOfBody
)

func frame(resp *http.Response, in *bufio.Reader) *framedBody {
	switch {
	case len(resp.TransferEncoding) > 0:
		return &framedBody{in: in, chunked: true}
	case resp.ContentLength >= 0:
		return &framedBody{in: in, left: resp.ContentLength}
	}
	return &framedBody{in: in, untilClose: true, left: math.MaxInt64}
}

func (b *framedBody) Read(p []byte) (int, error) {
	for b.left == 0 && b.chunked && b.next != endOfBody {
		if err := b.readFraming(); err != nil {
			return 0, err
		}
	}
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.in.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	if err != nil && errors.Is(err, io.EOF) && !b.untilClose {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// readFraming reads one line.
func (b *framedBody) readFraming() error {
	line, err := b.line()
	inTrailers := b.next == trailerLine || b.next == restOfTrailer
	switch {
	case inTrailers && errors.Is(err, bufio.ErrBufferFull):
		b.next = restOfTrailer
	case err != nil:
		return err
	case b.next == trailerLine && len(line) == 0:
		b.next = endOfBody
	case inTrailers:
		b.next = trailerLine
	case b.next == sizeOrBreak && len(line) == 0:
		b.next = sizeLine
	default:
		return b.takeSize(line)
	}
	return nil
}

func (b *framedBody) takeSize(line []byte) error {
	line, _, _ = bytes.Cut(line, []byte(";"))
	size, err := strconv.ParseUint(view(bytes.TrimSpace(line)), 16, 63)
	if err != nil {
		return errors.New("malformed chunked encoding")
	}
	b.left = int64(size)
	b.next = sizeOrBreak
	if size == 0 {
		b.next = trailerLine
	}
	return nil
}

// line is bufio's ReadSlice, but it leaves the start of a line in the buffer if the rest cannot be read.
func (b *framedBody) line() ([]byte, error) {
	for {
		buffered, _ := b.in.Peek(b.in.Buffered())
		if end := bytes.IndexByte(buffered, '\n'); end >= 0 {
			_, _ = b.in.Discard(end + 1) // they are buffered
			return bytes.TrimSpace(buffered[:end]), nil
		}
		_, err := b.in.Peek(len(buffered) + 1)
		switch {
		case err == nil:
			continue
		case wouldBlock(err):
		case errors.Is(err, bufio.ErrBufferFull):
			_, _ = b.in.Discard(len(buffered)) // as above
		case errors.Is(err, io.EOF):
			err = io.ErrUnexpectedEOF
		}
		return nil, err
	}
}

// awaitsChunk reports whether all that was read from the socket is used up, and a chunk's size is next.
func (b *framedBody) awaitsChunk() bool { return b.next == sizeLine && b.in.Buffered() == 0 }

// wholeChunk returns the data of p, if p is one chunk with data and nothing else.
func wholeChunk(p []byte) (data []byte, ok bool) {
	line, rest, _ := bytes.Cut(p, []byte("\r\n"))
	data, closed := bytes.CutSuffix(rest, []byte("\r\n"))
	size, err := strconv.ParseUint(view(line), 16, 63)
	return data, closed && err == nil && size > 0 && size == uint64(len(data))
}

// endsInBuffer consumes the end of the body if that, and nothing else, has been
// read from the socket.
func (b *framedBody) endsInBuffer() bool {
	const lastChunk = "\r\n0\r\n\r\n"
	rest, _ := b.in.Peek(b.in.Buffered())
	if b.left == 0 && b.chunked && b.next == sizeOrBreak && string(rest) == lastChunk {
		_, _ = b.in.Discard(len(rest)) // they are buffered
		return true
	}
	return b.left == 0 && (b.next == endOfBody || !b.chunked) && len(rest) == 0
}

// decode undoes a Content-Encoding. With an error it returns body as it is.
func decode(encoding string, body io.Reader) (io.Reader, error) {
	switch strings.ToLower(strings.TrimSpace(encoding)) {
	case "", "identity":
		return body, nil
	case "gzip", "x-gzip":
		return &gzipBody{in: bufio.NewReader(body)}, nil
	}
	return body, &Error{Cause: CauseOther, Text: "the answer has Content-Encoding " + encoding + ", which tare did not ask for and cannot read"}
}

// unpackedLater takes in the packed bytes of a body that is read whole. To unpack them meanwhile would hold up its last ones, and so its stamp.
func unpackedLater(body io.Reader, limit int) io.Reader {
	packed, isPacked := body.(*gzipBody)
	if !isPacked {
		return body
	}
	whole, _ := io.ReadAll(io.LimitReader(packed.in, int64(limit))) // the next read meets any error again
	packed.in = bufio.NewReader(io.MultiReader(bytes.NewReader(whole), packed.in))
	return packed
}

// A gzipBody decodes gzip as it arrives. It opens each member only when asked for
// more, since gzip.Reader would hold back a member's end until the next begins.
type gzipBody struct {
	in      *bufio.Reader
	member  gzip.Reader
	open    bool
	decoded int
}

func (g *gzipBody) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if !g.open {
			if err := g.member.Reset(g.in); err != nil {
				return 0, err
			}
			g.member.Multistream(false)
		}
		n, err = g.member.Read(p)
		if g.open = !errors.Is(err, io.EOF); !g.open {
			err = nil
		}
	}
	if g.decoded += n; g.decoded > maxStream {
		return 0, pastLimit("the answer", maxStream)
	}
	return n, err
}
