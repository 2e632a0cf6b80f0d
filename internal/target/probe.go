package target

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/progress"
)

// Probe sends one unmeasured request. It waits for a server that is still starting, and
// for one that says when to come back. An answer with no output is no error, since the
// measured requests will show whether that is the rule.
func (c *Conn) Probe(ctx context.Context, req clients.Request) (clients.Record, error) {
	progress.Begin(ctx, "warming up", 0)
	for {
		records := c.Send(ctx, req)
		if err := context.Cause(ctx); err != nil {
			return clients.Record{}, err
		}
		rec := records[0]
		wait, again := c.Backoff.Wait(&rec)
		starting := len(rec.Outputs) == 0 && isStarting(errorOf(&rec))
		switch {
		case rec.OK() || rec.Cause == clients.CauseNoOutput:
			c.readyBy = time.Time{} // it has started
			c.Accepted()
			return rec, nil
		case starting && time.Now().Before(c.readyBy):
			pause(ctx, retryPause)
		case again:
			pause(ctx, wait)
		case rec.Status == http.StatusServiceUnavailable:
			return rec, fmt.Errorf("%w; if the server is still loading, raise wait_ready_s", c.Explain("a warm-up request", &rec))
		default:
			return rec, c.Explain("a warm-up request", &rec)
		}
	}
}

// Send sends unmeasured requests all at once.
func (c *Conn) Send(ctx context.Context, requests ...clients.Request) []clients.Record {
	return load.Run(ctx, c, load.Plan{
		Requests: len(requests), Concurrency: len(requests), Request: func(i int) clients.Request { return requests[i] },
		Timeout: c.cfg.RequestTimeout, PortableClock: !clock.Named(c.cfg.Clock).Tuned(),
	})
}

// pause leaves it to the next request to find an ended ctx.
func pause(ctx context.Context, d time.Duration) {
	_ = clock.Clock{Portable: true}.SleepUntil(ctx, clock.Now().Add(d))
}
