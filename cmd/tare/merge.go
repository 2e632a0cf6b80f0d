package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarebench/tare/cmd/tare/internal/merge"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

var mergeSettings = slices.Concat([]string{"config"}, merge.Own, merge.Inherited)

func mergeCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "merge -o OUT DIR...",
		Short: "Pool the shards of one distributed run into one report",
		Long: `Pool the raw samples of all shards of one serving run, and hold the result
to the objectives and the golden baseline. Each DIR is an output folder or a
run's folder. OUT gets an ordinary report, bench.txt and page.

Objectives and limits are those that the shards ran with, unless --config, a
TARE_ variable or a flag gives them here.

The exit status is 1 for FAIL, for INCONCLUSIVE under --strict, and for a shard
that is missing, repeated, cut short or foreign. It is 2 for a wrong call.`,
		Example: "  tare merge -o tare-report node-0 node-1",
		Args: func(cmd *cobra.Command, dirs []string) error {
			if out == "" || len(dirs) == 0 {
				return usageError(cmd, errors.New("merge takes -o with a folder for the result, and the folders of the shards"))
			}
			for _, dir := range dirs {
				if info, err := os.Stat(dir); err != nil {
					return err
				} else if !info.IsDir() {
					return fmt.Errorf("%s is a file, want an output folder or a run's folder", dir)
				}
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE:              func(cmd *cobra.Command, dirs []string) error { return mergeFolders(cmd, out, dirs) },
	}
	cmd.Flags().StringVarP(&out, "output", "o", "", "output `folder` of the result")
	flags := describe(mergeSettings)
	for i, d := range flags {
		if slices.Contains(merge.Inherited, d.Name) {
			flags[i].Default = "" // it is the shards' own
		}
	}
	addSettings(cmd, flags, hyphenated)
	return cmd
}

func mergeFolders(cmd *cobra.Command, out string, dirs []string) error {
	given, err := mergeGiven(cmd)
	if err != nil {
		return err
	}
	run, err := merge.Gather(dirs)
	if errors.Is(err, merge.ErrNoShards) {
		return err
	} else if err != nil {
		return failure{err}
	}
	cfg, err := run.Settings(given)
	if err != nil {
		return failure{err}
	}
	pooled, round, err := run.Pool(cmd.Context(), cfg)
	if err != nil {
		return failure{err}
	}
	pooled.Folder, err = runner.NewFolder(out, pooled.Report.Name) // before a golden file can change
	if err != nil {
		return err
	}
	merge.Judge(pooled, round, cfg)
	pooled.Conclude(func(a remark.Advice) string { return mergeAgain(cmd, out, dirs, a) })
	r := &pooled.Report
	var runs runner.Session
	err = runs.Publish(out, pooled, runner.FrontEnd{Output: cmd.OutOrStdout(), Paint: paint})
	fmt.Fprintln(cmd.OutOrStdout())
	runs.WriteSummary(cmd.OutOrStdout(), report.Terminal{Paint: paint})
	if err != nil {
		return failure{err}
	}
	status, why := runner.StatusOf(r, cfg.Strict)
	switch {
	case r.Verdict == report.Fail:
		return failure{errShown}
	case status == runner.Failed:
		return failure{errors.New(why)}
	}
	return nil
}

// mergeGiven returns the settings that the merge itself was given, by name.
func mergeGiven(cmd *cobra.Command) (map[string]string, error) {
	loaded, err := loadSettings(cmd)
	given := map[string]string{}
	for name, value := range settings.Values(loaded.Gates) {
		if slices.Contains(merge.Own, name) || slices.Contains(merge.Inherited, name) && loaded.Sources[name] != settings.FromDefault {
			given[name] = value
		}
	}
	return given, err
}

// mergeAgain words advice as the command that merges the same folders again. Whether to
// change the baseline is left to the advice.
func mergeAgain(cmd *cobra.Command, out string, dirs []string, a remark.Advice) string {
	if a.Run != "" {
		return commandLine(slices.Concat([]string{"tare", "run", a.Run}, asFlags(a.Set))...)
	}
	var set []remark.Setting
	for _, name := range mergeSettings {
		if f := cmd.Flags().Lookup(name); f.Changed && name != "update" && name != "reset" {
			set = append(set, remark.Setting{Name: f.Name, Value: f.Value.String()})
		}
	}
	words := slices.Concat([]string{"tare", "merge", "-o", out}, asFlags(set))
	if cmd.ArgsLenAtDash() >= 0 {
		words = append(words, "--")
	}
	return strings.Join(append(runner.Variables(a.Set), commandLine(append(words, dirs...)...)), " ")
}
