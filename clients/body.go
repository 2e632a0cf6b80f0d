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
// would give the earlier bytes the later stamp.
type framedBody struct {
	in         *bufio.Reader
	chunked    bool
	untilClose bool
	left       int64 // of the present chunk, or of the body
	ended      bool
}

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
	if b.left == 0 && b.chunked && !b.ended {
		if err := b.nextChunk(); err != nil {
			return 0, err
		}
	}
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.in.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	if errors.Is(err, io.EOF) && !b.untilClose {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (b *framedBody) nextChunk() error {
	line, err := b.line()
	if err == nil && len(line) == 0 { // the end of the chunk before
		line, err = b.line()
	}
	if err != nil {
		return err
	}
	line, _, _ = bytes.Cut(line, []byte(";"))
	size, err := strconv.ParseUint(view(bytes.TrimSpace(line)), 16, 63)
	if err != nil {
		return errors.New("malformed chunked encoding")
	}
	b.left = int64(size)
	for midLine := false; b.left == 0 && !b.ended; { // trailers, up to an empty line
		line, err = b.line()
		long := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !long {
			return err
		}
		b.ended, midLine = len(line) == 0 && !midLine && !long, long
	}
	return nil
}

func (b *framedBody) line() ([]byte, error) {
	line, err := b.in.ReadSlice('\n')
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return bytes.TrimSpace(line), err
}

// endsInBuffer consumes the end of the body if that, and nothing else, has been
// read from the socket.
func (b *framedBody) endsInBuffer() bool {
	const lastChunk = "\r\n0\r\n\r\n"
	rest, _ := b.in.Peek(b.in.Buffered())
	if b.left == 0 && b.chunked && !b.ended && string(rest) == lastChunk {
		_, _ = b.in.Discard(len(rest)) // they are buffered
		return true
	}
	return b.left == 0 && (b.ended || !b.chunked) && len(rest) == 0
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
