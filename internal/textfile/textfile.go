// Package textfile reads the files that users hand to tare, as their editors
// and tools really save them, in bounded memory.
//
// Text may be UTF-8, or UTF-16 with its byte order mark, with any line ends. Anything
// else is refused. Every error names the file.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ByteOrderMark may open a line of files that were joined.
const ByteOrderMark = "\uFEFF"

// Read returns a file as UTF-8 with LF line ends. It refuses a file of more
// than limit bytes, and reads no further than that.
func Read(path string, limit int64) (string, error) {
	return Open(path, limit, func(r io.Reader) (string, error) {
		var b strings.Builder
		if _, err := io.Copy(&b, Decode(r)); err != nil {
			return "", err
		}
		return b.String(), CheckUTF8(b.String(), 1)
	})
}

// Open hands parse at most limit bytes of a file, and names the file in errors.
func Open[T any](path string, limit int64, parse func(io.Reader) (T, error)) (T, error) {
	var none T
	f, err := os.Open(path)
	if err != nil {
		return none, err
	}
	defer f.Close()

	if info, err := f.Stat(); err == nil && info.IsDir() {
		return none, fmt.Errorf("%s: is a folder, not a file", path)
	} else if err == nil && info.Size() > limit {
		return none, fmt.Errorf("%s: %w", path, tooLarge(limit))
	}
	return Parse(path, f, limit, parse)
}

// Parse is Open for a file that is open, and may have no size, as a pipe or a device has none.
func Parse[T any](path string, r io.Reader, limit int64, parse func(io.Reader) (T, error)) (none T, err error) {
	v, err := parse(&Bounded{R: r, Left: limit, Err: tooLarge(limit)})
	if err != nil {
		return none, fmt.Errorf("%s: %w", path, err)
	}
	return v, nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("the file is larger than the limit of %s", Size(limit))
}

// A Bounded reader fails with Err where an io.LimitedReader would feign the end.
type Bounded struct {
	R    io.Reader
	Left int64
	Err  error
}

func (b *Bounded) Read(p []byte) (int, error) {
	if b.Left < 0 {
		return 0, b.Err
	}
	if int64(len(p)) > b.Left {
		p = p[:b.Left+1]
	}
	n, err := b.R.Read(p)
	if b.Left -= int64(n); b.Left < 0 {
		return 0, b.Err
	}
	return n, err
}

// Size words a limit in bytes, such as "8 MiB".
func Size(n int64) string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if shift := 30 - 10*i; n > 0 && n%(1<<shift) == 0 {
			return fmt.Sprintf("%d %s", n>>shift, unit)
		}
	}
	return fmt.Sprintf("%d bytes", n)
}

// Decode returns r as UTF-8 with LF line ends and no byte order mark. Invalid
// UTF-8 passes through, for CheckUTF8 to find.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, transform.Chain(unicode.BOMOverride(transform.Nop), &textLines{}))
}

// textLines turns CRLF and a lone CR into LF, and refuses a zero byte.
type textLines struct {
	afterCR bool
	ended   int // lines so far
}

func (l *textLines) Reset() { *l = textLines{} }

func (l *textLines) Transform(dst, src []byte, _ bool) (nDst, nSrc int, err error) {
	for ; nSrc < len(src); nSrc++ {
		c := src[nSrc]
		if c == 0 {
			return nDst, nSrc, fmt.Errorf("line %d: has a zero byte, so this is not a text file in UTF-8, or in UTF-16 with its byte order mark; "+
				"save it as UTF-8 text", l.ended+1)
		}
		if nDst == len(dst) {
			return nDst, nSrc, transform.ErrShortDst
		}
		endsCRLF := l.afterCR && c == '\n'
		l.afterCR = c == '\r'
		if endsCRLF {
			continue
		}
		if c == '\r' || c == '\n' {
			c = '\n'
			l.ended++
		}
		dst[nDst] = c
		nDst++
	}
	return nDst, nSrc, nil
}

// ErrNotUTF8 is said of a part of a file.
var ErrNotUTF8 = errors.New("is not valid UTF-8; save the file as UTF-8 text")

// CheckUTF8 refuses text in another encoding. s begins at the given line of its file.
func CheckUTF8(s string, line int) error {
	for l := range strings.Lines(s) {
		if !utf8.ValidString(l) {
			return fmt.Errorf("line %d: %w", line, ErrNotUTF8)
		}
		line++
	}
	return nil
}
