package gates

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

// startLead is how long before the common start a shard builds its requests and
// opens its first connections.
const startLead = 1500 * time.Millisecond

// A placement is this process's place among the shards of a run, which may be the only one.
type placement struct{ report.Shard }

func newPlacement(cfg settings.Gates) (*placement, error) {
	index, count, err := cfg.Shard.Place()
	if err != nil {
		return nil, err
	}
	hostName, _ := os.Hostname() // only a label
	return &placement{report.Shard{
		Index: index, Count: count, StartAt: cfg.Shard.StartAt.UTC(),
		Machine: runner.Machine(cfg.Common), Node: cmp.Or(os.Getenv("SLURMD_NODENAME"), hostName),
	}}, nil
}

func (p *placement) sharded() bool { return p.Count > 1 }

// shards returns what the report says of shards: nothing, unless there are several.
func (p *placement) shards() []report.Shard {
	if !p.sharded() {
		return nil
	}
	return []report.Shard{p.Shard}
}

// finished is shards for a shard that has measured.
func (p *placement) finished(s metrics.Summary, driftP99MS float64, complete bool) []report.Shard {
	shard := p.Shard
	shard.Requests = s.Requests
	shard.RatePerS = s.Totals.RatePerS
	shard.PeakConcurrency = s.Totals.PeakConcurrency
	shard.DriftP99MS = report.Figure(driftP99MS)
	shard.Complete = complete
	return []report.Shard{shard}
}

// approach waits until shortly before the common start.
func (p *placement) approach(ctx context.Context) error {
	if p.StartAt.IsZero() {
		return nil
	}
	progress.Begin(ctx, "waiting for shard.start_at", 0)
	return clock.Clock{Portable: true}.SleepUntil(ctx, clock.Now().Add(max(time.Until(p.StartAt), 0)-startLead))
}

// start returns when the schedule begins. A late shard moves its whole schedule, since
// to catch up would send a burst that nobody asked for.
func (p *placement) start() clients.Stamp {
	wall, stamp := time.Now(), clock.Now()
	var early time.Duration
	if !p.StartAt.IsZero() {
		early = p.StartAt.Sub(wall)
	}
	wait := max(early, 0)
	p.LateMS = stats.Millis(max(-early, 0))
	p.BeganAt = wall.Add(wait).UTC()
	p.BeganNS = int64(stamp.Add(wait))
	return stamp.Add(wait)
}

func (p *placement) remarks() (remarks remark.List) {
	if p.LateMS > 0 {
		remarks.Warnf("shard %d was late: it began %.0f ms after shard.start_at, and kept its pace from there; set a later start", p.Index, p.LateMS)
	}
	if p.sharded() && p.StartAt.IsZero() {
		remarks.Warnf("shard.start_at is not set, so the shards did not begin together")
	}
	return remarks
}
