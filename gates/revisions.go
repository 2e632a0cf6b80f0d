package gates

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/build"
	"github.com/tarebench/tare/internal/fault"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/launch"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/target"
)

const buildLog = "server.build.log"

// build gives each side that is a revision its own tree.
func (s *sides) build(ctx context.Context, run *runner.Run) (err error) {
	cfg, against := s.cfg, ""
	if !cfg.UsesRevisions() {
		return nil
	}
	if len(s.all) > 1 {
		against = cfg.AgainstRevision
	}
	run.Revisions, err = run.Revisions.Complete(ctx, cfg.Common, against)
	if err != nil {
		return err
	}
	candidate, reference := run.Revisions.Candidate, run.Revisions.Reference
	run.Report.Commit = candidate.Label()
	if cfg.Revision != "" {
		run.Report.Commit = cfg.Revision + candidate.Mark()
	}
	run.Report.ReferenceCommit = reference.Label()
	run.Remarks.Add(revisionRemarks(cfg, run.Revisions))

	logPath := ""
	if run.Folder != "" {
		logPath = filepath.Join(run.Folder, buildLog)
	}
	log := launch.NewLog(logPath, secret.NewHider(cfg.Secrets().Find()))
	run.Files = append(run.Files, runner.File{Name: buildLog, InPlace: true, Write: func(io.Writer) error { return log.Err() }})
	for of, revision := range []git.Revision{candidate, reference} {
		if revision.Commit == "" {
			continue
		}
		c := s.all[of].Target.(*target.Command) // as the settings require
		c.Tree.Revision = revision
		if fault.Simulated(ctx) != nil {
			continue
		}
		c.Tree, err = build.Make(ctx, revision, cfg.Filled(cfg.Server.Build), log)
		if err != nil {
			return c.Blame(report.AbortBuild, err)
		}
		if metrics.Side(of) == metrics.Reference {
			run.Remarks.Add(sharedBuildRemarks(ctx, cfg, c.Tree))
		}
	}
	return nil
}

// revisionRemarks says what of the working tree is measured, where that is not just its commit.
func revisionRemarks(cfg settings.Gates, revisions runner.Revisions) (remarks remark.List) {
	candidate := revisions.Candidate
	if candidate.LeftOut != nil {
		remarks.Notef("left out of the build, as untracked and either another repository or over 100 MiB: %s", firstFew(candidate.LeftOut))
	}
	if candidate.Label() == revisions.Reference.Label() && cfg.Server.AgainstCommand == "" {
		remarks.Notef("both sides are the revision %s, so they differ only by chance", candidate.Label())
	}
	if candidate.Changed == nil {
		return remarks
	}
	remarks.Notef("the revision has uncommitted changes: %s", firstFew(candidate.Changed))
	if strings.Contains(cfg.Server.Build+cfg.Server.Command, settings.RevisionMark) {
		remarks.Warnf("%s stands for the commit %s, so what is installed by it lacks the uncommitted changes", settings.RevisionMark, git.Short(candidate.Commit))
	}
	if cfg.Update || cfg.Reset {
		remarks.Warnf("a baseline of uncommitted changes can be settled only while their build is kept: commit them, and then record it")
	}
	return remarks
}

func firstFew(paths []string) string {
	const most = 3
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}

// settling returns a job that is held to a baseline, so that the baseline's own revision decides what the baseline cannot.
func (c Check) settling(job runner.Job, cfg settings.Gates) runner.Job {
	measure := job.Measure
	job.Measure = func(ctx context.Context, run *runner.Run) error {
		if err := measure(ctx, run); err != nil {
			return err
		}
		run.Entry.Commands = fmt.Sprintf("%.4x", sha256.Sum256([]byte(cfg.Server.Build+"\x00"+cfg.Server.Command)))
		return run.Settle(ctx, c.pairedJob(cfg), runner.LimitsOf(cfg, c.Kind, c.Warm))
	}
	return job
}

// pairedJob returns the job that does the work of c on two revisions, which its caller gives.
func (c Check) pairedJob(cfg settings.Gates) runner.Job {
	cfg.Update, cfg.Reset = false, false
	cfg.Against, cfg.Server.AgainstCommand, cfg.AgainstRevision = "", "", "the baseline's"
	paired := Check{Kind: c.Kind.Traits().PairedForm, Warm: c.Warm, Workload: c.Workload}
	job := paired.jobWith(cfg)
	if traits := c.Kind.Traits(); traits.Long {
		traits.Paired = true
		job.Measure = func(ctx context.Context, run *runner.Run) error { return measureTTFT(ctx, run, c, traits, cfg) }
	}
	return runner.Configured(job, cfg)
}
