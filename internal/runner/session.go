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
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/settings"
)

// A Session holds the runs of one command or test binary. It is safe for concurrent use.
type Session struct {
	mu      sync.Mutex
	runs    []*Run
	golden  map[string]*Run // by path: the first to write each file, or else to read it
	folders []*outputFolder
}

// An outputFolder is one that a session has written to.
type outputFolder struct {
	path    string
	reports []*report.Report // of the session's runs there
	indexed time.Time        // when its page, summary and results.csv were last written
	stale   bool             // they lack a run
}

// indexEvery is the most often that a sweep reads all of an output folder again, and redraws its page.
const indexEvery = time.Minute

// Run is a Batch of one job.
func (s *Session) Run(ctx context.Context, job Job, front FrontEnd) (*Run, error) {
	b := s.NewBatch(ctx)
	defer func() { _ = b.abandon() }() // after a panic
	return b.Run(b.Add(job, front.Name, true), front)
}

// Publish writes the files of a run that was concluded elsewhere, as Run does.
func (s *Session) Publish(outputDir string, run *Run, front FrontEnd) error {
	return unwritten(run.writeFiles(), s.publish(outputDir, run, false, front))
}

// publish writes the report, brings the files of the whole output folder up to date, and shows
// the report. One failure does not stop the rest.
func (s *Session) publish(outputDir string, run *Run, moreToCome bool, front FrontEnd) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &run.Report
	r.Dir, _ = filepath.Rel(outputDir, run.Folder) // it is within
	s.runs = append(s.runs, run)
	errs := []error{writeReport(run.Folder, r), appendBench(outputDir, run)}
	folder := s.folder(outputDir)
	folder.reports = append(folder.reports, r)
	folder.stale = true
	if !moreToCome || time.Since(folder.indexed) > indexEvery {
		errs = append(errs, folder.index())
	}
	if !front.Amends {
		errs = append(errs, AddToStepSummary(r.WriteMarkdown))
	}
	// The terminal comes last, and nothing is lost if nobody reads it any more.
	_ = report.Terminal{Verbose: run.common.Verbose, Paint: front.Paint}.Write(front.Output, r)
	fmt.Fprintln(front.Output, escape.Line("  files:   "+run.Folder))
	return errors.Join(errs...)
}

// Amend ends a run whose front end Amends. If there is a failure, the verdict becomes FAIL
// for that reason, in the run's files, its page and the summary.
func (s *Session) Amend(run *Run, failure string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &run.Report
	if failure == "" {
		return unwritten(AddToStepSummary(r.WriteMarkdown))
	}
	r.Verdict = report.Fail
	r.Reasons = append([]string{failure}, r.Reasons...)
	if r.Baseline != nil && r.Baseline.Stored {
		r.Warnings = append(r.Warnings, "the run was stored in the baseline before that: restore "+r.Baseline.Path+" if it should not count")
	}
	folder := s.folder(settings.Path(run.common.OutputDir))
	return unwritten(writeReport(run.Folder, r), folder.index(), AddToStepSummary(r.WriteMarkdown))
}

func unwritten(errs ...error) error {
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
	err := errors.Join(WriteIndex(f.path), Replace(filepath.Join(f.path, SummaryFile), func(w io.Writer) error { return report.WriteComment(w, f.reports) }))
	f.indexed = time.Now()
	f.stale = false
	return err
}

// reindex brings an output folder up to date with reports that have changed.
func (s *Session) reindex(outputDir string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.folder(outputDir).index()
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
	return unwritten(errs...)
}

// WriteSummary writes one table of all runs, if there were any, and the path of their page.
func (s *Session) WriteSummary(w io.Writer, terminal report.Terminal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.runs) == 0 {
		return
	}
	var reports []*report.Report
	var caveats []string
	for _, run := range s.runs {
		reports = append(reports, &run.Report)
		caveats = append(caveats, run.Caveats...)
	}
	_ = terminal.WriteSummary(w, reports) // nothing is lost if nobody reads it
	slices.Sort(caveats)
	for _, caveat := range slices.Compact(caveats) {
		fmt.Fprintln(w, escape.Line("  note: "+caveat))
	}
	for _, f := range s.folders {
		fmt.Fprintln(w, escape.Line("  page: "+filepath.Join(f.path, PageFile)))
	}
}
