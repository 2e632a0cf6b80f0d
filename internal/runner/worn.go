package runner

import (
	"path/filepath"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

// Some servers slow down with use, as a cache fills. So a run and its baseline are alike only if their launches had served as much before.

// wearRemarks says so if they had not.
func (g *Golden) wearRemarks(run *Run) (remarks remark.List) {
	then, now := g.File.Runs[0].ServedBefore, run.ServedBefore
	if then == now {
		if now > 0 && slices.ContainsFunc(run.Decision.Gates, func(g report.Gate) bool { return g.Improved }) {
			remarks.Warnf("this gain may only be that of a server which slows down with use, since the checks before this one took more rounds " +
				"when they were recorded: if so, it would hide a slowdown, so reset this check in a run of its own")
		}
		return remarks
	}
	say := remarks.Warnf
	if now > then && run.Verdict() == report.Pass {
		say = remarks.Routinef
	}
	say("the server had served %s before this one, and %d before its baseline: if it slows down with use, run the same checks as were recorded together",
		stats.Count(now, "check"), then)
	return remarks
}

// mayBeWorn reports whether the run is slower on a launch that had served others, against a baseline of a new one.
func (run *Run) mayBeWorn() bool {
	return run.ServedBefore > 0 && run.Golden != nil && run.Golden.File != nil && run.Golden.File.Runs[0].ServedBefore == 0 &&
		run.settled == nil && run.Draft(InWords).IsSlower()
}

// onANewLaunch returns a run that is to take the place of this one, whose files stay where they are.
func (run *Run) onANewLaunch(job Job) (*Run, error) {
	first := run.Draft(InWords)
	if err := Replace(filepath.Join(run.Folder, "report.txt"), first.WriteText); err != nil {
		return nil, err
	}
	folder, err := NewFolder(settings.Path(job.Common.OutputDir), run.Report.Name)
	if err != nil {
		return nil, err
	}
	next := job.Begin(run.Report.Name)
	next.Folder, next.needsNewLaunch = folder, true
	next.Remarks.Warnf("this is a second attempt, on a new launch as its baseline had; the first, after %s on its launch, is in %s and failed: %s",
		stats.Count(run.ServedBefore, "other check"), run.Folder, first.Reasons[0])
	return next, nil
}
