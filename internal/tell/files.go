package tell

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/fidelity/report"
)

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_=.-]+`)

// NewFolder makes the folder of one run of the named test. No run has had it.
func NewFolder(outputDir, test string) (string, error) {
	name := strings.Trim(unsafeInName.ReplaceAllString(test, "-"), ".-")
	parent := filepath.Join(outputDir, name[:min(len(name), 120)])
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return "", fmt.Errorf("output_dir: %w", err)
	}
	stamp := time.Now().UTC().Format("20060102-150405")
	for n, dir := 2, filepath.Join(parent, stamp); ; n++ {
		if err := os.Mkdir(dir, 0o777); err == nil {
			return dir, nil
		} else if !errors.Is(err, os.ErrExist) {
			return "", fmt.Errorf("output_dir: %w", err)
		}
		dir = filepath.Join(parent, fmt.Sprintf("%s-%d", stamp, n))
	}
}

// Publish shows the report on terminal, writes the run's files in dir, and brings
// the files of the whole output folder up to date. One failure does not stop the rest.
func Publish(outputDir, dir string, out Outcome, terminal io.Writer) error {
	r := out.Report
	errs := []error{r.WriteText(terminal)}
	fmt.Fprintln(terminal, lines([]string{"  files:   " + dir}))

	files := out.Files
	if !slices.ContainsFunc(files, func(f File) bool { return f.Name == RequestsFile }) {
		files = append(files, File{RequestsFile, func(io.Writer) error { return nil }})
	}
	// report.json comes last: a folder that has one is whole.
	for _, f := range append(files, File{"report.txt", r.WriteText}, File{"report.json", r.WriteJSON}) {
		errs = append(errs, replace(filepath.Join(dir, f.Name), f.Write))
	}
	if !out.Repeat {
		errs = append(errs, appendTo(filepath.Join(outputDir, "bench.txt"), r.WriteBench))
	}
	runs, _ := report.ReadAll(outputDir) // another run's damaged report is no fault of this one
	errs = append(errs, replace(filepath.Join(outputDir, "index.html"), func(w io.Writer) error { return report.WritePage(w, runs) }))
	if summary := os.Getenv("GITHUB_STEP_SUMMARY"); summary != "" {
		errs = append(errs, appendTo(summary, r.WriteMarkdown))
	}
	return errors.Join(errs...)
}

// replace lets a reader see the old file or the new one, and never a part.
func replace(path string, write func(io.Writer) error) error {
	partial := fmt.Sprintf("%s.%d-%d.partial", path, os.Getpid(), time.Now().UnixNano())
	f, err := os.Create(partial)
	if err != nil {
		return err
	}
	if err = errors.Join(write(f), f.Close()); err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// appendTo adds its text in one write, so that two runs do not interleave.
func appendTo(path string, write func(io.Writer) error) error {
	var text bytes.Buffer
	if err := write(&text); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(text.Bytes())
	return errors.Join(err, f.Close())
}
