package dataset

import (
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/tarebench/tare/internal/spool"
	"github.com/tarebench/tare/internal/textfile"
)

// A pipe can be read only once, and each step of a search, each check and each run of a sweep reads its file.
// So what came from it is kept in a temporary file, for as long as the process lasts.
type pipe struct {
	info os.FileInfo

	mu     sync.Mutex
	source *os.File
	kept   *os.File
	size   int64
	end    error // of the source
}

var (
	pipesMu sync.Mutex
	pipes   []*pipe
)

// open is textfile.Open for a file that may be a pipe which has been read before.
func open[T any](path string, limit int64, parse func(io.Reader) (T, error)) (none T, err error) {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return textfile.Open(path, limit, parse)
	}
	p, err := pipeAt(path, info)
	if err != nil {
		return none, err
	}
	return textfile.Parse(path, io.NewSectionReader(p, 0, math.MaxInt64), limit, parse)
}

func pipeAt(path string, info os.FileInfo) (*pipe, error) {
	pipesMu.Lock()
	defer pipesMu.Unlock()
	if i := slices.IndexFunc(pipes, func(p *pipe) bool { return os.SameFile(p.info, info) }); i >= 0 {
		return pipes[i], nil
	}
	source, openErr := os.Open(path)
	kept, spoolErr := spool.New()
	if err := errors.Join(openErr, spoolErr); err != nil {
		return nil, err
	}
	pipes = append(pipes, &pipe{info: info, source: source, kept: kept})
	return pipes[len(pipes)-1], nil
}

// ReadAt takes no more from the source than it is asked for, since that may have no end.
func (p *pipe) ReadAt(b []byte, offset int64) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if lacking := offset + int64(len(b)) - p.size; lacking > 0 && p.end == nil {
		var n int64
		n, p.end = io.CopyN(p.kept, p.source, lacking)
		p.size += n
	}
	n, err := p.kept.ReadAt(b, offset)
	if errors.Is(err, io.EOF) {
		err = p.end
	}
	return n, err
}
