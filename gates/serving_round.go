package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/search"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

// A serverLoad is one server under load.
type serverLoad struct {
	cfg     settings.Gates
	sides   *sides
	side    metrics.Side
	work    *workload.Serving
	journal *runner.Journal
	start   func() clients.Stamp // of the first round, if it has a time of its own

	roundsBefore int // of the run, that were another load's
	perLaunch    int // rounds; 0 if one server takes them all

	// In a step of a search.
	watch *search.Watch
	label string

	pool             *metrics.Load
	rounds           []metrics.LoadRound
	summary          metrics.Summary  // once the rounds are over
	failures         []clients.Record // the first of each cause
	measured, failed atomic.Int64     // requests, in all rounds
	failedOutside    atomic.Int64     // of ramps, fills and drains
	timedOut         atomic.Bool      // so the server may still be at work on a request

	alone, shortest []time.Duration // as in baseline.Stages
	release         releaseTimer
}

func newServerLoad(cfg settings.Gates, sides *sides, side metrics.Side, work *workload.Serving, journal *runner.Journal) *serverLoad {
	return &serverLoad{cfg: cfg, sides: sides, side: side, work: work, journal: journal, pool: metrics.NewLoad(cfg)}
}

func (l *serverLoad) conn() *target.Conn { return l.sides.conn(l.side) }

func (l *serverLoad) warmUp(ctx context.Context, sizes map[string]baseline.Prompt) (remark.List, error) {
	last, remarks, err := l.sizePrompts(ctx, sizes)
	if err == nil {
		err = runner.MustFit(ctx, l.work.Span())
	}
	isSized := remarks.Warnings == nil
	if err == nil && l.cfg.Warmup {
		var found remark.List
		found, err = l.tryExtras(ctx)
		remarks.Add(found)
	}
	if err != nil || !l.cfg.Warmup || !isSized {
		return remarks, err
	}
	batch, batchRemarks := l.warmUpBatch(ctx, l.expectedConcurrency(&last))
	remarks.Add(batchRemarks)
	if l.work.NeedsPace() {
		l.measurePace(ctx, batch)
	}
	return remarks, cmp.Or(context.Cause(ctx), runner.MustFit(ctx, l.work.Span()))
}

// measurePace sends one usual request. Others that were sent together show what the load does to a token's time.
func (l *serverLoad) measurePace(ctx context.Context, others []clients.Record) {
	l.work.Pace = l.work.PaceOf(l.sendOne(ctx, l.work.WithImages(l.work.Traffic().Usual())), others)
}

// sendOne returns a failed record if ctx has ended.
func (l *serverLoad) sendOne(ctx context.Context, req clients.Request) clients.Record {
	for _, rec := range l.conn().Send(ctx, req) {
		return rec
	}
	return clients.Record{Cause: clients.CauseOther}
}

// sizePrompts returns the last request that it sent. It outlasts a failure that may pass, with a
// warning: how often a server fails is for the measured requests to show.
func (l *serverLoad) sizePrompts(ctx context.Context, sizes map[string]baseline.Prompt) (last clients.Record, remarks remark.List, err error) {
	count := func(prompt string) (tokens int, err error) {
		last, err = l.insist(ctx, clients.Request{Prompt: prompt, MaxTokens: workload.ShortAnswer})
		return promptTokens(last), err
	}
	err = l.work.WarmUp(workload.Server{Count: count, Label: l.conn().Label, LargerContext: l.conn().LargerContext()}, sizes)
	if target.IsTransient(err) {
		remarks.Warnf("%v", err)
		err = nil
	}
	return last, remarks, err
}

// expectedConcurrency is the run's bound or, under a rate, twice what Little's law gives for
// requests that go at the pace of a short one.
func (l *serverLoad) expectedConcurrency(short *clients.Record) int {
	const least, most = 4, 256 // arrivals bunch at any rate, and an estimate must not bury a server
	slots := l.work.Share.Slots()
	bound := min(cmp.Or(slots, math.MaxInt), cmp.Or(l.work.Requests(), math.MaxInt))
	if l.cfg.Serving.Rate == 0 {
		return min(cmp.Or(slots, least), bound)
	}
	var took time.Duration
	if short.OK() {
		decoding := short.Outputs[len(short.Outputs)-1].Sub(short.Outputs[0])
		took = metrics.TTFT(short) + decoding*time.Duration(max(l.cfg.Serving.OutputTokens/workload.ShortAnswer, 1))
	}
	estimate := 2 * took.Seconds() * l.cfg.Serving.Rate * l.work.Share.Fraction()
	return min(int(min(max(estimate, least), most)), bound)
}

// warmUpBatch sends n requests at once, since a server may prepare for a batch when it first has one.
func (l *serverLoad) warmUpBatch(ctx context.Context, n int) (records []clients.Record, remarks remark.List) {
	if n < 2 {
		return nil, remarks
	}
	progress.Begin(ctx, fmt.Sprintf("warming up with %d requests at once", n), 0)
	records = l.conn().Send(ctx, l.work.Batch(n)...)
	failed := slices.DeleteFunc(slices.Clone(records), func(rec clients.Record) bool {
		return rec.OK() || rec.Cause == clients.CauseNoOutput
	})
	if len(failed) > 0 {
		remarks.Warnf("%d of the %d warm-up requests that were sent at once failed, such as with %s", len(failed), n, failed[0].Error)
	}
	return records, remarks
}

func (l *serverLoad) measureRound(ctx context.Context) (metrics.LoadRound, error) {
	n := len(l.rounds) + 1
	round := runner.Round{Common: l.cfg.Common, Client: l.conn(), Workload: l.work, Number: l.roundsBefore + n, Label: l.label,
		Check: func(rec *clients.Record) error { return l.validate(rec, n) }}
	if n == 1 {
		round.Start = l.start
	}
	if l.watch != nil {
		round.Enough = l.watch.CutShort
	}
	measuredBefore, failedBefore := l.measured.Load(), l.failed.Load()+l.failedOutside.Load()
	stopGPU := l.sides.watchGPU(ctx, l.side)
	endRound := l.sides.beginRound(ctx, l.side)
	stalls := host.WatchLongStalls(ctx)
	window, err := round.Stream(ctx, func(records []clients.Record) { l.take(records, round.Number) })
	l.pool.Stalled(stalls())
	gpu := stopGPU()
	endRound()
	if l.timedOut.Swap(false) {
		l.conn().Retire()
	}
	if err == nil {
		l.timeRelease(ctx)
	}
	scheduled, d := l.work.Requests(), l.cfg.Serving.Duration
	if window != nil {
		l.pool.Window(window.Opened, window.Closed, window.Opens)
	} else if d > 0 && err == nil && l.work.OutlastsDuration(int(l.measured.Load()-measuredBefore)) && (l.watch == nil || !l.watch.CutShort()) {
		l.pool.Lasted(d)
	}
	if d > 0 {
		scheduled = 0 // what was not due in time is not missed
	}
	l.rounds = append(l.rounds, l.pool.EndRound(scheduled))
	l.rounds[n-1].Host.GPU = gpu
	if err == nil && l.failed.Load()+l.failedOutside.Load() > failedBefore {
		err = l.conn().Died()
	}
	if err == nil {
		err = l.work.CheckRoom(func(prompt string) (int, error) {
			rec, err := l.conn().Probe(ctx, clients.Request{Prompt: prompt, MaxTokens: workload.ShortAnswer})
			return promptTokens(rec), err
		})
	}
	return l.rounds[n-1], err
}

// roundToProfile sends the workload once more, and keeps nothing of it.
func (l *serverLoad) roundToProfile(ctx context.Context) error {
	round := runner.Round{Common: l.cfg.Common, Client: l.conn(), Workload: l.work, Number: l.roundsBefore + len(l.rounds) + 1, Label: "profiling",
		Check: func(*clients.Record) error { return nil }}
	_, err := round.Stream(ctx, func([]clients.Record) {})
	return err
}

// take pools and writes some records of round n.
func (l *serverLoad) take(records []clients.Record, n int) {
	for i := range records {
		rec := &records[i]
		l.pool.Add(rec)
		if !rec.OK() && !rec.Cancelled() && !slices.ContainsFunc(l.failures, func(f clients.Record) bool { return f.Cause == rec.Cause }) {
			l.failures = append(l.failures, *rec)
		}
		if l.side == metrics.Candidate && rec.Measured() {
			l.work.Observe(rec)
		}
		line := metrics.NewLine(rec)
		line.Round = n
		if len(l.sides.all) > 1 {
			line.Side = l.side.String()
		}
		l.journal.Add(&line)
	}
	l.journal.Flush()
}

// summarize pools the rounds, if there were any.
func (l *serverLoad) summarize() metrics.Summary {
	if len(l.rounds) > 0 {
		l.summary = l.pool.Summary()
		l.summary.Add(l.hints(), l.releaseRemarks(), runner.LoadLimits(l.cfg).CheaperRounds(l.rounds, l.perLaunch))
	}
	return l.summary
}

// measureWithHost reads the host's state around the round. During it, the pressure would be the server's own.
func (l *serverLoad) measureWithHost(ctx context.Context) (metrics.LoadRound, error) {
	if !isOnThisHost(l.cfg) {
		return l.measureRound(ctx)
	}
	before := host.Look(ctx)
	_, err := l.measureRound(ctx)
	round := &l.rounds[len(l.rounds)-1]
	state := metrics.HostState(append(before, host.Look(ctx)...))
	state.GPU = round.Host.GPU
	round.Host = state
	return *round, err
}

// timeAlone sends a few requests with no other under way, to tell the stages of a slowdown apart.
func (l *serverLoad) timeAlone(ctx context.Context) {
	const repeats = 3
	ttft := func(to []time.Duration, req clients.Request) []time.Duration {
		for _, rec := range l.conn().Send(ctx, req) {
			if rec.OK() { // a failure only leaves the stage unnamed
				to = append(to, metrics.TTFT(&rec))
			}
		}
		return to
	}
	for range repeats {
		usual, isLike := l.work.Usual()
		if !isLike || !l.cfg.Warmup {
			return
		}
		l.alone = ttft(l.alone, usual)
		l.shortest = ttft(l.shortest, l.work.Shortest())
	}
}

// profile takes the fastest of the requests alone, since noise only adds time.
func (l *serverLoad) profile() regress.Profile {
	p := regress.Profile{Figures: metrics.MiddleRound(l.rounds).Figures}
	p.PromptsAlike = workload.IsPlain(l.work.Key()) && l.cfg.Serving.PromptsFile == ""
	if len(l.alone) > 0 && len(l.shortest) > 0 {
		p.AloneMS = stats.Millis(slices.Min(l.alone))
		p.ShortestMS = stats.Millis(slices.Min(l.shortest))
	}
	if cached := l.summary.Totals.CachedFraction; cached != nil {
		p.CachedFraction = *cached
	}
	return p
}

var errStoppedEarly = errors.New("stopped early, since more requests have failed than serving.max_failed_fraction allows")

// validate returns why a request of round n ends the run, if it does.
func (l *serverLoad) validate(rec *clients.Record, n int) error {
	if rec.Measured() {
		l.measured.Add(1)
	}
	if l.watch != nil {
		l.watch.Finished(rec)
	}
	if rec.OK() {
		l.conn().Accepted()
		// The prompts were sized on the candidate, and another model may count them otherwise.
		if l.conn().Model != l.sides.conn(metrics.Candidate).Model || rec.InPlaceOf != "" || rec.OwnModel && rec.Model != l.conn().Model {
			return nil
		}
		return l.work.CheckRead(rec)
	}
	if rec.Cancelled() {
		return nil
	}
	if rec.Cause == clients.CauseTimeout {
		l.timedOut.Store(true)
	}
	if rec.Measured() {
		l.failed.Add(1)
	} else {
		l.failedOutside.Add(1)
	}
	all := cmp.Or(float64(l.work.Requests())/l.work.Share.Fraction(), math.MaxInt32) // a timed run may yet make up for any number
	mayFail := l.cfg.Serving.MaxFailedFraction * float64(n) * all
	switch {
	case l.conn().RefusesMember(rec) && !l.work.HasOwnBodies():
		return l.conn().Explain("a request", rec)
	case rec.OutOfFiles:
		return abort.With(report.AbortHost, errors.New("host: too few file descriptors for the requests in flight, which is no fault of the server; "+
			"raise ulimit -n, or lower serving.rate or serving.concurrency"))
	case rec.Cause == clients.CauseTimeout && float64(l.failed.Load()) > mayFail: // other failures are quick, and worth counting to the end
		return fmt.Errorf("%w: %w", errStoppedEarly, l.conn().Explain("a request", rec))
	}
	return nil
}

// hints says, for each cause of failure, which setting may fix it.
func (l *serverLoad) hints() (remarks remark.List) {
	const longWait = 10 * time.Second
	for _, rec := range l.failures {
		hint := l.conn().Hint(&rec)
		if rec.Cause == clients.CauseNoOutput && l.work.SendsTone() {
			hint = "; a tone has no words to transcribe: set serving.audio_file"
		}
		waited := rec.Ended.Sub(rec.Sent).Round(time.Second)
		endedWithTheRun := rec.Cause == clients.CauseInterrupted || rec.Cause == clients.CauseTimeout && waited < l.cfg.RequestTimeout-time.Second
		if endedWithTheRun && rec.Sent != 0 && len(rec.Outputs) == 0 && waited >= longWait {
			hint = fmt.Sprintf(": a request had had no output for %v when the run ended, so the server may be stuck or far behind; request_timeout_s bounds that wait", waited)
		}
		if hint != "" {
			remarks.Warnf("%s%s", rec.Cause, hint)
		}
	}
	return remarks
}
