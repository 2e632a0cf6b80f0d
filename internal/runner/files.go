package runner

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/atomicfile"
	"github.com/tarebench/tare/internal/metrics"
)

// A File goes in the run's folder.
type File struct {
	Name  string
	Write func(io.Writer) error

	InPlace bool // it is there already, and Write only says whether it is whole
}

// RequestsFile is in every run's folder.
const RequestsFile = "requests.jsonl"

// RequestsOf returns the RequestsFile that holds lines.
func RequestsOf(lines iter.Seq[metrics.Line]) File {
	return File{Name: RequestsFile, Write: func(w io.Writer) error { return metrics.Write(w, lines) }}
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_=.-]+`)

// NewFolder makes the folder of one run of the named test. No run has had it.
func NewFolder(outputDir, test string) (string, error) {
	name := strings.Trim(unsafeInName.ReplaceAllString(test, "-"), ".-")
	parent := filepath.Join(outputDir, name[:min(len(name), 120)])
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return "", fmt.Errorf("output_dir: %w", err)
	}
	stamp := time.Now().UTC().Format("20060102-150405")
	dir := filepath.Join(parent, stamp)
	for n := 2; ; n++ {
		err := os.Mkdir(dir, 0o777)
		if err == nil {
			return dir, nil
		}
		if !errors.Is(err, os.ErrExist) {
			return "", fmt.Errorf("output_dir: %w", err)
		}
		dir = filepath.Join(parent, fmt.Sprintf("%s-%d", stamp, n))
	}
}

// Files of every output folder.
const (
	PageFile    = "index.html"
	SummaryFile = "summary.md"
	benchFile   = "bench.txt"
)

// WriteIndex writes the files that hold all runs of an output folder.
func WriteIndex(outputDir string) error {
	runs, _ := ReadResults(outputDir) // another run's damaged report is no fault of this one
	return errors.Join(
		Replace(filepath.Join(outputDir, PageFile), func(w io.Writer) error { return report.WritePage(w, runs) }),
		Replace(filepath.Join(outputDir, "results.csv"), func(w io.Writer) error { return report.WriteCSV(w, runs) }),
	)
}

// appendBench adds a run to bench.txt, once.
func appendBench(outputDir string, run *Run) error {
	if wasMergedBefore(outputDir, run) {
		return nil
	}
	return appendTo(filepath.Join(outputDir, benchFile), run.Report.WriteBenchWithConfig)
}

// AddToStepSummary appends Markdown to the summary of a step of GitHub Actions, if this is one.
func AddToStepSummary(write func(io.Writer) error) error {
	if summary := os.Getenv("GITHUB_STEP_SUMMARY"); summary != "" {
		return appendTo(summary, write)
	}
	return nil
}

func wasMergedBefore(outputDir string, run *Run) bool {
	if len(run.Report.Shards) < 2 {
		return false
	}
	runs, _ := report.ReadAll(outputDir) // as in WriteIndex
	return slices.ContainsFunc(runs, func(other *report.Report) bool {
		return run.Report.Repeats(other) && filepath.Join(outputDir, other.Dir) != run.Folder
	})
}

// writeFiles writes all files of the run but its report, and lets go of what they hold.
func (run *Run) writeFiles() error {
	files := run.Files
	run.Files = nil
	if !slices.ContainsFunc(files, func(f File) bool { return f.Name == RequestsFile }) {
		files = append(files, File{Name: RequestsFile, Write: func(io.Writer) error { return nil }})
	}
	var errs []error
	for _, f := range files {
		if f.InPlace {
			errs = append(errs, f.Write(io.Discard))
		} else {
			errs = append(errs, Replace(filepath.Join(run.Folder, f.Name), f.Write))
		}
	}
	return errors.Join(errs...)
}

func writeReport(folder string, r *report.Report) error {
	var errs []error
	for _, f := range r.Files() {
		errs = append(errs, Replace(filepath.Join(folder, f.Name), f.Write))
	}
	return errors.Join(errors.Join(errs...),
		Replace(filepath.Join(folder, "report.txt"), r.WriteText),
		Replace(filepath.Join(folder, "report.md"), r.WriteMarkdown),
		Replace(filepath.Join(folder, "report.json"), r.WriteJSON), // last: a folder that has one is whole
	)
}

// Replace writes a whole file, or leaves it as it is.
func Replace(path string, write func(io.Writer) error) error {
	if err := atomicfile.Write(path, write); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
