package gates

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/target"
)

// A stepWatch ends a step of a search early once it is hopeless, so that the server is not buried. It
// stands before the step's client, to count the requests under way.
type stepWatch struct {
	*target.Conn
	cfg     settings.Gates
	planned int           // requests; 0 in a closed loop
	alone   time.Duration // that one request takes with no other under way

	began          atomic.Int64 // the stamp of the first measured request
	started, ended atomic.Int64
	missed         atomic.Int64 // an objective
	failed         atomic.Int64
	hopeless       atomic.Bool
}

func (w *stepWatch) Prepare(req clients.Request) clients.Call {
	call := w.Conn.Prepare(req)
	if req.Rampup {
		return call
	}
	return func(ctx context.Context, rec *clients.Record) error {
		w.began.CompareAndSwap(0, int64(rec.PickedUp))
		w.started.Add(1)
		return call(ctx, rec)
	}
}

// finished takes the record of each request, from any goroutine.
func (w *stepWatch) finished(rec *clients.Record) {
	if rec.Rampup {
		return
	}
	w.ended.Add(1)
	switch {
	case !rec.OK():
		w.failed.Add(1)
	case !metrics.MeetsObjectives(rec, w.cfg.Serving.SLO):
		w.missed.Add(1)
	}
}

// enough reports whether the step can no longer pass.
func (w *stepWatch) enough() bool {
	const fewest = 16 // requests that it takes to tell
	began, step := clients.Stamp(w.began.Load()), w.cfg.Search.Step
	if began == 0 || w.hopeless.Load() {
		return w.hopeless.Load()
	}
	elapsed, ended := clock.Now().Sub(began), float64(w.ended.Load())
	started := float64(w.started.Load())
	// All that the step will have, at its pace so far if that is not known, and with room to spare.
	all := cmp.Or(float64(w.planned), 2*started*float64(step)/float64(max(elapsed, 1)))
	mayMiss := 4 * all * (1 - metrics.PercentileOf(w.cfg.Serving.SLO)/100) // each of the objectives has its own share
	underWay, idle := started-ended, 3*all*float64(w.alone)/float64(step)
	settled := elapsed > min(step/4, max(10*w.alone, 2*time.Second)) // so that a stall is not taken for a queue
	w.hopeless.Store(float64(w.failed.Load()) > max(fewest, w.cfg.Serving.MaxFailedFraction*all) ||
		float64(w.missed.Load()) > max(fewest, mayMiss) ||
		w.planned > 0 && underWay > fewest+idle && (underWay > all/4 || settled && underWay > 0.4*started))
	return w.hopeless.Load()
}
