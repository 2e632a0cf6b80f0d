package gates

import (
	"context"
	"io"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/runner"
)

const profileFile = "profile.pb.gz"

// profile has the candidate profiled during one more round, if the run has failed and server.profile asks for that. A
// candidate that has been stopped is started and warmed up first. Nothing of this is judged, or changes the verdict.
func (s *sides) profile(ctx context.Context, run *runner.Run, warmUp func(context.Context, []metrics.Side) error, round func(context.Context) error) {
	given, wanted := s.cfg.Profiler()
	if !wanted || run.Decision.Verdict != report.Fail || run.Folder == "" || run.OneTurn {
		return
	}
	s.profiling = true
	progress.Say(ctx, "profiling one more round, which is not judged")
	var data []byte
	group := []metrics.Side{metrics.Candidate}
	cold, err := s.open(ctx, group)
	if err == nil {
		err = s.watch(ctx, group, func(ctx context.Context) (err error) {
			if cold != nil {
				if err := warmUp(ctx, cold); err != nil {
					return err
				}
			}
			data, err = s.conn(metrics.Candidate).Profile(ctx, given, s.all[metrics.Candidate].lastRound, round)
			return err
		})
	}
	switch {
	case err != nil:
		run.Remarks.Warnf("server.profile: there is no profile: %v", err)
	case data == nil:
		run.Remarks.Notef("one more round was profiled, and the trace is on the server's disk, in its profiler's folder")
	default:
		run.Files = append(run.Files, runner.File{Name: profileFile, Write: func(w io.Writer) error {
			_, err := w.Write(data)
			return err
		}})
		run.ProfileFile = profileFile
	}
}
