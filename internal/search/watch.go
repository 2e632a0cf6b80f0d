package search

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/stats"
)

// A Watch ends a step early once its own requests show that it can no longer pass, so that the server is not buried.
type Watch struct {
	slo            config.SLO
	failedFraction float64
	length         time.Duration // of the window
	planned        float64       // requests in it; 0 if that is not known
	tokens         float64       // of an answer, on average
	openLoop       bool

	why atomic.Pointer[string]

	mu                    sync.Mutex
	opened, firstFailure  clients.Stamp
	ended, missed, failed int // in the window
	climb                 climb
}

// NewWatch returns the watch of a step.
func (s *Search) NewWatch(p Plan, slo config.SLO) *Watch {
	return &Watch{
		slo: slo, failedFraction: s.Limits.FailedFraction, length: p.Length, tokens: p.Pace.Tokens, openLoop: !s.Closed,
		planned: s.requestsPerS(p.Load) * p.Length.Seconds(),
	}
}

// CutShort reports whether the watch has ended the step.
func (w *Watch) CutShort() bool { return w.why.Load() != nil }

// Why says why the watch ended the step, or nothing.
func (w *Watch) Why() string {
	if why := w.why.Load(); why != nil {
		return *why
	}
	return ""
}

func (w *Watch) cut(format string, args ...any) {
	w.why.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
}

// Finished takes the record of each request, from any goroutine.
func (w *Watch) Finished(rec *clients.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.openLoop && (rec.OK() || rec.Cause == clients.CauseTimeout) {
		took := rec.Ended.Sub(rec.Ready)
		if rec.OK() {
			took = metrics.UsualTime(rec, w.tokens)
		}
		if from, to, steep := w.climb.add(rec.Ended, took, w.length); steep {
			w.cut("falls behind: a request's time grew from %s to %s ms", stats.Short(stats.Millis(from)), stats.Short(stats.Millis(to)))
		}
	}
	if rec.Measured() && !rec.Cancelled() {
		w.count(rec)
	}
}

func (w *Watch) count(rec *clients.Record) {
	const fewest = 16 // requests that it takes to tell
	if w.ended++; w.ended == 1 {
		w.opened = rec.Ready
	}
	switch {
	case !rec.OK():
		if w.failed++; w.failed == 1 {
			w.firstFailure = rec.Ended
		}
	case !metrics.MeetsObjectives(rec, w.slo):
		w.missed++
	}
	// All that the window will have, at its pace so far or as planned.
	all := max(w.planned, float64(w.ended)*float64(w.length)/float64(max(rec.Ended.Sub(w.opened), 1)))
	const objectives = 4 // each has its own share, and one more is room to spare
	if float64(w.missed) > max(fewest, objectives*all*(1-metrics.PercentileOf(w.slo)/100)) {
		w.cut("%d of its first %d requests missed an objective", w.missed, w.ended)
	}
	// Refusals go on for a while, to show what a rate limit lets through.
	if float64(w.failed) > max(fewest, w.failedFraction*all) && rec.Ended.Sub(w.firstFailure) > w.length/4 {
		w.cut("%d of its first %d requests failed", w.failed, w.ended)
	}
}

// A climb follows the lower quartile of the time of each batch of requests that end. A growing queue
// delays even those, batch after batch.
type climb struct {
	began clients.Stamp // the batch under way
	batch []time.Duration

	foot, top time.Duration // of the rises in a row
	rises     int
}

// add reports whether the time has risen steadily, by a large part of a window.
func (c *climb) add(ended clients.Stamp, took, window time.Duration) (from, to time.Duration, steep bool) {
	const fewest, batchesInAWindow, fewestRises = 8, 20, 4
	if len(c.batch) == 0 {
		c.began = ended
	}
	c.batch = append(c.batch, took)
	if len(c.batch) < fewest || ended.Sub(c.began) < window/batchesInAWindow {
		return 0, 0, false
	}
	slices.Sort(c.batch)
	quartile := c.batch[len(c.batch)/4]
	c.rises++
	if c.top == 0 || quartile <= c.top {
		c.foot, c.rises = quartile, 0
	}
	c.top, c.batch = quartile, c.batch[:0]
	return c.foot, c.top, c.rises >= fewestRises && c.top-c.foot > window/5
}
