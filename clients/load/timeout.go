package load

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// overdue is the cause of a request's timeout.
type overdue time.Duration

func (d overdue) Error() string {
	return fmt.Sprintf("no complete answer within %v (request_timeout_s)", time.Duration(d))
}

// A watchdog gives each call of one worker its time limit. For tare's own clients it
// keeps one context until a call overruns, since making and ending one for each is a
// tenth of a request's work.
type watchdog struct {
	parent context.Context
	limit  time.Duration // 0 is none

	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func newWatchdog(parent context.Context, limit time.Duration) *watchdog {
	w := &watchdog{parent: parent, limit: limit}
	w.renew()
	return w
}

func (w *watchdog) renew() {
	ctx, cancel := context.WithCancelCause(w.parent)
	w.ctx, w.cancel = ctx, cancel
	w.timer = time.AfterFunc(time.Hour, func() { cancel(overdue(w.limit)) })
	w.timer.Stop()
	context.AfterFunc(ctx, func() {})() // so that the first call finds all that a context makes lazily
}

// start returns the context of a call that begins now.
func (w *watchdog) start() *callContext {
	call := &callContext{parent: w.parent, limit: w.limit, worker: limited{Context: w.ctx}}
	if w.limit > 0 {
		w.timer.Reset(w.limit)
		call.worker.deadline = time.Now().Add(w.limit)
	}
	return call
}

// stop follows each start.
func (w *watchdog) stop(call *callContext) {
	call.end()
	if w.limit > 0 && !w.timer.Stop() {
		w.renew()
	}
}

func (w *watchdog) close() { w.cancel(nil) }

// limited makes a watchdog's context read as one with a deadline.
type limited struct {
	context.Context
	deadline time.Time // zero is none
}

func (c *limited) Deadline() (time.Time, bool) {
	outer, ok := c.Context.Deadline()
	if c.deadline.IsZero() || ok && outer.Before(c.deadline) {
		return outer, ok
	}
	return c.deadline, true
}

func (c *limited) Err() error {
	err := c.Context.Err()
	if err != nil && errors.As(context.Cause(c.Context), new(overdue)) {
		return context.DeadlineExceeded
	}
	return err
}
