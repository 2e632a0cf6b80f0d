// Package userfile reads the files that users hand to tare, as their editors
// and tools really save them, in bounded memory.
//
// Text may be UTF-8, UTF-16 or UTF-32, with or without a byte order mark (UTF-32
// needs one), and with any line ends. Other encodings cannot be told apart, so
// they are refused rather than guessed at. Every error names the file.
package userfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

// Text returns a file as UTF-8 with LF line ends. It refuses a file of more
// than limit bytes, and reads no further than that.
func Text(path string, limit int64) (string, error) {
	return read(path, limit, func(r io.Reader) (string, error) {
		var b strings.Builder
		if _, err := io.Copy(&b, decode(r)); err != nil {
			return "", err
		}
		return b.String(), checkText(b.String(), 1)
	})
}

// read hands parse at most limit bytes of a file, and names the file in errors.
func read[T any](path string, limit int64, parse func(io.Reader) (T, error)) (T, error) {
	var none T
	f, err := os.Open(path)
	if err != nil {
		return none, err
	}
	defer f.Close()

	tooLarge := fmt.Errorf("the file is larger than the limit of %s", size(limit))
	// Pipes and devices have no size, so the reader is bounded as well.
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return none, fmt.Errorf("%s: is a folder, not a file", path)
	} else if err == nil && info.Size() > limit {
		return none, fmt.Errorf("%s: %w", path, tooLarge)
	}
	v, err := parse(&bounded{r: f, left: limit, err: tooLarge})
	if err != nil {
		return none, fmt.Errorf("%s: %w", path, err)
	}
	return v, nil
}

// A bounded reader fails with err where an io.LimitedReader would feign the end.
type bounded struct {
	r    io.Reader
	left int64
	err  error
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.left < 0 {
		return 0, b.err
	}
	if int64(len(p)) > b.left {
		p = p[:b.left+1]
	}
	n, err := b.r.Read(p)
	if b.left -= int64(n); b.left < 0 {
		return 0, b.err
	}
	return n, err
}

func size(n int64) string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if shift := 30 - 10*i; n > 0 && n%(1<<shift) == 0 {
			return fmt.Sprintf("%d %s", n>>shift, unit)
		}
	}
	return fmt.Sprintf("%d bytes", n)
}

// decode returns r as UTF-8 with LF line ends and no byte order mark. Invalid
// UTF-8 passes through, for checkText to find.
func decode(r io.Reader) io.Reader {
	br := bufio.NewReaderSize(r, 64<<10)
	head, err := br.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return failing{err}
	}
	begins := func(s string) bool { return bytes.HasPrefix(head, []byte(s)) }
	r = br
	switch {
	case begins(byteOrderMark):
		_, _ = br.Discard(len(byteOrderMark)) // it was peeked, so it is there
	case begins("\xFF\xFE\x00\x00"), begins("\x00\x00\xFE\xFF"):
		r = utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewDecoder().Reader(br)
	case begins("\xFF\xFE"), begins("\xFE\xFF"), len(head) == 4 && head[0] != 0 && head[1] == 0 && head[3] == 0:
		r = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(br)
	case len(head) == 4 && head[0] == 0 && head[1] != 0 && head[2] == 0:
		r = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Reader(br)
	}
	return transform.NewReader(r, &lineEnds{})
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// lineEnds turns CRLF and a lone CR into LF.
type lineEnds struct{ afterCR bool }

func (l *lineEnds) Reset() { l.afterCR = false }

func (l *lineEnds) Transform(dst, src []byte, _ bool) (nDst, nSrc int, err error) {
	for ; nSrc < len(src); nSrc++ {
		if nDst == len(dst) {
			return nDst, nSrc, transform.ErrShortDst
		}
		c := src[nSrc]
		skip := l.afterCR && c == '\n'
		if l.afterCR = c == '\r'; l.afterCR {
			c = '\n'
		}
		if !skip {
			dst[nDst] = c
			nDst++
		}
	}
	return nDst, nSrc, nil
}

// checkText refuses what is not text. s begins at the given line of its file.
func checkText(s string, line int) error {
	for l := range strings.Lines(s) {
		if strings.IndexByte(l, 0) >= 0 {
			return fmt.Errorf("line %d: has a zero byte, so this is not a text file", line)
		}
		if !utf8.ValidString(l) {
			return fmt.Errorf("line %d: is not valid UTF-8; save the file as UTF-8 text", line)
		}
		line++
	}
	return nil
}
