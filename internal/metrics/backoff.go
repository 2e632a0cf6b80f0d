package metrics

import (
	"cmp"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/remark"
)

// Patience is the longest that a request, or a user of a closed loop, waits for Retry-After.
const Patience = time.Minute

// backoffs follows the users of a closed loop who wait as a refusal told them. One that was refused in the fill may be
// missing from the whole window, where no failure shows it.
type backoffs struct {
	refusals int
	waits    []stretch     // of the round under way
	waited   time.Duration // within the measured time of the rounds before
}

func (b *backoffs) add(rec *clients.Record) {
	if rec.RetryAfter > 0 && !rec.OpenLoop {
		b.refusals++
		b.waits = append(b.waits, stretch{rec.Ended, rec.Ended.Add(min(rec.RetryAfter, Patience))})
	}
}

func (b *backoffs) endRound(measured stretch) {
	for _, wait := range b.waits {
		b.waited += wait.within(measured).length()
	}
	b.waits = nil
}

// backoffRemarks doubts a run whose users were missing for a larger share of the time than that of the requests which may fail.
func (l *Load) backoffRemarks() (remarks remark.List) {
	const said, least = "%d requests were refused with Retry-After, and their users waited as they were told, for %.1f%% of all users' time", 0.001
	const usualUsers = 8 // of a closed loop
	users := *cmp.Or(l.cfg.Serving.Concurrency, new(max(l.closed.totals().PeakConcurrency, usualUsers)))
	share := min(l.backoffs.waited.Seconds()/(float64(users)*max(l.closed.duration, 1).Seconds()), 1)
	switch {
	case share > max(l.cfg.Serving.MaxFailedFraction, least):
		remarks.Doubtf(said+", so the server did not have the load that was asked for", l.backoffs.refusals, 100*share)
	case l.backoffs.refusals > 0:
		remarks.Warnf(said, l.backoffs.refusals, 100*share)
	}
	return remarks
}
