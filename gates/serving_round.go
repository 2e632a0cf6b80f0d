package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/ground/progress"
	"github.com/tarebench/tare/internal/ground/remark"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

// warmUp outlasts a failure that may pass. How often a server fails is for the measured
// requests to show.
func (run *servingRun) warmUp(ctx context.Context, b regress.Baseline) (remarks remark.List, err error) {
	var last clients.Record
	count := func(prompt string) (tokens int, err error) {
		const tries = 3
		for range tries {
			last, err = run.conn.Probe(ctx, clients.Request{Prompt: prompt, MaxTokens: workload.ShortAnswer})
			if !target.IsTransient(err) {
				break
			}
		}
		return promptTokens(last), err
	}
	err = run.work.WarmUp(workload.Server{Count: count, Label: run.conn.Label, LargerContext: run.conn.LargerContext()}, b.Prompts())
	remarks.Add(run.conn.Backoff.Remarks())
	if target.IsTransient(err) {
		remarks.Warnf("%v", err)
		return remarks, nil
	}
	if err != nil || !run.cfg.Warmup {
		return remarks, err
	}
	remarks.Add(run.warmUpBatch(ctx, run.expectedConcurrency(&last)))
	return remarks, context.Cause(ctx)
}

// expectedConcurrency is the run's bound or, under a rate, twice what Little's law gives for
// requests that go at the pace of a short one.
func (run *servingRun) expectedConcurrency(short *clients.Record) int {
	bound := min(cmp.Or(run.work.Share.Slots, math.MaxInt), run.work.Requests())
	if run.cfg.Serving.Rate == 0 {
		return bound
	}
	var took time.Duration
	if short.OK() {
		decoding := short.Outputs[len(short.Outputs)-1].Sub(short.Outputs[0])
		took = metrics.TTFT(short) + decoding*time.Duration(max(run.cfg.Serving.OutputTokens/workload.ShortAnswer, 1))
	}
	const least, most = 4, 256 // arrivals bunch at any rate, and an estimate must not bury a server
	estimate := 2 * took.Seconds() * run.cfg.Serving.Rate / float64(run.place.Count)
	return min(int(min(max(estimate, least), most)), bound)
}

// warmUpBatch sends n requests at once, since a server may prepare for a batch when it first has one.
func (run *servingRun) warmUpBatch(ctx context.Context, n int) (remarks remark.List) {
	if n < 2 {
		return remarks
	}
	progress.Begin(ctx, fmt.Sprintf("warming up with %d requests at once", n), 0)
	failed := slices.DeleteFunc(run.conn.Send(ctx, run.work.Batch(n)...), func(rec clients.Record) bool {
		return rec.OK() || rec.Cause == clients.CauseNoOutput
	})
	if len(failed) > 0 {
		remarks.Warnf("%d of the %d warm-up requests that were sent at once failed, such as with %s", len(failed), n, failed[0].Error)
	}
	return remarks
}

func (run *servingRun) measure(ctx context.Context, n int) (metrics.LoadRound, error) {
	round := runner.Round{Common: run.cfg.Common, Client: run.conn, Workload: run.work, Number: n,
		Check: func(rec *clients.Record) error { return run.validate(rec, n) }}
	if n == 1 {
		round.Start = run.place.start
	}
	records, err := round.Measure(ctx)
	run.records = append(run.records, records)
	run.pool = metrics.PoolRounds(run.cfg, run.work.Requests(), run.records...)
	pooled := run.pool.Summary()
	own := pooled
	if n > 1 {
		own = metrics.PoolRounds(run.cfg, run.work.Requests(), records).Summary()
	}
	return metrics.NewLoadRound(own, pooled), cmp.Or(err, run.work.CheckRead(records))
}

// validate returns why a request of round n ends the run, if it does.
func (run *servingRun) validate(rec *clients.Record, n int) error {
	if rec.OK() {
		return nil
	}
	failed := run.failed.Add(1)
	mayFail := run.cfg.Serving.MaxFailedFraction * float64(n*run.cfg.Serving.NumRequests)
	switch {
	case run.conn.RefusesMember(rec):
		return run.conn.Explain("a request", rec)
	case rec.Cause == clients.CauseConnect && strings.Contains(rec.Error, "too few file descriptors"):
		return errors.New("host: too few file descriptors for the requests in flight, which is no fault of the server; raise ulimit -n, or lower serving.rate or serving.concurrency")
	case rec.Cause == clients.CauseTimeout && float64(failed) > mayFail: // other failures are quick, and worth counting to the end
		return fmt.Errorf("stopped early, since more requests have failed than serving.max_failed_fraction allows: %w", run.conn.Explain("a request", rec))
	}
	return nil
}

// hints says, for each cause of failure, which setting may fix it.
func (run *servingRun) hints() (remarks remark.List) {
	seen := map[string]bool{}
	for _, records := range run.records {
		for i := range records {
			rec := &records[i]
			if rec.OK() || seen[rec.Cause] {
				continue
			}
			seen[rec.Cause] = true
			hint := run.conn.Hint(rec)
			if rec.Cause == clients.CauseNoOutput && run.work.SendsTone() {
				hint = "; a tone has no words to transcribe: set serving.audio_file"
			}
			if hint != "" {
				remarks.Warnf("%s%s", rec.Cause, hint)
			}
		}
	}
	return remarks
}
