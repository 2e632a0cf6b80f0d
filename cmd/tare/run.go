package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	_ "github.com/tarebench/tare/fidelity" // registers its checks
	"github.com/tarebench/tare/fidelity/report"
	_ "github.com/tarebench/tare/gates" // registers its checks
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

func runCommand() *cobra.Command {
	var timeout time.Duration
	var forGit bool
	cmd := &cobra.Command{
		Use:   "run [CHECK...]",
		Short: "Measure a server, or tare itself, and give a verdict",
		Long:  runHelp(),
		Example: `  tare run --url http://127.0.0.1:8000 --update   # record baselines
  tare run --url http://127.0.0.1:8000            # compare the server with them
  tare run --against_revision main... --server.build make --server.command 'build/server --port {port}'
  tare run ttft/cold --ttft.repeats 24
  tare run preflight/chat`,
		ValidArgsFunction: cobra.FixedCompletions(checkCompletions(), cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, names []string) error {
			s := &session{Session: new(runner.Session), cmd: cmd, timeout: timeout, forGit: forGit}
			err := s.runChecks(names)
			if forGit {
				return forGitBisect(s.reports, err)
			}
			return err
		},
	}
	addSettings(cmd, settings.Describe(), underscored)
	addTimeout(cmd, &timeout)
	cmd.Flags().BoolVar(&forGit, gitBisectFlag, false, "Exit as git bisect run wants: 1 only for a slowdown, and 125 where nothing was decided.")
	cmd.SetUsageFunc(writeGroupedUsage)
	cmd.SetFlagErrorFunc(suggestSetting)
	return cmd
}

// A session is one call of tare run.
type session struct {
	*runner.Session
	cmd     *cobra.Command
	sources map[string]settings.Source
	timeout time.Duration
	forGit  bool
	reports []*report.Report
}

func addTimeout(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().DurationVar(timeout, "timeout", 0, "Time limit of the whole command, such as 30m. Unset, there is none.")
}

// withTimeout returns the command's context, under the limit of that flag.
func withTimeout(cmd *cobra.Command, timeout time.Duration) (context.Context, context.CancelFunc, error) {
	switch {
	case timeout < 0:
		return nil, nil, usageError(cmd, errors.New("--timeout is negative"))
	case timeout == 0:
		return cmd.Context(), func() {}, nil
	}
	ctx, cancel := runner.WithTimeLimit(cmd.Context(), time.Now().Add(timeout), runner.TimeLimit{Name: "the time limit", Setter: "--timeout"})
	return ctx, cancel, nil
}

func (s *session) runChecks(names []string) error {
	cmd := s.cmd
	ctx, cancel, err := withTimeout(cmd, s.timeout)
	if err != nil {
		return err
	}
	defer cancel()
	choices, err := choose(names)
	if err != nil {
		return usageError(cmd, err)
	}
	flags := settingFlags(cmd)
	for _, c := range choices {
		if c.named && c.Switch != "" {
			flags[c.Switch] = "true"
		}
	}
	loaded, err := settings.Load(flags, "--")
	if err != nil {
		return err
	}
	plans, err := plan(choices, loaded)
	if err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(loaded.Gates.OutputDir, runner.SummaryFile)) // or a run that ends early would leave an earlier one's
	if err := findRevisions(ctx, plans, runner.Revisions{AsRecorded: s.forGit}); err != nil {
		return err
	}

	warnOfPreflightSettings(cmd.ErrOrStderr(), plans, loaded.Sources)
	s.sources = loaded.Sources
	passed := true
	for _, p := range plans {
		passed = s.runPlan(ctx, p) && passed
	}
	if err := s.Flush(); err != nil {
		printError(cmd.ErrOrStderr(), err)
		passed = false
	}
	s.WriteSummary(cmd.OutOrStdout(), report.Terminal{Paint: paint})
	switch {
	case cmd.Context().Err() != nil: // it may have come after the last verdict
		return failure{context.Cause(cmd.Context())}
	case !passed:
		return failure{errShown}
	}
	return nil
}

// runPlan reports whether no job failed. After an interruption it starts none.
func (s *session) runPlan(ctx context.Context, p checkPlan) (passed bool) {
	passed = true
	var swept []*report.Report
	for _, job := range runner.RefuseUnlessAllFit(ctx, p.jobs, func(runner.Job) bool { return true }) {
		if s.cmd.Context().Err() != nil {
			break
		}
		r, ok := s.runJob(ctx, job)
		passed = passed && ok
		if r != nil && job.Variant != "" {
			swept = append(swept, r)
		}
	}
	if len(swept) > 0 {
		fmt.Fprintln(s.cmd.OutOrStdout(), runner.SweepTable(swept))
	}
	return passed
}

// runJob returns no report if there is no folder for one.
func (s *session) runJob(ctx context.Context, job runner.Job) (r *report.Report, passed bool) {
	stdout, stderr := s.cmd.OutOrStdout(), s.cmd.ErrOrStderr()
	front := runner.FrontEnd{Name: job.NameUnder(job.Check.Traits().Test), Output: stdout, Log: stderr, Progress: display(stderr, job.Common.Verbose), Paint: paint,
		Command: func(a remark.Advice) string { return s.command(job, a) }}
	run, err := s.Run(ctx, job, front)
	if err != nil {
		printError(stderr, err)
	}
	if run == nil {
		return nil, false
	}
	s.reports = append(s.reports, &run.Report)
	status, why := runner.StatusOf(&run.Report, job.Common.Strict)
	if status == runner.Failed && !isTerminal(stdout) { // where the report may not be seen
		fmt.Fprintf(stderr, "tare: %s: %s\n", escape.Line(front.Name), why)
	}
	fmt.Fprintln(stdout)
	return &run.Report, err == nil && status != runner.Failed
}

// command words advice as a call of tare run, with the user's own settings.
func (s *session) command(job runner.Job, a remark.Advice) string {
	check := a.Run
	if check == "" {
		check = path.Join(string(job.Check), job.Subtest)
	}
	words := []string{"tare", "run", check}
	if a.Bisect != "" {
		words = []string{"tare", "bisect", a.Bisect, check}
	}
	words = slices.Concat(words, asFlags(job.SettingsToRepeat(s.sources, a)), asFlags(a.Set))
	if timeout := cmp.Or(a.Timeout, s.timeout); timeout > 0 {
		words = append(words, "--timeout="+timeout.String())
	}
	return commandLine(words...)
}
