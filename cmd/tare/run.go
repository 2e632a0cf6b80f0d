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
	_ = os.Remove(filepath.Join(loaded.Gates.OutputDir, runner.SummaryFile)) // or a run that ends early would leave an earlier one's
	plans, err := plan(choices, loaded)
	if err != nil {
		return err
	}
	if err := findRevisions(ctx, plans, runner.Revisions{AsRecorded: s.forGit}); err != nil {
		return err
	}

	warnOfPreflightSettings(cmd.ErrOrStderr(), plans, loaded.Sources)
	for _, p := range plans {
		for _, why := range p.leftOut {
			fmt.Fprintln(cmd.ErrOrStderr(), "tare: warning:", why)
		}
	}
	printWarnings(cmd, loaded)
	s.sources = loaded.Sources
	passed := s.runPlans(ctx, plans)
	switch {
	case cmd.Context().Err() != nil: // it may have come after the last verdict
		return failure{context.Cause(cmd.Context())}
	case !passed:
		return failure{errShown}
	}
	return nil
}

// runPlans reports whether no job failed. After an interruption it starts none.
func (s *session) runPlans(ctx context.Context, plans []checkPlan) (passed bool) {
	var jobs []runner.Job
	for _, p := range plans {
		jobs = append(jobs, runner.RefuseUnlessAllFit(ctx, p.jobs, func(runner.Job) bool { return true })...)
	}
	if len(jobs) == 0 {
		return true
	}
	batch := s.NewBatch(ctx)
	jobs = byServers(jobs)
	for _, job := range jobs {
		batch.Add(job, s.front(job).Name, true)
	}
	passed = true
	for n, job := range jobs {
		if s.cmd.Context().Err() == nil || batch.HasBegun(n) {
			passed = s.runJob(batch, n, job) && passed
		}
	}
	rankings, err := batch.Finish(s.front(jobs[0]))
	if err != nil {
		printError(s.cmd.ErrOrStderr(), err)
		passed = false
	}
	stdout := s.cmd.OutOrStdout()
	s.WriteSummary(stdout, report.Terminal{Paint: paint})
	fmt.Fprint(stdout, rankings)
	return passed
}

// byServers moves each job that starts a server up behind the first that starts the same.
func byServers(jobs []runner.Job) (ordered []runner.Job) {
	groups := map[string][]runner.Job{}
	for _, job := range jobs {
		groups[job.Servers] = append(groups[job.Servers], job)
	}
	for _, job := range jobs {
		if job.Servers == "" {
			ordered = append(ordered, job)
		} else {
			ordered = append(ordered, groups[job.Servers]...)
			delete(groups, job.Servers)
		}
	}
	return ordered
}

func (s *session) front(job runner.Job) runner.FrontEnd {
	stderr := s.cmd.ErrOrStderr()
	return runner.FrontEnd{Name: job.NameUnder(job.Check.Traits().Test), Output: s.cmd.OutOrStdout(), Log: stderr, Paint: paint,
		Progress: display(stderr, job.Common.Verbose), Command: func(a remark.Advice) string { return s.command(job, a) }}
}

func (s *session) runJob(batch *runner.Batch, n int, job runner.Job) (passed bool) {
	front := s.front(job)
	run, err := batch.Run(n, front)
	if err != nil {
		printError(front.Log, err)
	}
	if run == nil {
		return false
	}
	s.reports = append(s.reports, &run.Report)
	status, why := runner.StatusOf(&run.Report, job.Common.Strict)
	if status == runner.Failed && !isTerminal(front.Output) { // where the report may not be seen
		fmt.Fprintf(front.Log, "tare: %s: %s\n", escape.Line(front.Name), why)
	}
	fmt.Fprintln(front.Output)
	return err == nil && status != runner.Failed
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
