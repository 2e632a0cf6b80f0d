package runner

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/tarebench/tare/internal/ground/spool"
	"github.com/tarebench/tare/internal/metrics"
)

type folderKey struct{}

// A Journal is the RequestsFile of a run that writes its lines as it goes. Use it from one goroutine.
type Journal struct {
	file    *os.File
	inPlace bool // it is in the run's folder; else it is a spool
	out     *bufio.Writer
	lines   *json.Encoder
	err     error
}

// NewJournal opens the file in the folder of the run that has ctx, or else a temporary one.
func NewJournal(ctx context.Context) (j *Journal, err error) {
	j = &Journal{}
	if dir, ok := ctx.Value(folderKey{}).(string); ok {
		j.inPlace = true
		j.file, err = os.Create(filepath.Join(dir, RequestsFile))
	} else {
		j.file, err = spool.New()
	}
	if err != nil {
		return nil, err
	}
	j.out = bufio.NewWriterSize(j.file, 256<<10)
	j.lines = json.NewEncoder(j.out)
	return j, nil
}

// Add writes a line. A failure does not stop the run, and is reported with the other files.
func (j *Journal) Add(line *metrics.Line) { j.err = cmp.Or(j.err, j.lines.Encode(line)) }

// Flush hands the lines so far to the system, which keeps them if the process is killed.
func (j *Journal) Flush() { j.err = cmp.Or(j.err, j.out.Flush()) }

// Finish returns the whole file.
func (j *Journal) Finish() File {
	j.Flush()
	if j.inPlace {
		return File{Name: RequestsFile, InPlace: true, Write: func(io.Writer) error { return cmp.Or(j.err, j.file.Close()) }}
	}
	return File{Name: RequestsFile, Write: func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(j.file, 0, math.MaxInt64))
		return cmp.Or(j.err, err)
	}}
}
