package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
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
	cmd := &cobra.Command{
		Use:   "run [CHECK...]",
		Short: "Measure a server, or tare itself, and give a verdict",
		Long:  runHelp(),
		Example: `  tare run --url http://127.0.0.1:8000 --update   # record baselines
  tare run --url http://127.0.0.1:8000            # compare the server with them
  tare run ttft/cold --ttft.repeats 24
  tare run preflight/chat`,
		ValidArgsFunction: cobra.FixedCompletions(checkCompletions(), cobra.ShellCompDirectiveNoFileComp),
		RunE:              func(cmd *cobra.Command, names []string) error { return runChecks(cmd, names, timeout) },
	}
	addSettings(cmd, settings.Describe(), underscored)
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "Time limit of the whole command, such as 30m. Unset, there is none.")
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
}

func runChecks(cmd *cobra.Command, names []string, timeout time.Duration) error {
	if timeout < 0 {
		return usageError(cmd, errors.New("--timeout is negative"))
	}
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

	ctx := cmd.Context()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = runner.WithTimeLimit(ctx, time.Now().Add(timeout), runner.TimeLimit{Name: "the time limit", Setter: "--timeout"})
		defer cancel()
	}
	warnOfPreflightSettings(cmd.ErrOrStderr(), plans, loaded.Sources)
	s := session{new(runner.Session), cmd, loaded.Sources, timeout}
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
func (s session) runPlan(ctx context.Context, p checkPlan) (passed bool) {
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
func (s session) runJob(ctx context.Context, job runner.Job) (r *report.Report, passed bool) {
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
	status, why := runner.StatusOf(&run.Report, job.Common.Strict)
	if status == runner.Failed && !isTerminal(stdout) { // where the report may not be seen
		fmt.Fprintf(stderr, "tare: %s: %s\n", escape.Line(front.Name), why)
	}
	fmt.Fprintln(stdout)
	return &run.Report, err == nil && status != runner.Failed
}

// command words advice as a call of tare run, with the user's own settings.
func (s session) command(job runner.Job, a remark.Advice) string {
	check := a.Run
	if check == "" {
		check = path.Join(string(job.Check), job.Subtest)
	}
	words := slices.Concat([]string{"tare", "run", check}, asFlags(job.SettingsToRepeat(s.sources, a)), asFlags(a.Set))
	if timeout := cmp.Or(a.Timeout, s.timeout); timeout > 0 {
		words = append(words, "--timeout="+timeout.String())
	}
	return commandLine(words...)
}
