package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/progress"
	"github.com/tarebench/tare/internal/ground/remark"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

// A servingRun is one server under load.
type servingRun struct {
	cfg    settings.Gates
	sides  *sides
	side   metrics.Side
	work   *workload.Serving
	shards int
	start  func() clients.Stamp // of the first round, if it has a time of its own

	records    [][]clients.Record // by round
	rounds     []metrics.LoadRound
	pooled     metrics.Summary
	driftP99MS float64      // of the harness
	failed     atomic.Int64 // requests, in all rounds

	alone, shortest []time.Duration // as in baseline.Stages
}

func (run *servingRun) conn() *target.Conn { return run.sides.conn(run.side) }

// warmUp outlasts a failure that may pass. How often a server fails is for the measured
// requests to show.
func (run *servingRun) warmUp(ctx context.Context, sizes map[string]baseline.Prompt) (remarks remark.List, err error) {
	var last clients.Record
	count := func(prompt string) (tokens int, err error) {
		const tries = 3
		for range tries {
			last, err = run.conn().Probe(ctx, clients.Request{Prompt: prompt, MaxTokens: workload.ShortAnswer})
			if !target.IsTransient(err) {
				break
			}
		}
		return promptTokens(last), err
	}
	err = run.work.WarmUp(workload.Server{Count: count, Label: run.conn().Label, LargerContext: run.conn().LargerContext()}, sizes)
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
	estimate := 2 * took.Seconds() * run.cfg.Serving.Rate / float64(run.shards)
	return min(int(min(max(estimate, least), most)), bound)
}

// warmUpBatch sends n requests at once, since a server may prepare for a batch when it first has one.
func (run *servingRun) warmUpBatch(ctx context.Context, n int) (remarks remark.List) {
	if n < 2 {
		return remarks
	}
	progress.Begin(ctx, fmt.Sprintf("warming up with %d requests at once", n), 0)
	failed := slices.DeleteFunc(run.conn().Send(ctx, run.work.Batch(n)...), func(rec clients.Record) bool {
		return rec.OK() || rec.Cause == clients.CauseNoOutput
	})
	if len(failed) > 0 {
		remarks.Warnf("%d of the %d warm-up requests that were sent at once failed, such as with %s", len(failed), n, failed[0].Error)
	}
	return remarks
}

func (run *servingRun) measureRound(ctx context.Context) (metrics.LoadRound, error) {
	n := len(run.rounds) + 1
	round := runner.Round{Common: run.cfg.Common, Client: run.conn(), Workload: run.work, Number: n,
		Check: func(rec *clients.Record) error { return run.validate(rec, n) }}
	if n == 1 {
		round.Start = run.start
	}
	records, err := round.Measure(ctx)
	run.records = append(run.records, records)
	pool := metrics.PoolRounds(run.cfg, run.work.Requests(), run.records...)
	run.pooled = pool.Summary()
	run.driftP99MS = pool.OwnP99(report.MetricReadyToSend)
	own := run.pooled
	if n > 1 {
		own = metrics.PoolRounds(run.cfg, run.work.Requests(), records).Summary()
	}
	run.rounds = append(run.rounds, metrics.NewLoadRound(own, run.pooled))
	if err == nil && own.Requests.Failed > 0 {
		err = run.conn().Died()
	}
	// The prompt was sized on the candidate, and another model may count it otherwise.
	if err == nil && run.conn().Model == run.sides.conn(metrics.Candidate).Model {
		err = run.work.CheckRead(records)
	}
	return run.rounds[n-1], err
}

// measureWithHost reads the host's state around the round. During it, the pressure would be the server's own.
func (run *servingRun) measureWithHost(ctx context.Context) (metrics.LoadRound, error) {
	before := host.Look()
	_, err := run.measureRound(ctx)
	round := &run.rounds[len(run.rounds)-1]
	round.Host = metrics.HostState(append(before, host.Look()...))
	return *round, err
}

// timeAlone sends a few requests with no other under way, to tell the stages of a slowdown apart.
func (run *servingRun) timeAlone(ctx context.Context) {
	const repeats = 3
	ttft := func(to []time.Duration, req clients.Request) []time.Duration {
		for _, rec := range run.conn().Send(ctx, req) {
			if rec.OK() { // a failure only leaves the stage unnamed
				to = append(to, metrics.TTFT(&rec))
			}
		}
		return to
	}
	for range repeats {
		usual, isText := run.work.Usual()
		if !isText || !run.cfg.Warmup {
			return
		}
		run.alone = ttft(run.alone, usual)
		run.shortest = ttft(run.shortest, run.work.Shortest())
	}
}

// profile takes the fastest of the requests alone, since noise only adds time.
func (run *servingRun) profile() regress.Profile {
	p := regress.Profile{Figures: metrics.MiddleRound(run.rounds).Figures}
	if len(run.alone) > 0 && len(run.shortest) > 0 {
		p.AloneMS = sample.Millis(slices.Min(run.alone))
		p.ShortestMS = sample.Millis(slices.Min(run.shortest))
	}
	if cached := run.pooled.Totals.CachedFraction; cached != nil {
		p.CachedFraction = *cached
	}
	return p
}

// validate returns why a request of round n ends the run, if it does.
func (run *servingRun) validate(rec *clients.Record, n int) error {
	if rec.OK() {
		return nil
	}
	failed := run.failed.Add(1)
	mayFail := run.cfg.Serving.MaxFailedFraction * float64(n*run.cfg.Serving.NumRequests)
	switch {
	case run.conn().RefusesMember(rec):
		return run.conn().Explain("a request", rec)
	case rec.Cause == clients.CauseConnect && strings.Contains(rec.Error, "too few file descriptors"):
		return errors.New("host: too few file descriptors for the requests in flight, which is no fault of the server; raise ulimit -n, or lower serving.rate or serving.concurrency")
	case rec.Cause == clients.CauseTimeout && float64(failed) > mayFail: // other failures are quick, and worth counting to the end
		return fmt.Errorf("stopped early, since more requests have failed than serving.max_failed_fraction allows: %w", run.conn().Explain("a request", rec))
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
			hint := run.conn().Hint(rec)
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
