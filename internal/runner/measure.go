package runner

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/workload"
)

// A Round is one round of a workload, ready to be measured.
type Round struct {
	Common   config.Common
	Client   clients.Client
	Workload workload.Workload
	Number   int    // from 1
	Label    string // in progress, in place of the number

	// Start, Between and Enough are as in load.Schedule.
	Start   func() clients.Stamp
	Between func()
	Enough  func() bool
	// Retry, if set, sees each finished record first, and may have its request sent again
	// after a wait. The record is then left out. It is for requests that go one at a time.
	Retry func(*clients.Record) (wait time.Duration, again bool)
	// Check sees each finished record, from any goroutine. Its error ends the round.
	Check func(*clients.Record) error
}

// Measure plays the round. With an error it returns the records that there are.
func (r Round) Measure(ctx context.Context) ([]clients.Record, error) {
	return r.play(ctx, r.Workload.Schedule(r.Number))
}

func (r Round) play(ctx context.Context, schedule load.Schedule) ([]clients.Record, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	requests, length := r.Workload.Requests(), schedule.Duration
	if w := schedule.Window; w != nil && w.Length > 0 {
		requests, length = w.Requests, w.Opens+w.Length
	}
	step := progress.BeginTimed(ctx, cmp.Or(r.Label, fmt.Sprintf("round %d", r.Number)), requests, length)
	schedule.Timeout = r.Common.RequestTimeout
	schedule.PortableClock = !clock.Named(r.Common.Clock).Tuned()
	schedule.Start = r.Start
	schedule.Between = r.Between
	schedule.Enough = r.Enough
	retries := retries{decide: r.Retry}
	if r.Retry != nil {
		schedule.Sessions = retries.around(schedule.Sessions)
	}
	schedule.Finished = func(rec *clients.Record) {
		if retries.take(rec) {
			return
		}
		if rec.Measured() || requests == 0 {
			step.Done(ForProgress(rec))
		}
		if err := r.Check(rec); err != nil {
			stop(err)
		}
	}
	records := load.Play(ctx, r.Client, schedule)
	if r.Retry != nil {
		records = lastTries(records)
	}
	return records, context.Cause(ctx)
}

// retries carries the decision on one record to its session.
type retries struct {
	decide func(*clients.Record) (time.Duration, bool)
	wait   time.Duration
	again  bool
}

// take reports whether the request of rec will be sent again.
func (r *retries) take(rec *clients.Record) bool {
	if r.decide == nil {
		return false
	}
	r.wait, r.again = r.decide(rec)
	return r.again
}

// around gives each session of one request a next turn, for when that is sent again.
func (r *retries) around(sessions iter.Seq[load.Session]) iter.Seq[load.Session] {
	return func(yield func(load.Session) bool) {
		for s := range sessions {
			s.Next = func(*clients.Record) (clients.Request, time.Duration, bool) { return s.First, r.wait, r.again }
			if !yield(s) {
				return
			}
		}
	}
}

// lastTries leaves out each record that is followed by another of the same request.
func lastTries(records []clients.Record) (last []clients.Record) {
	for i, rec := range records {
		if i == len(records)-1 || records[i+1].ID != rec.ID {
			last = append(last, rec)
		}
	}
	return last
}
