package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

// A Run is one run of a job, as far as it has got.
type Run struct {
	// Report begins with the job's names and settings. A check sets what it measures (Server, ServerVersion,
	// Workload, and Machine for a remote one) and its Stages, Rounds, Host and Shards. The rest comes from
	// the fields below when the run is concluded.
	Report report.Report

	Summary  metrics.Summary
	Decision regress.Decision
	Remarks  remark.List // the check's own
	Caveats  []string    // what a reader of the summary alone must know of it
	Err      error       // why it could not be made or finished

	Revisions Revisions // the job's, and those that the check has found
	OneTurn   bool      // as in Job

	ServedBefore int // as in baseline.Run

	Golden *Golden       // nil if the check has no golden file
	Entry  regress.Entry // what that file would keep of the run

	Folder string // empty if it has none
	Files  []File // requests.jsonl and any others, until they are written there

	ProfileFile string // the one of them that is a Go profile, if there is one

	common         config.Common
	seat           *seat
	session        *Session // nil if it has none
	needsNewLaunch bool     // one that has served no other
	noBaseline     bool     // as in Job
	settled        *Run     // the paired check that has decided it, if one has
}

// Begin returns a run of j that starts now.
func (j Job) Begin(name string) *Run {
	run := &Run{common: j.Common, noBaseline: j.noBaseline, Revisions: j.Revisions, OneTurn: j.OneTurn, Report: report.Report{
		Schema: report.Schema, Definitions: stats.Definitions, Percentiles: stats.Rule,
		Name: name, Check: j.Check, Subtest: j.Subtest, Scenario: j.Scenario, Sweep: j.sweep, Settings: j.Settings,
		Machine: Machine(j.Common), Clock: clock.Named(j.Common.Clock).String(), Commit: j.Common.Revision, Time: time.Now().UTC(),
	}}
	if run.Report.Commit == "" && j.Revisions.Candidate.Commit == "" {
		run.Report.Commit = headLabel(j.Common)
	}
	return run
}

// noteUnreadSettings warns of a file that the user may take to be read by itself.
func (run *Run) noteUnreadSettings() {
	if run.common.Config != "" {
		return
	}
	for _, name := range []string{"tare.yaml", "tare.yml"} {
		_, here := os.Stat(name)
		_, atRoot := os.Stat(settings.Path(name))
		if here == nil || atRoot == nil {
			caveat := fmt.Sprintf("%[1]s was not read, since config is unset: pass --config %[1]s, or set TARE_CONFIG", name)
			run.Remarks.Warnf("%s", caveat)
			run.Caveats = append(run.Caveats, caveat)
		}
	}
}

func (run *Run) measure(ctx context.Context, job Job) {
	run.Err = abort.After(ctx, job.Measure(ctx, run))
	if why := clock.Fallback(job.Common.Clock); why != "" {
		run.Remarks.Notef("%s", why)
	}
}

// failToStop fails the run for a server that would not go.
func (run *Run) failToStop(err error) {
	if run.Err == nil {
		run.Err = abort.With(report.AbortNotStopped, err)
	} else {
		run.Err = abort.With(abort.Cause(run.Err), errors.Join(run.Err, err))
	}
}

// Verdict returns the verdict that the report will have, unless storing the run fails.
func (run *Run) Verdict() report.Verdict {
	if run.Err != nil {
		return report.Fail
	}
	return run.decision().Verdict
}

func (run *Run) doubts() []string { return slices.Concat(run.Remarks.Doubts, run.Summary.Doubts) }

func (run *Run) decision() regress.Decision {
	if run.settled != nil {
		return run.withSettlement(run.ownDecision())
	}
	return run.ownDecision()
}

// ownDecision withholds the PASS of a run in doubt, which more rounds would not settle. One that makes a baseline
// has compared nothing, and is only warned, unless it is no measure of this server under this load.
func (run *Run) ownDecision() regress.Decision {
	d, doubts := run.Decision, run.doubts()
	withheld := d.Verdict == report.Pass || d.Verdict == report.Inconclusive
	if run.Golden != nil && run.Golden.Recording() {
		withheld = run.Summary.Unfit && d.Verdict != report.Fail
	}
	switch {
	case doubts == nil:
	case !withheld || run.Err != nil:
		d.Warnings = slices.Concat(doubts, d.Warnings)
	case d.Verdict == report.Inconclusive:
		d.Reasons, d.Advice = slices.Concat(doubts, d.Reasons), nil
	default:
		d.Verdict, d.Reasons = report.Inconclusive, doubts
	}
	return d
}

// Conclude stores the run in its golden file, if that was asked for and it may be kept, and completes its Report.
func (run *Run) Conclude(command func(remark.Advice) string) {
	if run.Golden != nil && run.Err == nil {
		run.Decision.Add(run.Golden.remarks(run))
		remarks, err := run.Golden.save(run)
		run.Decision.Add(remarks)
		if err != nil {
			run.Decision, run.settled = failed(run.Decision, fmt.Errorf("the baseline was not stored: %w", err)), nil
		}
	}
	run.Report = *run.Draft(command)
}

func failed(d regress.Decision, err error) regress.Decision {
	d.Verdict = report.Fail
	d.Reasons = append(strings.Split(err.Error(), "\n"), d.Reasons...)
	return d
}

// Draft returns the report of the run as it stands. It is the only place that builds one, and it does no I/O.
func (run *Run) Draft(command func(remark.Advice) string) *report.Report {
	r := run.Report
	d := run.decision()
	if run.Err != nil {
		d = failed(d, run.Err)
		r.Aborted = true
		r.AbortCause = abort.Cause(run.Err)
	} else {
		r.Stage, r.Weak, r.Slowest = d.Stage, d.Weak != "" && d.Verdict == report.Pass, d.Slowest(run.Summary)
	}
	r.Verdict, r.Reasons, r.Gates = d.Verdict, d.Reasons, d.Gates

	s := run.Summary
	r.Requests, r.Rampup, r.Window, r.Totals, r.Timeline = s.Requests, s.Rampup, s.Window, s.Totals, s.Timeline
	r.Groups, r.Replicas, r.Moved = s.Groups, s.Replicas, s.Moved
	r.Metrics = map[string]report.Metric{}
	maps.Copy(r.Metrics, s.Metrics)
	if run.Golden != nil {
		r.Baseline, r.Accepted = run.Golden.describe(), run.Golden.accepted
	}
	if run.settled != nil {
		r.SettledBy = run.settled.Draft(command)
		r.SettledBy.Next, r.SettledBy.Settings = nil, nil
		r.Baseline.Verdict, r.Slowest = run.ownDecision().Verdict, r.SettledBy.Slowest
	}

	var remarks remark.List
	remarks.Add(run.Remarks, s.List, d.List)
	if r.Weak {
		remarks.Warnf("%s", d.Weak)
	}
	r.Notes, r.Routine, r.Warnings = remarks.Notes, remarks.Routine, remarks.Warnings
	r.Doubts = run.doubts()
	for _, a := range run.advice(&r) {
		if a.NoCommand {
			r.Next = append(r.Next, a.Why)
		} else {
			r.Next = append(r.Next, a.Why+": "+command(a))
		}
	}
	return &r
}

// advice returns the next steps, with those of the verdict first.
func (run *Run) advice(r *report.Report) []remark.Advice {
	if advised, ok := errors.AsType[*remark.AdvisedError](run.Err); ok {
		return []remark.Advice{advised.Advice}
	}
	if r.AbortCause == report.AbortInterrupted {
		return []remark.Advice{remark.Rerun("nothing was decided; to start again")}
	}
	advice := slices.Concat(run.bisectAdvice(r), run.decision().Advice, run.Remarks.Advice, run.Summary.Advice)
	if profiled := cmp.Or(run.settled, run); profiled.ProfileFile != "" {
		read := "read the profile of one more round: go tool pprof " + escape.ShellWord(filepath.Join(profiled.Folder, profiled.ProfileFile))
		advice = slices.Insert(advice, 0, remark.Advice{Why: read, NoCommand: true})
	}
	if len(advice) == 0 && r.Verdict != report.Pass && r.Verdict != report.Info {
		return []remark.Advice{remark.Rerun("when that is fixed")}
	}
	return advice
}

// Machine returns the name of this machine.
func Machine(c config.Common) string { return cmp.Or(c.Machine, thisMachine()) }

var thisMachine = sync.OnceValue(baseline.ThisMachine)
