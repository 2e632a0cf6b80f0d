package runner

import (
	"context"
	"fmt"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/progress"
	"github.com/tarebench/tare/internal/workload"
)

// A Round is one round of a workload, ready to be measured.
type Round struct {
	Common   config.Common
	Client   clients.Client
	Workload workload.Workload
	Number   int // from 1

	// Start is as in load.Schedule.
	Start func() clients.Stamp
	// Check, if set, sees each finished record, from any goroutine. Its error ends the round.
	Check func(*clients.Record) error
}

// Measure plays the round. With an error it returns the records that there are.
func (r Round) Measure(ctx context.Context) ([]clients.Record, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	step := progress.Begin(ctx, fmt.Sprintf("round %d", r.Number), r.Workload.Requests())
	schedule := r.Workload.Schedule(r.Number)
	schedule.Timeout = r.Common.RequestTimeout
	schedule.PortableClock = !clock.Named(r.Common.Clock).Tuned()
	schedule.Start = r.Start
	schedule.Finished = func(rec *clients.Record) {
		step.Done()
		if r.Check == nil {
			return
		}
		if err := r.Check(rec); err != nil {
			stop(err)
		}
	}
	records := load.Play(ctx, r.Client, schedule)
	return records, context.Cause(ctx)
}
