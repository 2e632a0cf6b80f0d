package bisect

import (
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// Settings returns those of the paired checks of a search, from the user's. The general limits come down to
// LeastPct, since a search is for the change that there is, and objectives are left out, since they compare nothing.
func Settings(cfg settings.Gates) settings.Gates {
	defaults := settings.Defaults[settings.Gates]()
	for _, limit := range []*float64{&cfg.Serving.LatencyLimitPct, &cfg.Serving.ThroughputLimitPct, &cfg.TTFT.MedianLimitPct} {
		*limit = min(*limit, LeastPct)
	}
	cfg.TTFT.P90LimitPct = min(cfg.TTFT.P90LimitPct, defaults.TTFT.P90LimitPct)
	cfg.Serving.SLO = config.SLO{Percentile: defaults.Serving.SLO.Percentile}
	cfg.AgainstRevision, cfg.Against, cfg.Server.AgainstCommand = "the older commit", "", ""
	cfg.Revision, cfg.Reason, cfg.Update, cfg.Reset = "", "", false, false
	return cfg
}

// Job returns the job that answers q, from that of a paired check.
func (q Question) Job(job runner.Job, repo git.Repo) runner.Job {
	job.Revisions = runner.Revisions{Candidate: git.Revision{Repo: repo, Commit: q.Candidate}, Reference: git.Revision{Repo: repo, Commit: q.Reference}}
	job.OneTurn = !q.Whole
	return job
}
