package runner

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/spool"
)

// A Journal is the RequestsFile of a run that writes its lines as it goes. Use it from one goroutine.
type Journal struct {
	file  *os.File
	out   *bufio.Writer
	lines *json.Encoder
	err   error
}

// NewJournal opens the file in the run's folder, or else a temporary one, and makes it one of the run's Files.
func (run *Run) NewJournal() (j *Journal, err error) {
	j = &Journal{}
	if run.Folder != "" {
		j.file, err = os.Create(filepath.Join(run.Folder, RequestsFile))
	} else {
		j.file, err = spool.New()
	}
	if err != nil {
		return nil, err
	}
	j.out = bufio.NewWriterSize(j.file, 256<<10)
	j.lines = json.NewEncoder(j.out)
	if run.Folder != "" {
		run.Files = append(run.Files, File{Name: RequestsFile, InPlace: true, Write: j.close})
	} else {
		run.Files = append(run.Files, File{Name: RequestsFile, Write: j.copy})
	}
	return j, nil
}

// Add writes a line. A failure does not stop the run, and is reported with the other files.
func (j *Journal) Add(line *metrics.Line) { j.err = cmp.Or(j.err, j.lines.Encode(line)) }

// Flush hands the lines so far to the system, which keeps them if the process is killed.
func (j *Journal) Flush() { j.err = cmp.Or(j.err, j.out.Flush()) }

func (j *Journal) close(io.Writer) error { return cmp.Or(j.err, j.file.Close()) }

func (j *Journal) copy(w io.Writer) error {
	_, err := io.Copy(w, io.NewSectionReader(j.file, 0, math.MaxInt64))
	return cmp.Or(j.err, err)
}
