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
	cfg     settings.Gates
	sides   *sides
	side    metrics.Side
	work    *workload.Serving
	journal *runner.Journal
	start   func() clients.Stamp // of the first round, if it has a time of its own

	// In a step of a search.
	watch        *stepWatch
	roundsBefore int

	pool             *metrics.Load
	rounds           []metrics.LoadRound
	summary          metrics.Summary // once the rounds are over
	hints            remark.List     // for each cause of failure, which setting may fix it
	hinted           map[string]bool
	measured, failed atomic.Int64 // requests, in all rounds

	alone, shortest []time.Duration // as in baseline.Stages
}

func newServingRun(cfg settings.Gates, sides *sides, side metrics.Side, work *workload.Serving, journal *runner.Journal) *servingRun {
	run := &servingRun{cfg: cfg, sides: sides, side: side, work: work, journal: journal, pool: metrics.NewLoad(cfg), hinted: map[string]bool{}}
	run.pool.Share = work.Share.Fraction()
	return run
}

func (run *servingRun) conn() *target.Conn { return run.sides.conn(run.side) }

func (run *servingRun) warmUp(ctx context.Context, sizes map[string]baseline.Prompt) (remark.List, error) {
	last, remarks, err := run.sizePrompts(ctx, sizes)
	if err == nil {
		err = runner.MustFit(ctx, run.work.Span())
	}
	if err != nil || !run.cfg.Warmup || remarks.Warnings != nil {
		return remarks, err
	}
	remarks.Add(run.warmUpBatch(ctx, run.expectedConcurrency(&last)))
	return remarks, context.Cause(ctx)
}

// sizePrompts returns the last request that it sent. It outlasts a failure that may pass, with a
// warning: how often a server fails is for the measured requests to show.
func (run *servingRun) sizePrompts(ctx context.Context, sizes map[string]baseline.Prompt) (last clients.Record, remarks remark.List, err error) {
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
		err = nil
	}
	return last, remarks, err
}

// expectedConcurrency is the run's bound or, under a rate, twice what Little's law gives for
// requests that go at the pace of a short one.
func (run *servingRun) expectedConcurrency(short *clients.Record) int {
	const least, most = 4, 256 // arrivals bunch at any rate, and an estimate must not bury a server
	slots := run.work.Share.Slots()
	bound := min(cmp.Or(slots, math.MaxInt), cmp.Or(run.work.Requests(), math.MaxInt))
	if run.cfg.Serving.Rate == 0 {
		return min(cmp.Or(slots, least), bound)
	}
	var took time.Duration
	if short.OK() {
		decoding := short.Outputs[len(short.Outputs)-1].Sub(short.Outputs[0])
		took = metrics.TTFT(short) + decoding*time.Duration(max(run.cfg.Serving.OutputTokens/workload.ShortAnswer, 1))
	}
	estimate := 2 * took.Seconds() * run.cfg.Serving.Rate * run.work.Share.Fraction()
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
	round := runner.Round{Common: run.cfg.Common, Client: run.conn(), Workload: run.work, Number: run.roundsBefore + n,
		Check: func(rec *clients.Record) error { return run.validate(rec, n) }}
	if n == 1 {
		round.Start = run.start
	}
	if run.watch != nil {
		round.Client, round.Enough = run.watch, run.watch.enough
	}
	measuredBefore, failedBefore := run.measured.Load(), run.failed.Load()
	stopPolling := run.sides.poll(ctx, run.side)
	err := round.Stream(ctx, func(records []clients.Record) { run.take(records, round.Number) })
	stopPolling()
	scheduled := run.work.Requests()
	if d := run.cfg.Serving.Duration; d > 0 {
		if err == nil && run.work.OutlastsDuration(int(run.measured.Load()-measuredBefore)) && (run.watch == nil || !run.watch.hopeless.Load()) {
			run.pool.Lasted(d)
		}
		scheduled = 0 // what was not due in time is not missed
	}
	run.rounds = append(run.rounds, run.pool.EndRound(scheduled))
	if err == nil && run.failed.Load() > failedBefore {
		err = run.conn().Died()
	}
	return run.rounds[n-1], err
}

// take pools and writes some records of round n.
func (run *servingRun) take(records []clients.Record, n int) {
	for i := range records {
		rec := &records[i]
		run.pool.Add(rec)
		run.addHint(rec)
		if run.side == metrics.Candidate && !rec.Rampup {
			run.work.Observe(rec)
		}
		line := metrics.NewLine(rec)
		line.Round = n
		if len(run.sides.all) > 1 {
			line.Side = run.side.String()
		}
		run.journal.Add(&line)
	}
	run.journal.Flush()
}

// summarize pools the rounds, if there were any.
func (run *servingRun) summarize() metrics.Summary {
	if len(run.rounds) > 0 {
		run.summary = run.pool.Summary()
		run.summary.Add(run.hints)
	}
	return run.summary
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

func (run *servingRun) promptsAlike() bool {
	return workload.IsPlain(run.work.Key()) && run.cfg.Serving.PromptsFile == ""
}

// profile takes the fastest of the requests alone, since noise only adds time.
func (run *servingRun) profile() regress.Profile {
	p := regress.Profile{Figures: metrics.MiddleRound(run.rounds).Figures}
	if len(run.alone) > 0 && len(run.shortest) > 0 {
		p.AloneMS = sample.Millis(slices.Min(run.alone))
		p.ShortestMS = sample.Millis(slices.Min(run.shortest))
	}
	if cached := run.summary.Totals.CachedFraction; cached != nil {
		p.CachedFraction = *cached
	}
	return p
}

var errStoppedEarly = errors.New("stopped early, since more requests have failed than serving.max_failed_fraction allows")

// validate returns why a request of round n ends the run, if it does.
func (run *servingRun) validate(rec *clients.Record, n int) error {
	if !rec.Rampup {
		run.measured.Add(1)
	}
	if run.watch != nil {
		run.watch.finished(rec)
	}
	// The prompts were sized on the candidate, and another model may count them otherwise.
	if rec.OK() && run.conn().Model == run.sides.conn(metrics.Candidate).Model {
		return run.work.CheckRead(rec)
	} else if rec.OK() {
		return nil
	}
	if !rec.Rampup {
		run.failed.Add(1)
	}
	all := cmp.Or(float64(run.work.Requests())/run.work.Share.Fraction(), math.MaxInt32) // a timed run may yet make up for any number
	mayFail := run.cfg.Serving.MaxFailedFraction * float64(n) * all
	switch {
	case run.conn().RefusesMember(rec):
		return run.conn().Explain("a request", rec)
	case rec.Cause == clients.CauseConnect && strings.Contains(rec.Error, "too few file descriptors"):
		return &beyondHarness{errors.New("host: too few file descriptors for the requests in flight, which is no fault of the server; " +
			"raise ulimit -n, or lower serving.rate or serving.concurrency")}
	case rec.Cause == clients.CauseTimeout && float64(run.failed.Load()) > mayFail: // other failures are quick, and worth counting to the end
		return fmt.Errorf("%w: %w", errStoppedEarly, run.conn().Explain("a request", rec))
	}
	return nil
}

func (run *servingRun) addHint(rec *clients.Record) {
	if rec.OK() || run.hinted[rec.Cause] {
		return
	}
	run.hinted[rec.Cause] = true
	hint := run.conn().Hint(rec)
	if rec.Cause == clients.CauseNoOutput && run.work.SendsTone() {
		hint = "; a tone has no words to transcribe: set serving.audio_file"
	}
	if hint != "" {
		run.hints.Warnf("%s%s", rec.Cause, hint)
	}
}
