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
	"github.com/tarebench/tare/internal/ground/atomicfile"
	"github.com/tarebench/tare/internal/ground/escape"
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

// Publish writes the run's files in its folder, brings the files of the whole output
// folder up to date, and shows the report. One failure does not stop the rest.
func Publish(outputDir string, result Result, terminal io.Writer) error {
	r := result.Report
	errs := []error{writeRun(result)}
	runs, _ := report.ReadAll(outputDir) // another run's damaged report is no fault of this one
	repeats := func(other *report.Report) bool {
		return r.Repeats(other) && filepath.Join(outputDir, other.Dir) != result.Dir
	}
	if !slices.ContainsFunc(runs, repeats) {
		errs = append(errs, appendTo(filepath.Join(outputDir, "bench.txt"), r.WriteBench))
	}
	errs = append(errs, replace(filepath.Join(outputDir, "index.html"), func(w io.Writer) error { return report.WritePage(w, runs) }))
	if summary := os.Getenv("GITHUB_STEP_SUMMARY"); summary != "" {
		errs = append(errs, appendTo(summary, r.WriteMarkdown))
	}
	// The terminal comes last, and nothing is lost if nobody reads it any more.
	_ = r.WriteText(terminal)
	fmt.Fprintln(terminal, escape.Line("  files:   "+result.Dir))
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("the results could not all be written: %w", err)
	}
	return nil
}

func writeRun(result Result) error {
	files := slices.Clone(result.Files)
	if !slices.ContainsFunc(files, func(f File) bool { return f.Name == RequestsFile }) {
		files = append(files, File{Name: RequestsFile, Write: func(io.Writer) error { return nil }})
	}
	// report.json comes last: a folder that has one is whole.
	files = append(files, File{Name: "report.txt", Write: result.Report.WriteText}, File{Name: "report.md", Write: result.Report.WriteMarkdown}, File{Name: "report.json", Write: result.Report.WriteJSON})
	var errs []error
	for _, f := range files {
		if f.InPlace {
			errs = append(errs, f.Write(io.Discard))
		} else {
			errs = append(errs, replace(filepath.Join(result.Dir, f.Name), f.Write))
		}
	}
	return errors.Join(errs...)
}

func replace(path string, write func(io.Writer) error) error {
	if err := atomicfile.Write(path, write); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
