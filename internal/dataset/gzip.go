package dataset

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/tarebench/tare/internal/textfile"
)

// maxUnpackedBytes is below the limit of a plain file, since a small file can unpack
// to it, and must be read that far before it is refused.
const maxUnpackedBytes = 1 << 30

// unpack returns what r holds, unpacked if it is gzip.
func unpack(r io.Reader, limit int64) (io.Reader, error) {
	const magic = "\x1f\x8b"
	br := bufio.NewReader(r)
	head, err := br.Peek(len(magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(head) != magic {
		return br, nil
	}
	unpacked, err := gzip.NewReader(br)
	if err != nil {
		return nil, gzipError(err)
	}
	tooLarge := fmt.Errorf("the file unpacks to more than the limit of %s; use a part of it", textfile.Size(limit))
	return &textfile.Bounded{R: gzipReader{unpacked}, Left: limit, Err: tooLarge}, nil
}

// A gzipReader says that its errors are those of the gzip data.
type gzipReader struct{ r *gzip.Reader }

func (g gzipReader) Read(p []byte) (int, error) {
	n, err := g.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = gzipError(err)
	}
	return n, err
}

func gzipError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the gzip data is cut short")
	}
	return fmt.Errorf("the gzip data is damaged: %w", err)
}
