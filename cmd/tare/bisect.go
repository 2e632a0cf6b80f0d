package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/bisect"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

func bisectCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "bisect GOOD..BAD [CHECK...]",
		Short: "Find the commits that made a server slower",
		Long: `Find the commits between GOOD and BAD that made a server slower. tare builds each that it needs
with server.build, starts it with server.command, and measures it in turns with another.

CHECK is paired-serving if none is named, or paired, paired/cold or paired/warm. The settings are those of tare run.
Each of the scenarios gets a search of its own, unless --scenario names one.
It writes bisect.json to output_dir. After an interruption, the same command goes on where it was.

The exit status is 0 if it names a culprit, 1 if it cannot, and 2 for a wrong call.`,
		Example:           `  tare bisect v1.2..main --server.build make --server.command 'build/server --port {port}'`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cancel, err := withTimeout(cmd, timeout)
			if err != nil {
				return err
			}
			defer cancel()
			return runBisect(ctx, cmd, args)
		},
	}
	addSettings(cmd, settings.Describe(), underscored)
	addTimeout(cmd, &timeout)
	cmd.SetUsageFunc(writeGroupedUsage)
	cmd.SetFlagErrorFunc(suggestSetting)
	return cmd
}

func runBisect(ctx context.Context, cmd *cobra.Command, args []string) error {
	if len(args) == 0 || !strings.Contains(args[0], "..") {
		return usageError(cmd, errors.New("bisect takes a range first, such as v1.2..main"))
	}
	loaded, err := loadSettings(cmd)
	if err != nil {
		return err
	}
	printWarnings(cmd, loaded)
	scenarios, err := settings.Scenarios(loaded.Gates)
	if err != nil {
		return err
	}
	var jobs []runner.Job
	for i := range scenarios {
		scenarios[i] = bisect.Settings(scenarios[i])
		own, err := bisectJobs(scenarios[i], slices.Clone(args[1:]))
		if err != nil {
			return err
		}
		jobs = append(jobs, own...)
	}
	cfg := scenarios[0]
	repo, path, err := commitsOf(ctx, args[0])
	if err != nil {
		return err
	}
	if err := os.MkdirAll(cfg.OutputDir, 0o777); err != nil {
		return fmt.Errorf("output_dir: %w", err)
	}
	lab := &lab{cmd: cmd, repo: repo, session: new(runner.Session)}
	good, bad := path[0].Hash, path[len(path)-1].Hash
	lab.journal = openJournal(scenarios, [2]string{good, bad}, lab.Say)
	lab.Say(fmt.Sprintf("commits from %s to %s: %d", git.Short(good), git.Short(bad), len(path)-1))

	result := bisect.NewResult()
	for _, lab.job = range jobs {
		launches := settings.FromValues[settings.Gates](lab.job.Settings).Server.MaxLaunches
		if err = result.Search(ctx, lab, lab.check(), path, launches); err != nil {
			break
		}
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("%w; the same command goes on from here", context.Cause(ctx))
	} else if err == nil {
		err = lab.journal.remove()
	}
	if err != nil {
		result.Unfinished = err.Error()
	}
	err = publishBisection(cmd, cfg.OutputDir, bisection{good, bad, result})
	if err == nil && (len(result.Culprits) == 0 || result.Unfinished != "") {
		err = errShown
	}
	if err != nil {
		return failure{err}
	}
	return nil
}

// bisectJobs takes the name of a check against a baseline for that of its paired form.
func bisectJobs(cfg settings.Gates, names []string) (jobs []runner.Job, err error) {
	switch {
	case cfg.Server.Command == "":
		return nil, errors.New("bisect needs server.command, which starts the server of a commit, and mostly server.build")
	case cfg.Sweep != "":
		return nil, errors.New("bisect cannot be used with sweep: set the one value that is slower")
	}
	if len(names) == 0 {
		names = []string{string(report.PairedServing)}
	}
	for i, name := range names {
		c, err := parseChoice(name)
		if err != nil {
			return nil, err
		}
		traits := c.Kind.Traits()
		if traits.PairedForm == "" || traits.Long {
			return nil, fmt.Errorf("bisect cannot use %s: want paired-serving or paired, with the load or the ttft.prompt_lengths that show the slowdown", c.Kind)
		}
		names[i] = string(traits.PairedForm) + name[len(c.Kind):]
	}
	choices, err := choose(names)
	if err != nil {
		return nil, err
	}
	plans, err := plan(choices, settings.Loaded{Gates: cfg})
	for _, p := range plans {
		jobs = slices.Concat(jobs, p.jobs)
	}
	return jobs, cmp.Or(err, runner.Turns(cfg, true).Validate())
}

// commitsOf reads GOOD..BAD, or GOOD...BAD for their merge base. BAD may be left out for HEAD.
func commitsOf(ctx context.Context, span string) (repo git.Repo, path []git.Commit, err error) {
	repo, err = git.Open(ctx, ".")
	if err != nil {
		return repo, nil, fmt.Errorf("bisect needs the server's git repository as the working folder: %w", err)
	}
	goodName, badName, _ := strings.Cut(span, "..")
	if rest, isBase := strings.CutPrefix(badName, "."); isBase {
		goodName, badName = span, rest
	}
	good, errGood := repo.Resolve(ctx, cmp.Or(goodName, "HEAD"))
	bad, errBad := repo.Resolve(ctx, cmp.Or(badName, "HEAD"))
	if err := cmp.Or(errBad, errGood); err != nil {
		return repo, nil, err
	}
	if good == bad {
		return repo, nil, fmt.Errorf("both ends of the range are %s", git.Short(good))
	}
	path, err = repo.Path(ctx, good, bad)
	if err != nil {
		err = fmt.Errorf("%w: the good commit comes first, and GOOD...BAD starts where BAD left it", err)
	}
	return repo, path, err
}

// A bisection is what bisect.json holds.
type bisection struct {
	Good string `json:"good"`
	Bad  string `json:"bad"`
	*bisect.Result
}

func publishBisection(cmd *cobra.Command, dir string, b bisection) error {
	file := filepath.Join(dir, "bisect.json")
	err := errors.Join(writeJSON(file, b), runner.Replace(filepath.Join(dir, runner.SummaryFile), b.WriteMarkdown), runner.AddToStepSummary(b.WriteMarkdown))
	_ = b.WriteText(cmd.OutOrStdout()) // nothing is lost if nobody reads it
	fmt.Fprintln(cmd.OutOrStdout(), escape.Line("files: "+file))
	return err
}
