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
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/tell"
)

var mergeSettings = slices.Concat([]string{"config"}, merge.Own, merge.Inherited)

func mergeCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "merge -o OUT DIR...",
		Short: "Pool the shards of one distributed run into one report",
		Long: `Pool the raw samples of all shards of one TestServing run, and hold the result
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
	flags := cmd.Flags()
	flags.StringVarP(&out, "output", "o", "", "output `folder` of the result")
	flags.String("config", "", "YAML `file` of settings")
	flags.String("baseline-dir", "", "`folder` of golden baselines (default testdata/baselines)")
	flags.String("target", "", "`name` of the server in baselines, in place of the machines and the host")
	flags.Bool("update", false, "add the pooled run to the golden baseline, unless it failed")
	flags.Bool("reset", false, "start the golden baseline afresh from the pooled run")
	flags.Bool("strict", false, "fail if the verdict is INCONCLUSIVE")
	flags.Bool("require-baseline", false, "fail if there is no baseline")
	for _, name := range merge.Inherited {
		if flags.Lookup(flagName(name)) == nil {
			flags.String(flagName(name), "", "`number` in place of the shards' own")
		}
	}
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
	r, err := run.Pool(cmd.Context(), cfg)
	if err != nil {
		return failure{err}
	}
	dir, err := tell.NewFolder(out, r.Name) // before a golden file can change
	if err != nil {
		return err
	}
	merge.Judge(r, cfg)
	for i := range r.Next {
		r.Next[i] = strings.ReplaceAll(r.Next[i], tell.Again, mergeLine(cmd, out, dirs))
	}
	outcome := tell.Outcome{Report: r, Files: []tell.File{{Name: tell.RequestsFile, Write: run.WriteRequests}}}
	earlier, _ := report.ReadAll(out) // a damaged report is no repeat
	outcome.Repeat = slices.ContainsFunc(earlier, func(e *report.Report) bool {
		return len(e.Shards) > 1 && !e.Aborted && e.Name == r.Name && e.Time.Equal(r.Time)
	})
	if err := tell.Publish(out, dir, outcome, cmd.OutOrStdout()); err != nil {
		return failure{fmt.Errorf("the results could not all be written: %w", err)}
	}
	switch {
	case r.Verdict == report.Fail:
		return failure{errShown}
	case r.Verdict == report.Inconclusive && cfg.Strict:
		return failure{fmt.Errorf("%s is a failure, because strict is set", r.Verdict)}
	}
	return nil
}

// mergeGiven returns the settings that the merge itself was given, by name.
func mergeGiven(cmd *cobra.Command) (map[string]string, error) {
	flags, err := givenFlags(cmd, mergeSettings)
	if err != nil {
		return nil, err
	}
	cfg, err := settings.LoadWith[settings.Gates](flags)
	if err != nil {
		return nil, err
	}
	given, inFile := map[string]string{}, namedIn(cfg.Config)
	values, defaults := settings.Values(cfg), settings.Values(settings.Defaults[settings.Gates]())
	for _, name := range merge.Own {
		given[name] = values[name]
	}
	for _, name := range merge.Inherited {
		_, flagged := flags[name]
		if variable := settings.Env(name); flagged || inFile[variable] || strings.TrimSpace(os.Getenv(variable)) != "" || values[name] != defaults[name] {
			given[name] = values[name]
		}
	}
	return given, nil
}

// mergeLine returns the command that merges the same folders again, for a shell.
// Whether to change the baseline is left to the advice that it is part of.
func mergeLine(cmd *cobra.Command, out string, dirs []string) string {
	words := []string{"tare", "merge", "-o", out}
	for _, name := range mergeSettings {
		if f := cmd.Flags().Lookup(flagName(name)); f.Changed && name != "update" && name != "reset" {
			words = append(words, "--"+f.Name+"="+f.Value.String())
		}
	}
	if cmd.ArgsLenAtDash() >= 0 {
		words = append(words, "--")
	}
	words = append(words, dirs...)
	for i, word := range words {
		words[i] = tell.ShellWord(word)
	}
	return strings.Join(words, " ")
}
