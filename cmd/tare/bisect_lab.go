package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/bisect"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// bisectTest opens the names of a search's whole checks.
const bisectTest = "TestBisect/"

// A lab answers a search's questions with real builds and launches.
type lab struct {
	cmd     *cobra.Command
	repo    git.Repo
	session *runner.Session
	journal *journal
	job     runner.Job // of the check under way
	said    string     // last
}

func (l *lab) check() string { return l.job.NameUnder(string(l.job.Check)) }

func (l *lab) Say(line string) {
	if line != l.said {
		fmt.Fprintln(l.cmd.ErrOrStderr(), escape.Line(line))
	}
	l.said = line
}

func (l *lab) Branch(ctx context.Context, merge git.Commit, parent string) ([]git.Commit, error) {
	other := merge.Parents[slices.IndexFunc(merge.Parents, func(p string) bool { return p != parent })]
	base, err := l.repo.Resolve(ctx, parent+"..."+other)
	if err != nil { // they have no history in common
		return nil, context.Cause(ctx)
	}
	return l.repo.Path(ctx, base, other)
}

func (l *lab) Ask(ctx context.Context, q bisect.Question) (*report.Report, error) {
	if r := l.journal.recall(l.check(), q); r != nil {
		return r, nil
	}
	r, err := l.measure(ctx, q)
	if err != nil || ctx.Err() != nil {
		return nil, errors.Join(err, context.Cause(ctx))
	}
	return r, l.journal.keep(l.check(), q, r)
}

// measure gives a whole check a folder among the results, and a single turn none.
func (l *lab) measure(ctx context.Context, q bisect.Question) (*report.Report, error) {
	job, stderr := q.Job(l.job, l.repo), l.cmd.ErrOrStderr()
	name, show := bisectTest+l.check(), display(stderr, job.Common.Verbose)
	if !q.Whole {
		var meter progress.Meter
		progress.Begin(progress.With(ctx, &meter), "waiting for the machine", 0)
		defer show(name, &meter)()
		return &runner.Evaluate(progress.With(ctx, &meter), job, name).Report, nil
	}
	again := func(remark.Advice) string {
		return "tare bisect " + git.Short(q.Reference) + ".." + git.Short(q.Candidate)
	}
	front := runner.FrontEnd{Name: name, Output: io.Discard, Log: stderr, Progress: show, Command: again}
	front.Amends = true // which keeps it out of a job's summary, where the search's own result goes
	run, err := l.session.Run(ctx, job, front)
	if run == nil {
		return nil, err
	}
	run.Report.Dir = run.Folder
	outcome := map[report.Verdict]string{report.Pass: "it is no slower", report.Inconclusive: "that is inconclusive", report.Fail: "the check fails"}[run.Report.Verdict]
	if run.Report.IsSlower() {
		outcome = "it is slower"
	} else if run.Report.Aborted {
		outcome = "the check could not be made"
	}
	l.Say(fmt.Sprintf("%s; the report is in %s", outcome, run.Folder))
	return &run.Report, err
}

// A journal keeps the answers of a search that has not finished. The search asks the same again, and so goes on where it was.
type journal struct {
	path    string
	entries []entry
	used    map[int]bool
}

type entry struct {
	Check string
	bisect.Question
	Report *report.Report
	Folder string
}

// openJournal goes by all that the answers depend on.
func openJournal(scenarios []settings.Gates, ends [2]string, say func(string)) *journal {
	cfg, all := scenarios[0], fmt.Append(nil, ends)
	for _, s := range scenarios {
		values := settings.Values(s)
		for _, name := range []string{"verbose", "output_dir", "wait_ready_s", "server.max_launches", "server.profile"} {
			delete(values, name)
		}
		all = fmt.Append(all, values, runner.Machine(s.Common), s.Server.Build, s.Server.Command)
	}
	digest := sha256.Sum256(all)
	j := &journal{path: filepath.Join(cfg.OutputDir, fmt.Sprintf("bisect-%.4x.unfinished", digest)), used: map[int]bool{}}
	data, err := os.ReadFile(j.path)
	if err != nil {
		return j
	}
	if err := json.Unmarshal(data, &j.entries); err != nil || slices.ContainsFunc(j.entries, func(e entry) bool { return e.Report == nil }) {
		say(j.path + " is damaged, so the search starts afresh")
		j.entries = nil
		return j
	}
	say(fmt.Sprintf("going on from the %d runs in %s; delete that to start afresh", len(j.entries), j.path))
	return j
}

// recall returns each answer once, in the order in which they were kept.
func (j *journal) recall(check string, q bisect.Question) *report.Report {
	for i, e := range j.entries {
		if !j.used[i] && e.Check == check && e.Question == q {
			j.used[i], e.Report.Dir = true, e.Folder
			return e.Report
		}
	}
	return nil
}

// keep leaves out a run that could not be made, whose cause may be mended before the search goes on. It keeps
// the failed build of a commit between the ends, which the search has stepped round.
func (j *journal) keep(check string, q bisect.Question, r *report.Report) error {
	if r.Aborted && (q.Whole || r.AbortCause != report.AbortBuild) || r.Requests.Failed > 0 && !r.IsSlower() {
		return nil
	}
	brief := *r
	brief.Metrics, brief.Timeline, brief.Settings = nil, nil, nil
	j.used[len(j.entries)] = true
	j.entries = append(j.entries, entry{check, q, &brief, r.Dir})
	return writeJSON(j.path, j.entries)
}

func (j *journal) remove() error {
	if err := os.Remove(j.path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
