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

// UnmeasuredFile has the requests of fills and drains, in the form of the RequestsFile.
const UnmeasuredFile = "unmeasured.jsonl"

// A Journal writes the lines of a run as it goes. Use it from one goroutine.
type Journal struct {
	run                  *Run
	requests, unmeasured *lineFile // the second is made for its first line
}

// NewJournal opens the RequestsFile in the run's folder, or else a temporary one, and makes it one of the run's Files.
func (run *Run) NewJournal() (*Journal, error) {
	j := &Journal{run: run, requests: run.newLineFile(RequestsFile)}
	return j, j.requests.err
}

// Add writes a line. A failure does not stop the run, and is reported with the other files.
func (j *Journal) Add(line *metrics.Line) {
	to := j.requests
	if line.Phase != "" {
		if j.unmeasured == nil {
			j.unmeasured = j.run.newLineFile(UnmeasuredFile)
		}
		to = j.unmeasured
	}
	to.err = cmp.Or(to.err, to.lines.Encode(line))
}

// Flush hands the lines so far to the system, which keeps them if the process is killed.
func (j *Journal) Flush() {
	for _, f := range []*lineFile{j.requests, j.unmeasured} {
		if f != nil {
			f.err = cmp.Or(f.err, f.out.Flush())
		}
	}
}

type lineFile struct {
	file  *os.File
	out   *bufio.Writer
	lines *json.Encoder
	err   error
}

func (run *Run) newLineFile(name string) *lineFile {
	f := &lineFile{}
	if run.Folder != "" {
		f.file, f.err = os.Create(filepath.Join(run.Folder, name))
		run.Files = append(run.Files, File{Name: name, InPlace: true, Write: f.close})
	} else {
		f.file, f.err = spool.New()
		run.Files = append(run.Files, File{Name: name, Write: f.copy})
	}
	f.out = bufio.NewWriterSize(f.file, 256<<10)
	f.lines = json.NewEncoder(f.out)
	return f
}

func (f *lineFile) close(io.Writer) error { return cmp.Or(f.err, f.file.Close()) }

func (f *lineFile) copy(w io.Writer) error {
	_, err := io.Copy(w, io.NewSectionReader(f.file, 0, math.MaxInt64))
	return cmp.Or(f.err, err)
}
