package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/table"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [FOLDER]",
		Short: "Find where the runs of a results folder changed",
		Long: `Find the steps and the creep in each figure of a results folder, which is output_dir unless one is named.

Runs are taken in the order of their commits where the working folder's repository has them
all, and else in that of time. It writes history.json there, and draws index.html anew.

The exit status is 2 for a wrong call, and otherwise 0.`,
		Example: "  tare history nightly",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usageError(cmd, fmt.Errorf("history takes one folder, and got %d", len(args)))
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := loadSettings(cmd)
			if err != nil {
				return err
			}
			return showHistory(cmd, cmp.Or(strings.Join(args, ""), loaded.Gates.OutputDir), loaded.Gates)
		},
	}
	addSettings(cmd, describe([]string{"config", "scenario"}), hyphenated)
	return cmd
}

// ofScenarios returns the runs of the scenarios that the setting scenario asks for.
func ofScenarios(runs []*report.Report, asked string) ([]*report.Report, error) {
	if asked == "" {
		return runs, nil
	}
	var names []string
	for _, r := range runs {
		if r.Scenario != "" && !slices.Contains(names, r.Scenario) {
			names = append(names, r.Scenario)
		}
	}
	if names == nil {
		return nil, errors.New("scenario is set, and no run there has one")
	}
	chosen, err := settings.ChooseScenarios(asked, names)
	return slices.DeleteFunc(runs, func(r *report.Report) bool { return !slices.Contains(chosen, r.Scenario) }), err
}

// A history is what history.json holds.
type history struct {
	Changes  []change `json:"changes"`
	Suspects []change `json:"suspects"` // in the newest runs, which are too few to be sure of
}

type change struct {
	report.Change
	Bisect string `json:"bisect,omitempty"` // the command to run next
}

func showHistory(cmd *cobra.Command, dir string, cfg settings.Gates) error {
	runs, readErr := runner.ReadResults(dir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || len(runs) == 0 {
		return errors.Join(fmt.Errorf("there is no report.json under %s: want the output_dir of some runs", dir), readErr)
	}
	runs = slices.DeleteFunc(runs, func(r *report.Report) bool { return strings.HasPrefix(r.Name, bisectTest) })
	runs, err := ofScenarios(runs, cfg.Scenario)
	if err != nil {
		return err
	}
	if readErr != nil {
		printError(cmd.ErrOrStderr(), fmt.Errorf("warning: some runs are left out: %w", readErr))
	}
	out, found, used := cmd.OutOrStdout(), history{[]change{}, []change{}}, 0
	for _, track := range report.Tracks(runs) {
		used += len(track.Runs)
		var changes []change
		for _, c := range track.Changes {
			changes = append(changes, change{c, bisectLine(c, cfg)})
			if c.Kind == report.ChangeNewest {
				found.Suspects = append(found.Suspects, changes[len(changes)-1])
			} else {
				found.Changes = append(found.Changes, changes[len(changes)-1])
			}
		}
		writeTrack(out, track, changes)
	}
	if left := len(runs) - used; left > 0 {
		fmt.Fprintf(out, "left out: %s that could not be made, had doubts, measured nothing, or held a shard's part\n", stats.Count(left, "run"))
	}
	file := filepath.Join(dir, "history.json")
	if err := errors.Join(writeJSON(file, found), runner.WriteIndex(dir)); err != nil {
		return err
	}
	fmt.Fprintln(out, escape.Line(fmt.Sprintf("files: %s, %s", file, filepath.Join(dir, runner.PageFile))))
	return nil
}

func writeJSON[T any](path string, content T) error {
	return runner.Replace(path, func(w io.Writer) error {
		enc := json.NewEncoder(w)
		enc.SetIndent("", "  ")
		enc.SetEscapeHTML(false)
		return enc.Encode(content)
	})
}

func writeTrack(w io.Writer, track *report.Track, changes []change) {
	first, order := track.Runs[0], "time"
	if track.ByCommit {
		order = "their commits"
	}
	fmt.Fprintln(w, escape.Line(fmt.Sprintf("%s: %s in the order of %s; %s; machine %s", first.Name, stats.Count(len(track.Runs), "run"), order, first.Work(), first.Machine)))
	rows := table.New("figure", "kind", "change", "last good", "first bad", "")
	for _, c := range changes {
		remark := ""
		switch {
		case c.Improved:
			remark = "for the better"
		case c.Kind == report.ChangeNewest:
			remark = "too few runs to be sure"
		case c.FirstBad == "":
			remark = fmt.Sprintf("by %s; the runs name no revision", c.Latest.Time.Format(time.DateTime))
		case c.Earliest.Commit == c.Latest.Commit:
			remark = fmt.Sprintf("by %s, with no change of revision: look at the machine", c.Latest.Time.Format(time.DateTime))
		}
		rows.Add(report.Gate{Metric: c.Metric, Stat: c.Stat}.Label(), c.Kind, table.Percent(&c.ChangePct), c.LastGood, c.FirstBad, remark)
	}
	switch {
	case changes != nil:
		fmt.Fprint(w, rows.Text(nil))
	case track.IsShort():
		fmt.Fprintln(w, "  too few to tell a change from noise")
	default:
		fmt.Fprintln(w, "  no lasting change")
	}
	if failed := slices.DeleteFunc(slices.Clone(track.Runs), func(r *report.Report) bool { return r.Requests.Failed == 0 }); len(failed) > 0 {
		fmt.Fprintln(w, escape.Line(fmt.Sprintf("  requests failed in %s, from the revision %s on, and are in no figure", stats.Count(len(failed), "run"), cmp.Or(failed[0].Commit, "unknown"))))
	}
	for _, line := range nextLines(track, changes) {
		fmt.Fprintln(w, escape.Line("  next: "+line))
	}
	fmt.Fprintln(w)
}

// nextLines returns one command for the changes that overlap: that of the narrowest range.
func nextLines(track *report.Track, changes []change) (lines []string) {
	from := func(c change) int { return slices.Index(track.Runs, c.Earliest) }
	to := func(c change) int { return slices.Index(track.Runs, c.Latest) }
	var chosen []change
	for _, c := range slices.SortedStableFunc(slices.Values(changes), func(a, b change) int { return to(a) - from(a) - (to(b) - from(b)) }) {
		overlaps := func(other change) bool {
			return from(c) < to(other) && from(other) < to(c) && (c.Kind == other.Kind || other.Kind == report.ChangeNewest)
		}
		if c.Bisect != "" && !slices.ContainsFunc(chosen, overlaps) && !slices.Contains(lines, c.Bisect) {
			chosen, lines = append(chosen, c), append(lines, c.Bisect)
		}
	}
	return lines
}

// bisectLine returns the command that finds the commit of a slowdown, on the work of its runs. It leaves out
// what the present settings give already.
func bisectLine(c report.Change, cfg settings.Gates) string {
	r := c.Latest
	good, bad, check := git.CommitOf(c.Earliest.Commit), git.CommitOf(r.Commit), r.Check.Traits().PairedForm
	if c.Improved || good == "" || bad == "" || good == bad || r.Check.Traits().OfHarness {
		return ""
	}
	var set []remark.Setting
	if file := r.Settings["config"]; file != "" && file != cfg.Config {
		if loaded, err := settings.Load(map[string]string{"config": file}, "--"); err == nil {
			cfg, set = loaded.Gates, append(set, remark.Setting{Name: "config", Value: file})
		}
	}
	cfg.Scenario = r.Scenario
	if scenarios, err := settings.Scenarios(cfg); err == nil && r.Scenario != "" {
		cfg, set = scenarios[0], append(set, remark.Setting{Name: "scenario", Value: r.Scenario})
	} else if cfg.Scenarios != nil { // or each of them would be searched, and none is that of the runs
		set = append(set, remark.Setting{Name: "scenarios"})
	}
	now := settings.Values(cfg)
	for _, name := range slices.Sorted(maps.Keys(r.Settings)) {
		isOfWork := r.ShapesWork(name) && !strings.HasPrefix(name, "long.") || name == "server.vars"
		if value := r.Settings[name]; isOfWork && value != now[name] && !strings.Contains(value, secret.Masked) {
			set = append(set, remark.Setting{Name: name, Value: value})
		}
	}
	if r.Check.Traits().Long {
		set = append(set, remark.Setting{Name: "ttft.prompt_lengths", Value: r.Settings["long.min_prompt_tokens"]})
	}
	for name, found := range map[string]*float64{"serving.rate": r.Totals.MaxRatePerS, "serving.concurrency": r.Totals.MaxConcurrency} {
		if found != nil && r.Totals.MaxTraceSpeed == nil { // a search has one of them
			set = append(set, remark.Setting{Name: name, Value: stats.Short(*found)})
		}
	}
	if cfg.Server.Command == "" {
		set = append(set, remark.Setting{Name: "server.build", Value: "<how to build it>"}, remark.Setting{Name: "server.command", Value: "<how to start it>"})
	}
	name := path.Join(string(cmp.Or(check, report.PairedServing)), r.Subtest)
	return commandLine(append([]string{"tare", "bisect", good + ".." + bad, name}, asFlags(set)...)...)
}
