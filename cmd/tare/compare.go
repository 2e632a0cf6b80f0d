package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tarebench/tare/cmd/tare/internal/compare"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

func compareCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "compare BEFORE AFTER",
		Short: "Compare the runs in two output folders",
		Long: fmt.Sprintf(`Compare the runs in two output folders, test by test, and call each figure
better, worse, neutral or inconclusive.

Each side needs at least %d runs of a test, and 6 are better. Alternate the sides,
so that a drift of the host falls on both. The result is also written as a page,
compare.html, and as Markdown, compare.md.

The exit status is 1 for a regression: a figure that is worse, or a server that
fails in runs after the change as it did not before. Otherwise it is 2 for a wrong
call or an invalid comparison (unpaired requests, a late mock, another machine,
workload or clock), and 0 when no regression was shown.`, compare.MinRuns),
		Example: "  tare compare tare-report/before tare-report/after",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usageError(cmd, fmt.Errorf("compare takes two output folders, and got %d", len(args)))
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			return compareFolders(cmd, args[0], args[1], cmp.Or(out, os.Getenv(settings.Env("output_dir")), settings.Defaults[settings.Gates]().OutputDir))
		},
	}
	cmd.Flags().StringVarP(&out, "output", "o", "", "`folder` for the page and the Markdown; unset, it is TARE_OUTPUT_DIR or tare-report")
	return cmd
}

func compareFolders(cmd *cobra.Command, beforeDir, afterDir, out string) error {
	before, errBefore := readSide("BEFORE", beforeDir)
	after, errAfter := readSide("AFTER", afterDir)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return err
	}
	result, err := compare.Runs(before, after)
	if err != nil {
		return errors.New(escape.Line(err.Error()))
	}
	// The verdict stands without its files, as in a folder that cannot be written to.
	linkFrom(out, beforeDir, before)
	linkFrom(out, afterDir, after)
	if err := writeComparison(out, result); err != nil {
		printError(cmd.ErrOrStderr(), fmt.Errorf("warning: the page and the Markdown could not both be written: %w", err))
	}
	if err := result.WriteText(cmd.OutOrStdout()); err != nil {
		return err
	}
	// A regression in one test stands, whatever is wrong with the runs of another.
	if result.Regressed() {
		return failure{errShown}
	}
	if causes := result.Refused(); len(causes) > 0 {
		return fmt.Errorf("cannot compare %s", escape.Line(causes[0]))
	}
	return nil
}

// linkFrom makes the folders of runs under dir relative to the page's.
func linkFrom(pageDir, dir string, runs []*report.Report) {
	pageDir, _ = filepath.Abs(pageDir) // with no working folder, Rel fails too
	dir, _ = filepath.Abs(dir)
	for _, r := range runs {
		r.Dir, _ = filepath.Rel(pageDir, filepath.Join(dir, r.Dir)) // an empty one gets no link
	}
}

// writeComparison adds what it has written to the files of result.
func writeComparison(dir string, result *compare.Result) error {
	write := func(name string, content func(io.Writer) error) error {
		path := filepath.Join(dir, name)
		err := runner.Replace(path, content)
		if err == nil {
			result.Files = append(result.Files, path)
		}
		return err
	}
	summaryErr := runner.AddToStepSummary(result.WriteMarkdown)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return errors.Join(summaryErr, err)
	}
	return errors.Join(summaryErr, write("compare.html", result.WritePage), write("compare.md", result.WriteMarkdown))
}

func readSide(side, dir string) ([]*report.Report, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", side, err)
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s: %s is a file, want an output folder", side, dir)
	}
	runs, err := report.ReadAll(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", side, err)
	}
	if len(runs) == 0 {
		return nil, fmt.Errorf("%s: no report.json under %s; want the output_dir of some runs", side, dir)
	}
	return runs, nil
}
