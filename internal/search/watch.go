package search

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/metrics"
)

// A Watch ends a step early once it can no longer pass, so that the server is not buried. It
// stands before the step's client, to count the requests under way.
type Watch struct {
	Client         clients.Client
	Length         time.Duration // of the step
	SLO            config.SLO
	FailedFraction float64       // of the requests, that may fail
	Planned        int           // requests; 0 in a closed loop
	Alone          time.Duration // that one request takes with no other under way

	began          atomic.Int64 // the stamp of the first measured request
	started, ended atomic.Int64
	missed         atomic.Int64 // an objective
	failed         atomic.Int64
	cutShort       atomic.Bool
}

// CutShort reports whether the watch has ended the step.
func (w *Watch) CutShort() bool { return w.cutShort.Load() }

// Prepare implements clients.Client.
func (w *Watch) Prepare(req clients.Request) clients.Call {
	call := w.Client.Prepare(req)
	if req.Rampup {
		return call
	}
	return func(ctx context.Context, rec *clients.Record) error {
		w.began.CompareAndSwap(0, int64(rec.PickedUp))
		w.started.Add(1)
		return call(ctx, rec)
	}
}

// Finished takes the record of each request, from any goroutine.
func (w *Watch) Finished(rec *clients.Record) {
	if rec.Rampup {
		return
	}
	w.ended.Add(1)
	switch {
	case !rec.OK():
		w.failed.Add(1)
	case !metrics.MeetsObjectives(rec, w.SLO):
		w.missed.Add(1)
	}
}

// CannotPass reports whether the step can no longer pass.
func (w *Watch) CannotPass() bool {
	const fewest = 16 // requests that it takes to tell
	began, step := clients.Stamp(w.began.Load()), w.Length
	if began == 0 || w.cutShort.Load() {
		return w.cutShort.Load()
	}
	elapsed, ended := clock.Now().Sub(began), float64(w.ended.Load())
	started := float64(w.started.Load())
	// All that the step will have, at its pace so far if that is not known, and with room to spare.
	all := cmp.Or(float64(w.Planned), 2*started*float64(step)/float64(max(elapsed, 1)))
	mayMiss := 4 * all * (1 - metrics.PercentileOf(w.SLO)/100) // each of the objectives has its own share
	underWay, idle := started-ended, 3*all*float64(w.Alone)/float64(step)
	settled := elapsed > min(step/4, max(10*w.Alone, 2*time.Second)) // so that a stall is not taken for a queue
	w.cutShort.Store(float64(w.failed.Load()) > max(fewest, w.FailedFraction*all) ||
		float64(w.missed.Load()) > max(fewest, mayMiss) ||
		w.Planned > 0 && underWay > fewest+idle && (underWay > all/4 || settled && underWay > 0.4*started))
	return w.cutShort.Load()
}
