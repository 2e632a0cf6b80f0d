package gates

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/progress"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/serving"
)

// startLead is how long before the common start a shard builds its requests and
// opens its first connections.
const startLead = 1500 * time.Millisecond

// A placement is this process's place among the shards of a run, which may be the only one.
type placement struct{ report.Shard }

// newPlacement marks the report of a shard at once, so that one that fails to start
// is still known for what it is.
func newPlacement(r *report.Report, cfg Config) (*placement, error) {
	index, count, err := cfg.Shard.Place()
	if err != nil {
		return nil, err
	}
	hostName, _ := os.Hostname() // only a label
	p := &placement{report.Shard{Index: index, Count: count, StartAt: cfg.Shard.StartAt.UTC(), Machine: r.Machine,
		Node: cmp.Or(os.Getenv("SLURMD_NODENAME"), hostName)}}
	if p.sharded() {
		r.Shards = []report.Shard{p.Shard}
	}
	return p, nil
}

func (p *placement) sharded() bool { return p.Count > 1 }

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
	if !p.StartAt.IsZero() {
		early := p.StartAt.Sub(wall)
		p.LateMS = max(-sample.Millis(early), 0)
		wall, stamp = wall.Add(max(early, 0)), stamp.Add(max(early, 0))
	}
	p.BeganAt, p.BeganNS = wall.UTC(), int64(stamp)
	return stamp
}

func (p *placement) warnIfLate(r *report.Report) {
	if p.LateMS > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("shard %d was late: it began %.0f ms after shard.start_at, and kept its pace from there; set a later start", p.Index, p.LateMS))
	}
	if p.sharded() && p.StartAt.IsZero() {
		r.Warnings = append(r.Warnings, "shard.start_at is not set, so the shards did not begin together")
	}
}

// conclude gives a shard's verdict. It has only a part of the samples, so the
// objectives and the baseline are left to the merge.
func (p *placement) conclude(r *report.Report, f *serving.Figures, complete bool) {
	p.Requests, p.RatePerS, p.PeakConcurrency, p.Complete = r.Requests, r.Totals.RatePerS, r.Totals.PeakConcurrency, complete
	p.DriftP99MS = report.Figure(f.OwnP99(metrics.ReadyToSend))
	r.Shards = []report.Shard{p.Shard}
	switch {
	case !complete:
	case r.Requests.OK == 0:
		r.Verdict, r.Reasons = report.Fail, []string{"no request of this shard completed: " + r.Requests.Failures[0].Example}
	default:
		r.Verdict, r.Reasons = report.Info, []string{fmt.Sprintf("this is shard %d of %d, and the verdict belongs to the pooled run", p.Index, p.Count)}
		merge := "tare merge"
		for _, change := range []string{"update", "reset"} { // which a shard leaves to the merge
			if r.Settings[change] == "true" {
				merge += " --" + change
			}
		}
		r.Next = []string{"gather every shard's output folder, and run: " + merge + " -o OUT DIR..."}
	}
}
