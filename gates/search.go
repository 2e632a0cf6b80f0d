package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/remark"
	"github.com/tarebench/tare/internal/ground/search"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

const (
	searchIsOff = "set search.by to rate or concurrency to find the highest load that the server takes (TARE_SEARCH_BY=rate)"

	maxSteps = 40
	maxLoad  = 1e7
)

func searchTask(cfg settings.Gates, own Workload) runner.Task {
	const fewestSteps = 4
	task := runner.Task{Check: report.Search, Estimate: fewestSteps * cfg.Search.Step,
		Run: func(ctx context.Context) runner.Outcome { return runSearch(ctx, cfg, own) }}
	switch {
	case cfg.Search.By == "":
		task.Skip = searchIsOff
	case isShard(cfg):
		task.Skip = "shard.count is above 1: each step of a search follows from the one before, on one machine"
	}
	return task
}

// A searchRun is a search under way.
type searchRun struct {
	cfg     settings.Gates // of a step, without its load
	own     Workload
	sides   *sides
	journal *runner.Journal
	judge   regress.Search

	sizes map[string]baseline.Prompt
	alone time.Duration // that one request takes
	found regress.Found
	pools []*metrics.Load // of the steps
}

// stepSettings returns cfg without what the search sets itself.
func stepSettings(cfg settings.Gates) (settings.Gates, remark.List) {
	var remarks remark.List
	s, usual := &cfg.Serving, settings.Defaults[settings.Gates]().Serving
	if s.Rate > 0 || s.Duration > 0 || s.NumRequestsSet || s.NumRequests != usual.NumRequests || s.TraceSpeed != 1 || s.Concurrency != nil && cfg.Search.By == "concurrency" {
		remarks.Notef("the search sets the load and the length of its steps, and does not use those of the serving. settings")
	}
	s.Rate, s.TraceSpeed, s.Duration = 0, 1, cfg.Search.Step
	s.NumRequests, s.NumRequestsSet = usual.NumRequests, false
	if cfg.Search.By == "concurrency" {
		s.Concurrency = nil
	}
	cfg.Engine.BatchDecode = cmp.Or(cfg.Engine.BatchDecode, new(cfg.Engine.Decode/4))
	return cfg, remarks
}

func runSearch(ctx context.Context, cfg settings.Gates, own Workload) runner.Outcome {
	if cfg.Search.By == "" {
		return runner.Outcome{Err: errors.New(searchIsOff)}
	}
	cfg, remarks := stepSettings(cfg)
	work, err := workload.NewServing(ctx, cfg, own, 0, 1)
	if err != nil {
		return runner.Outcome{Err: err}
	}
	defer work.Close()
	result, err := resultOf(cfg, work)
	if err != nil {
		return runner.Outcome{Err: err}
	}
	journal, err := runner.NewJournal(ctx)
	if err != nil {
		return runner.Outcome{Err: err}
	}
	sides, _ := newSides(servingOptions(cfg, work), false) // only a pair can lack a side
	run := &searchRun{cfg: cfg, own: own, sides: sides, journal: journal, judge: regress.Search{Settings: cfg, Result: result}}
	searched := searchedWork{work, cfg}
	out := run.gate(ctx, searched)
	out.Remarks.Add(remarks)
	out.Files = append(out.Files, journal.Finish())
	return sides.finish(out, searched)
}

// resultOf returns the name of the total that a search of the work finds.
func resultOf(cfg settings.Gates, work *workload.Serving) (string, error) {
	switch {
	case work.HasOwnLoad():
		return "", errors.New("the workload sets its own load, so a search cannot: leave OpenLoop, Concurrency and Duration of its schedule unset")
	case cfg.Search.By == "concurrency" && work.Timed():
		return "", errors.New("this workload has times of its own: set search.by to rate, which finds the speed")
	case cfg.Search.By == "concurrency":
		return report.TotalMaxConcurrency, nil
	case work.Timed():
		return report.TotalMaxTraceSpeed, nil
	}
	return report.TotalMaxRatePerS, nil
}

// searchedWork names a workload at no load in particular, and all else that changes the result of its search.
type searchedWork struct {
	*workload.Serving
	cfg settings.Gates
}

func (w searchedWork) Key() map[string]string {
	key, s := w.Serving.Key(), w.cfg.Serving
	delete(key, "num_requests")
	if s.Concurrency == nil {
		delete(key, "concurrency")
	}
	key["search"] = "by " + w.cfg.Search.By
	if w.cfg.Search.By == "rate" && !w.Timed() {
		key["search"] += ", " + strings.Replace(s.Arrival, "gamma", "poisson", 1)
	}
	key["objectives"] = fmt.Sprintf("ttft %v, tpot %v, itl %v, e2e %v, at p%g; failures %g",
		s.SLO.TTFT, s.SLO.TPOT, s.SLO.ITL, s.SLO.E2E, metrics.PercentileOf(s.SLO), s.MaxFailedFraction)
	return key
}

func (run *searchRun) gate(ctx context.Context, work searchedWork) (out runner.Outcome) {
	group, err := run.sides.open(ctx, run.sides.order(1))
	if err != nil {
		return runner.Outcome{Err: err}
	}
	out.Golden, err = runner.OpenGolden(run.cfg.Common, "search-"+run.cfg.Serving.Pathway, run.sides.subject(work))
	if out.Err = cmp.Or(err, out.Golden.Require(run.judge.SeriesNames())); out.Err != nil {
		return out
	}
	run.judge.Baseline = out.Golden.Baseline

	defer host.Settle(nil, work.Streams(), run.cfg.URL)()
	out.Err = run.sides.watch(ctx, group, func(ctx context.Context) (err error) {
		if out.Remarks, err = run.warmUp(ctx, work.Serving); err != nil {
			return err
		}
		return run.search(ctx)
	})
	for i := range run.found.Steps {
		out.Rounds = append(out.Rounds, run.judge.Row(&run.found.Steps[i], i+1))
	}
	if len(run.found.Steps) == 0 && out.Err != nil {
		return out
	}
	out.Summary = run.summarize()
	if out.Err == nil {
		out.Decision = run.judge.Decide(run.found)
		out.Entry = run.judge.Entry(run.found, run.sizes)
	}
	return out
}

// warmUp sizes the prompts, and times one request, from which the search starts.
func (run *searchRun) warmUp(ctx context.Context, work *workload.Serving) (remark.List, error) {
	first := newServingRun(run.cfg, run.sides, metrics.Candidate, work, run.journal)
	remarks, err := first.warmUp(ctx, run.judge.Baseline.Prompts())
	if err != nil {
		return remarks, err
	}
	run.sizes = work.Sizes
	for session := range work.Schedule(0).Sessions {
		rec, err := first.conn().Probe(ctx, session.First)
		if err != nil && !target.IsTransient(err) {
			return remarks, err
		}
		run.alone = max(rec.Ended.Sub(rec.Sent), time.Millisecond)
		break
	}
	return remarks, nil
}

// newEdge starts at a load that the server could take one request at a time.
func (run *searchRun) newEdge() *search.Edge {
	bounds := run.cfg.Search
	e := &search.Edge{Start: 1, Min: 1, Max: cmp.Or(bounds.Max, maxLoad), Whole: true}
	switch run.judge.Result {
	case report.TotalMaxRatePerS:
		const fewestRequests = 2 // in a step
		e.Min, e.Whole = fewestRequests/bounds.Step.Seconds(), false
		e.Start = 1 / max(run.alone, time.Millisecond).Seconds() / float64(run.cfg.Serving.Turns)
	case report.TotalMaxTraceSpeed:
		e.Min, e.Whole = 1.0/64, false
	}
	if bounds.Min > 0 {
		e.Start, e.Min = bounds.Min, bounds.Min
	}
	return e
}

func (run *searchRun) search(ctx context.Context) error {
	f := &run.found
	f.Edge = run.newEdge()
	untimed := map[float64]int{} // steps that tare could not time, by load
	for load, more := f.Edge.Next(); more; load, more = f.Edge.Next() {
		if len(f.Steps) == maxSteps {
			f.Unfinished = fmt.Sprintf("%d steps did not settle it", maxSteps)
			return nil
		}
		if cfg := run.cfg; !runner.Fits(ctx, cfg.Serving.Rampup+cfg.Search.Step*3/2+4*run.alone) {
			f.Unfinished = "its time ran out"
			return nil
		}
		step, err := run.measure(ctx, load)
		if tooMuch, ok := errors.AsType[*beyondHarness](err); ok {
			step.Verdict, step.Why, untimed[load] = report.Inconclusive, tooMuch.Error(), 1
		} else if err != nil {
			return err
		}
		if step.Verdict != report.Inconclusive {
			f.Edge.Trials = append(f.Edge.Trials, step.Trial(f.Steps))
		}
		f.Steps = append(f.Steps, step)
		if step.Verdict != report.Inconclusive {
			continue
		}
		if untimed[load]++; untimed[load] > 1 && !run.stayBelow(load, step.Why) {
			return nil
		}
	}
	return nil
}

// stayBelow keeps the search under a load that tare could not time, and reports whether it can go on.
func (run *searchRun) stayBelow(load float64, why string) bool {
	f := &run.found
	passes, fails := f.Edge.Bounds()
	f.Ceiling = fmt.Sprintf("at %s %s", run.judge.Words(load), why)
	if load <= passes || !math.IsInf(fails, 1) {
		f.Unfinished = f.Ceiling
		return false
	}
	f.Edge.Max = passes
	return passes > 0
}

// beyondHarness is a load that this machine cannot send.
type beyondHarness struct{ error }

// at returns the settings of a step. A load that is tried again gets other arrivals and lengths.
func (run *searchRun) at(load float64) settings.Gates {
	cfg := run.cfg
	switch run.judge.Result {
	case report.TotalMaxConcurrency:
		cfg.Serving.Concurrency = new(int(load))
	case report.TotalMaxTraceSpeed:
		cfg.Serving.TraceSpeed = load
	default:
		cfg.Serving.Rate = load
	}
	for _, t := range run.found.Edge.Trials {
		if t.Load == load {
			cfg.Serving.Seed++
		}
	}
	return cfg
}

// measure takes one step. Those under way at its end finish, so the server has drained when it returns.
func (run *searchRun) measure(ctx context.Context, load float64) (regress.Step, error) {
	cfg := run.at(load)
	step := regress.Step{Load: load, Closed: run.judge.Result == report.TotalMaxConcurrency}
	if err := workload.CheckResources(cfg, 1, 1); err != nil {
		return step, &beyondHarness{err}
	}
	work, err := workload.NewServing(ctx, cfg, run.own, 0, 1)
	if err != nil {
		return step, err
	}
	defer work.Close()
	work.Loop = true
	one := newServingRun(cfg, run.sides, metrics.Candidate, work, run.journal)
	// The warm-up's request waits behind any that the server still holds after a time-out.
	if _, _, err := one.sizePrompts(ctx, run.sizes); err != nil {
		return step, err
	}
	one.pool.IsStep = true
	one.roundsBefore = len(run.found.Steps)
	one.watch = &stepWatch{Conn: one.conn(), cfg: cfg, planned: work.Requests(), alone: run.alone}
	if run.own != nil && !step.Closed {
		one.watch.planned = int(math.Ceil(load * cfg.Search.Step.Seconds()))
	}
	round, err := one.measureWithHost(ctx)
	if err != nil && !errors.Is(err, errStoppedEarly) {
		return step, err
	}
	run.pools = append(run.pools, one.pool)
	step.Summary, step.Standing, step.Flow, step.Host = one.summarize(), round.Pooled, one.pool.Flow(), round.Host
	step.Summary.Add(work.Remarks())
	if rounds := run.sides.pages(); len(rounds) > 0 {
		step.Summary.AddPages(rounds[len(rounds)-1:])
	}
	step.LateMS = one.pool.OwnP99(report.MetricReadyToDispatch) + one.pool.OwnP99(report.MetricDispatchToPickup)
	step.CutShort = one.watch.hopeless.Load() || err != nil
	return run.judge.JudgeStep(step, run.found.Steps), nil
}

// summarize returns the figures of the highest load that passed, or else of the last step, with the
// timeline and the server's own page over all steps.
func (run *searchRun) summarize() (s metrics.Summary) {
	f := run.found
	passes, _ := f.Edge.Bounds()
	if best := f.At(passes, report.Pass); best != nil {
		s = best.Summary
		switch run.judge.Result {
		case report.TotalMaxConcurrency:
			s.Totals.MaxConcurrency = &passes
		case report.TotalMaxTraceSpeed:
			s.Totals.MaxTraceSpeed, s.Totals.MaxRatePerS = &passes, s.Totals.RatePerS
		default:
			s.Totals.MaxRatePerS = &passes
		}
		s.Add(certification(run.cfg, s.Totals.PeakConcurrency))
	} else if len(f.Steps) > 0 {
		s = f.Steps[len(f.Steps)-1].Summary
	}
	s.Metrics = maps.Clone(s.Metrics)
	if len(run.pools) > 0 {
		s.SetTimeline(run.pools[0].FirstOutput(), metrics.FirstTokens(run.pools...))
	}
	return s
}
