package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/remark"
)

// settledFolder, within a run's, has the files of the paired check that settled it.
const settledFolder = "paired"

// Settle lets a paired job decide a run that its baseline has left open, against the revision that the baseline was
// recorded at. If that cannot be measured, the run keeps its verdict and says why. The error ends the run.
func (run *Run) Settle(ctx context.Context, paired Job, limits regress.Limits) error {
	why := limits.Unsettled(run.Decision)
	if why == "" || run.Golden == nil || run.Golden.File == nil || run.doubts() != nil {
		return nil
	}
	label := run.Golden.File.Commit()
	unsettled := func(err error) {
		run.Remarks.Warnf("%s, and its revision could not settle that: %v", why, err)
		if run.Decision.Verdict == report.Inconclusive {
			run.Decision.Advice = []remark.Advice{{Why: fmt.Sprintf("mend what keeps the baseline's revision from deciding, or record a new baseline: %v", err), NoCommand: true}}
		}
	}
	reference, err := run.Revisions.Candidate.Repo.Find(ctx, label)
	if err != nil {
		unsettled(err)
		return nil
	}
	stored, isSame := run.Golden.File.Runs[0].Commands, reference.Label() == run.Revisions.Candidate.Label()
	if isSame && stored != run.Entry.Commands {
		unsettled(errors.New("it is this one, and the baseline is not known to have had today's server.command and server.build"))
		return nil
	}
	progress.Say(ctx, fmt.Sprintf("%s, so a paired check against its revision, %s, decides", why, label))

	paired.Revisions = Revisions{Candidate: run.Revisions.Candidate, Reference: reference}
	other, err := run.measureWithin(ctx, paired)
	if err != nil {
		return err
	}
	r := other.Draft(InWords)
	switch {
	case r.Aborted && (ctx.Err() != nil || slices.Contains(faultsOfTheCandidate, r.AbortCause)):
		return abort.With(r.AbortCause, fmt.Errorf("in the paired check against %s: %w", label, other.Err))
	case r.Aborted, r.Verdict == report.Fail && !slices.ContainsFunc(r.Gates, failsTheCandidate):
		unsettled(errors.New(r.Reasons[0]))
		if advised, ok := errors.AsType[*remark.AdvisedError](other.Err); ok {
			run.Remarks.Advise(advised.Advice)
		}
		return nil
	case r.Verdict == report.Pass && stored != "" && stored != run.Entry.Commands:
		unsettled(errors.New("this revision is no slower than that, but server.command or server.build has changed since the baseline, and a paired check cannot see what that costs"))
		return nil
	case r.Verdict == report.Pass && stored == "":
		run.Remarks.Warnf("the baseline does not say how its server was built and started, and the paired check cannot see a change of that: reset it")
	}
	run.settled = other
	run.Remarks.Notef("%s, so a paired check against its revision, %s, decided", why, label)
	if isSame {
		run.Remarks.Notef("that is this revision, so any change since the baseline is of the machine, or of something else outside the tree")
	}
	return nil
}

func failsTheCandidate(g report.Gate) bool {
	return g.Result == report.Fail && !strings.HasPrefix(g.Metric, "reference_")
}

var faultsOfTheCandidate = []report.AbortCause{report.AbortServerExited, report.AbortServerFailed, report.AbortNotStopped}

// measureWithin runs a job in a folder within the run's. It leaves half of a time limit to the checks that follow.
func (run *Run) measureWithin(ctx context.Context, job Job) (*Run, error) {
	if _, limited := ctx.Deadline(); limited {
		var cancel context.CancelFunc
		ctx, cancel = WithTimeLimit(ctx, time.Now().Add(TimeLeft(ctx)/2), TimeLimit{"half of " + limitOf(ctx).Name, limitOf(ctx).Setter})
		defer cancel()
	}
	other := job.Begin(run.Report.Name)
	other.seat = run.seat
	if run.Folder != "" {
		other.Folder = filepath.Join(run.Folder, settledFolder)
		if err := os.Mkdir(other.Folder, 0o777); err != nil {
			return nil, err
		}
	}
	other.measure(ctx, job)
	if other.Folder != "" {
		err := other.writeFiles()
		run.Files = append(run.Files, File{Name: settledFolder, InPlace: true, Write: func(io.Writer) error { return err }})
	}
	return other, nil
}

// withSettlement returns the run's own decision, with the verdict of the paired check that settled it.
func (run *Run) withSettlement(own regress.Decision) regress.Decision {
	paired := run.settled.decision()
	own.Verdict, own.Reasons, own.Stage, own.Weak = paired.Verdict, paired.Reasons, paired.Stage, paired.Weak
	own.Advice = paired.Advice
	if paired.Verdict == report.Fail {
		own.Advice = []remark.Advice{regress.Accept}
	}
	for _, warning := range slices.Concat(run.settled.Remarks.Warnings, run.settled.Summary.Warnings, paired.Warnings) {
		if !slices.Contains(slices.Concat(run.Remarks.Warnings, run.Summary.Warnings, own.Warnings), warning) {
			own.Warnf("in the paired check: %s", warning)
		}
	}
	return own
}

// bisectAdvice returns how to find the commit of a slowdown, if the run knows two commits that it lies between.
func (run *Run) bisectAdvice(r *report.Report) []remark.Advice {
	good, bad := r.ReferenceCommit, git.Short(run.Revisions.Candidate.Commit)
	if run.Golden != nil && run.Golden.File != nil {
		good = git.CommitOf(run.Golden.File.Commit())
	}
	check := r.Check.Traits().PairedForm
	if !r.IsSlower() || good == "" || bad == "" || good == bad || check == "" || r.Check.Traits().Long {
		return nil
	}
	return []remark.Advice{{Why: "find the commit", Run: path.Join(string(check), r.Subtest), Bisect: good + ".." + bad}}
}
