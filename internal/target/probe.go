package target

import (
	"context"
	"errors"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/progress"
)

// A refusedError is an unmeasured request that failed.
type refusedError struct {
	rec  clients.Record
	hint string
}

func (e *refusedError) Error() string { return "a warm-up request failed: " + e.rec.Error + e.hint }

// Probe sends one unmeasured request, and returns the server's count of its prompt's
// tokens or 0. lengthSetting is as in Hint.
func (c *Conn) Probe(ctx context.Context, req clients.Request, lengthSetting string) (tokens int, err error) {
	progress.Begin(ctx, "warming up", 0)
	records := load.Run(ctx, c, load.Plan{
		Requests: 1, Request: func(int) clients.Request { return req },
		Timeout: c.cfg.RequestTimeout, PortableClock: !clock.Named(c.cfg.Clock).Tuned(),
	})
	if err := context.Cause(ctx); err != nil {
		return 0, err
	}
	rec := records[0]
	if !rec.OK() && rec.Cause != clients.CauseNoOutput { // the measured requests will show whether that is the rule
		return 0, &refusedError{rec, Hint(&rec, lengthSetting)}
	}
	if rec.Usage.Prompt == nil {
		return 0, nil
	}
	return *rec.Usage.Prompt, nil
}

// IsTransient reports whether err is a failed Probe whose fate the next request might not share.
func IsTransient(err error) bool {
	e, ok := errors.AsType[*refusedError](err)
	return ok && e.hint == "" && e.rec.Cause != clients.CauseTimeout && e.rec.Cause != clients.CauseConnect
}
