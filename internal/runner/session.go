package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/escape"
	"github.com/tarebench/tare/internal/ground/settings"
)

// A Session holds the runs of one command or test binary. It is safe for concurrent use.
type Session struct {
	mu      sync.Mutex
	reports []*report.Report
	folders []*outputFolder
}

// An outputFolder is one that a session has written to.
type outputFolder struct {
	path    string
	indexed time.Time // when its page and results.csv were last written
	stale   bool      // they lack a run
}

// indexEvery is the most often that a sweep reads all of an output folder again, and redraws its page.
const indexEvery = time.Minute

// Run runs job with the machine to itself, and publishes the result. The error says
// that there is no folder, and then no report, or that not all files could be written.
// After a sweep, call Flush.
func (s *Session) Run(ctx context.Context, job Job, front FrontEnd) (Result, error) {
	outputDir := settings.Path(job.Common.OutputDir)
	dir, err := NewFolder(outputDir, front.Name)
	if err != nil {
		return Result{}, err
	}
	result, unlock := runLocked(context.WithValue(ctx, folderKey{}, dir), job, front)
	defer unlock() // after the files are written, which is work too
	result.Dir = dir
	return result, s.publish(outputDir, result, job.sweepGoesOn, front.Output, report.Terminal{Verbose: job.Common.Verbose, Paint: front.Paint})
}

// Publish writes the run's files in its folder, brings the files of the whole output
// folder up to date, and shows the report. One failure does not stop the rest.
func (s *Session) Publish(outputDir string, result Result, w io.Writer, terminal report.Terminal) error {
	return s.publish(outputDir, result, false, w, terminal)
}

func (s *Session) publish(outputDir string, result Result, moreToCome bool, w io.Writer, terminal report.Terminal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reports = append(s.reports, result.Report)
	errs := []error{writeRun(result), appendBench(outputDir, result)}
	folder := s.folder(outputDir)
	folder.stale = true
	if !moreToCome || time.Since(folder.indexed) > indexEvery {
		errs = append(errs, folder.index())
	}
	errs = append(errs, AddToStepSummary(result.Report.WriteMarkdown))
	// The terminal comes last, and nothing is lost if nobody reads it any more.
	_ = terminal.Write(w, result.Report)
	fmt.Fprintln(w, escape.Line("  files:   "+result.Dir))
	return unwritten(errs)
}

func unwritten(errs []error) error {
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("the results could not all be written: %w", err)
	}
	return nil
}

func (s *Session) folder(path string) *outputFolder {
	i := slices.IndexFunc(s.folders, func(f *outputFolder) bool { return f.path == path })
	if i >= 0 {
		return s.folders[i]
	}
	f := &outputFolder{path: path, indexed: time.Now()}
	s.folders = append(s.folders, f)
	return f
}

func (f *outputFolder) index() error {
	err := writeIndex(f.path)
	f.indexed = time.Now()
	f.stale = false
	return err
}

// Flush brings up to date the output folders of a sweep that did not run to its end.
func (s *Session) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, f := range s.folders {
		if f.stale {
			errs = append(errs, f.index())
		}
	}
	return unwritten(errs)
}

// WriteSummary writes one table of all runs, if there were any, and the path of their page.
func (s *Session) WriteSummary(w io.Writer, terminal report.Terminal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.reports) == 0 {
		return
	}
	_ = terminal.WriteSummary(w, s.reports) // nothing is lost if nobody reads it
	for _, f := range s.folders {
		fmt.Fprintln(w, escape.Line("  page: "+filepath.Join(f.path, PageFile)))
	}
}
