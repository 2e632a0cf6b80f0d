package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tarebench/tare/cmd/tare/internal/compare"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/escape"
)

func compareCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "compare BEFORE AFTER",
		Short: "Compare the runs in two output folders",
		Long: fmt.Sprintf(`Compare the runs in two output folders, test by test, and call each figure
better, worse, neutral or inconclusive.

Each side needs at least %d runs of a test, and 6 are better. Alternate the sides,
so that a drift of the host falls on both.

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
			return compareFolders(cmd.OutOrStdout(), args[0], args[1])
		},
	}
}

func compareFolders(w io.Writer, beforeDir, afterDir string) error {
	before, errBefore := readSide("BEFORE", beforeDir)
	after, errAfter := readSide("AFTER", afterDir)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return err
	}
	result, err := compare.Runs(before, after)
	if err != nil {
		return errors.New(escape.Line(err.Error()))
	}
	if err := result.WriteText(w); err != nil {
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
