package target

import (
	"net/http"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
)

// Bounds on waiting as a server says.
const (
	maxWait        = metrics.Patience
	maxWaitInAll   = 5 * time.Minute
	maxWaitsInARow = 5
)

// statusOverloaded is Anthropic's 503.
const statusOverloaded = 529

// A Backoff follows Retry-After for requests that go one at a time, and counts the waits.
type Backoff struct {
	waits, inARow int
	waited        time.Duration
}

// Wait returns how long to wait before the request of rec is sent again, if it is to be.
// Call it once for each finished request.
func (b *Backoff) Wait(rec *clients.Record) (wait time.Duration, again bool) {
	limited := rec.Status == http.StatusTooManyRequests || rec.Status == http.StatusServiceUnavailable || rec.Status == statusOverloaded
	wait = rec.RetryAfter
	if !limited || wait <= 0 || wait > maxWait || b.waited+wait > maxWaitInAll || b.inARow == maxWaitsInARow {
		b.inARow = 0
		return 0, false
	}
	b.waits++
	b.inARow++
	b.waited += wait
	return wait, true
}

// Remarks counts the requests that were sent again.
func (b *Backoff) Remarks() (remarks remark.List) {
	if b.waits > 0 {
		remarks.Warnf("%d requests were refused with Retry-After (a 429, 503 or 529), and sent again after waiting %v in all; no wait is in a sample",
			b.waits, b.waited.Round(time.Millisecond))
	}
	return remarks
}
