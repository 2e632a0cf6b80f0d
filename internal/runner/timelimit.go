package runner

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/remark"
)

// A TimeLimit says whose limit ends a run, for messages.
type TimeLimit struct {
	Name   string // such as "go test's time limit"
	Setter string // what raises it, such as "-timeout"
}

// Decade bounds an estimate, to keep that of an absurd workload or sweep from overflowing.
const Decade = 10 * 365 * 24 * time.Hour

type limitKey struct{}

// WithTimeLimit returns a context that ends early enough before deadline to write a report.
func WithTimeLimit(ctx context.Context, deadline time.Time, limit TimeLimit) (context.Context, context.CancelFunc) {
	left := time.Until(deadline)
	margin := min(left/10, 10*time.Second)
	reached := needsTime(enoughFor(left), fmt.Errorf("%s is about to end the run: raise %s", limit.Name, limit.Setter))
	return context.WithDeadlineCause(context.WithValue(ctx, limitKey{}, limit), deadline.Add(-margin), reached)
}

func limitOf(ctx context.Context) TimeLimit {
	if limit, ok := ctx.Value(limitKey{}).(TimeLimit); ok {
		return limit
	}
	return TimeLimit{Name: "the context's deadline", Setter: "its timeout"}
}

// needsTime returns err with the advice to allow so much time.
func needsTime(enough time.Duration, err error) error {
	return &remark.AdvisedError{Err: abort.With(report.AbortTimeLimit, err), Advice: remark.Advice{Why: "give it more time", Timeout: enough}}
}

// enoughFor returns a time limit with ample room for work that takes d.
func enoughFor(d time.Duration) time.Duration { return (2*d + 10*time.Minute).Truncate(time.Minute) }

// TimeLeft returns the time until ctx ends. That is centuries where there is no deadline.
func TimeLeft(ctx context.Context) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok {
		return math.MaxInt64
	}
	return time.Until(deadline)
}

// Fits reports whether work that takes d can end before ctx does.
func Fits(ctx context.Context, d time.Duration) bool { return TimeLeft(ctx) > d }

// MustFit returns an error that says how to raise the time limit, unless Fits.
func MustFit(ctx context.Context, d time.Duration) error {
	if Fits(ctx, d) {
		return nil
	}
	limit, left := limitOf(ctx), max(TimeLeft(ctx), 0)
	return needsTime(enoughFor(d), fmt.Errorf("this run needs about %v, and %s leaves %v: pass %s %v or more, or ask for less",
		d.Round(time.Second), limit.Name, left.Round(time.Second), limit.Setter, enoughFor(d)))
}

// RefuseUnlessAllFit returns jobs as they are if those that will run fit in the time
// limit together, and otherwise all of them refused, so that no time is spent in vain.
func RefuseUnlessAllFit(ctx context.Context, jobs []Job, selected func(Job) bool) []Job {
	var total time.Duration
	for _, job := range jobs {
		if job.Skip == "" && selected(job) {
			total = min(total+job.Estimate, Decade)
		}
	}
	err := MustFit(ctx, total)
	if err == nil {
		return jobs
	}
	refused := make([]Job, len(jobs))
	for i, job := range jobs {
		refused[i] = job.Refused(err)
	}
	return refused
}
