package gates

import (
	"context"
	"slices"

	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/workload"
)

// sayAccount shows how the user's file was read, while there is time to stop a run that would be of other work.
func sayAccount(ctx context.Context, work *workload.Serving) {
	account := work.Account()
	for _, note := range account.Notes {
		progress.Say(ctx, note)
	}
	for _, warning := range slices.Concat(account.Doubts, account.Warnings) {
		progress.Say(ctx, "warning: "+warning)
	}
}

// openGolden calls open, which loads the golden file of the work. If there is only one from a release that
// read the user's file otherwise, the work becomes what that release sent, so that the file goes on gating.
func (l *serverLoad) openGolden(ctx context.Context, run *runner.Run, open func() error) error {
	err := open()
	if err != nil || run.Golden.File != nil || run.Golden.Differences == nil || l.cfg.Reset {
		return err
	}
	now, before := l.work, l.work.AsBefore(ctx)
	if before == nil {
		return nil
	}
	l.work = before
	err = open()
	if err == nil && run.Golden.File == nil {
		before.Close()
		l.work = now
		return open()
	}
	now.Close()
	if err != nil {
		return err
	}
	const why = "the baseline is from a release that read this file otherwise, so the run sends what that did, and not what the file means"
	progress.Say(ctx, "warning: "+why)
	sayAccount(ctx, before)
	run.Remarks.Warnf("%s", why)
	run.Remarks.Advise(remark.Rerun("record a baseline of the file as it is read now", remark.On("reset")))
	return nil
}

// sendAsTheBaselineDid is openGolden for a shard, which needs only the choice of work. The merge reports a damaged file.
func (l *serverLoad) sendAsTheBaselineDid(ctx context.Context, run *runner.Run) {
	_ = l.openGolden(ctx, run, func() error { // it has no error but that of open
		_, _ = run.OpenLoadJudge(l.cfg, l.sides.describe(&run.Report, l.work.Key()))
		return nil
	})
	run.Golden = nil
}
