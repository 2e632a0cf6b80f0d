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
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/search"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

const (
	searchIsOff = "set search.by to rate or concurrency to find the highest load that the server takes (TARE_SEARCH_BY=rate)"

	maxSteps = 40
	maxLoad  = 1e7
)

func init() {
	register(report.Search, gate{about: "the highest load that the server takes within the objectives; needs search.by", job: searchJob})
}

func searchJob(c Check, cfg settings.Gates) runner.Job {
	const fewestSteps = 4
	job := runner.Job{Estimate: fewestSteps * cfg.Search.Step,
		Measure: func(ctx context.Context, run *runner.Run) error { return measureSearch(ctx, run, cfg, c.Workload) }}
	switch {
	case cfg.Search.By == "":
		job.Skip = searchIsOff
	case isShard(cfg):
		job.Skip = "shard.count is above 1: each step of a search follows from the one before, on one machine"
	}
	return job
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

func measureSearch(ctx context.Context, run *runner.Run, cfg settings.Gates, own Workload) error {
	if cfg.Search.By == "" {
		return errors.New(searchIsOff)
	}
	cfg, remarks := stepSettings(cfg)
	run.Remarks.Add(remarks)
	loads, err := openLoad(ctx, run, cfg, own, 0, 1)
	if err != nil {
		return err
	}
	first := loads[metrics.Candidate]
	defer first.work.Close()
	key := searchKey(first.work, cfg)
	defer first.sides.finish(run, key)
	s := &searchRun{cfg: cfg, own: own, sides: first.sides, journal: first.journal}
	s.judge = regress.Search{Limits: runner.LoadLimits(cfg), Step: cfg.Search.Step, Sessions: cfg.Serving.Turns > 1}
	s.judge.Result, err = resultOf(cfg, first.work)
	if err != nil {
		return err
	}
	group, err := s.sides.open(ctx, s.sides.order(1))
	if err != nil {
		return err
	}
	aliases := s.sides.describe(&run.Report, key)
	s.judge.Baseline, err = run.OpenGolden("search-"+cfg.Serving.Pathway, aliases)
	if err := cmp.Or(err, run.Golden.Require(s.judge.SeriesNames())); err != nil {
		return err
	}
	defer host.Settle(nil, first.work.Streams(), cfg.URL)()

	err = s.sides.watch(ctx, group, func(ctx context.Context) error {
		remarks, err := s.warmUp(ctx, first)
		run.Remarks.Add(remarks)
		if err != nil {
			return err
		}
		return s.search(ctx)
	})
	for i := range s.found.Steps {
		run.Report.Rounds = append(run.Report.Rounds, s.judge.Row(&s.found.Steps[i], i+1))
	}
	if len(s.found.Steps) > 0 {
		run.Summary = s.summarize()
	}
	if err == nil {
		run.Decision = s.judge.Decide(s.found)
		run.Entry = s.judge.Entry(s.found, s.sizes)
	}
	return err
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

// searchKey names a workload at no load in particular, and all else that changes the result of its search.
func searchKey(work *workload.Serving, cfg settings.Gates) map[string]string {
	key, s := work.Key(), cfg.Serving
	delete(key, "num_requests")
	if s.Concurrency == nil {
		delete(key, "concurrency")
	}
	key["search"] = "by " + cfg.Search.By
	if cfg.Search.By == "rate" && !work.Timed() {
		key["search"] += ", " + strings.Replace(s.Arrival, "gamma", "poisson", 1)
	}
	key["objectives"] = fmt.Sprintf("ttft %v, tpot %v, itl %v, e2e %v, at p%g; failures %g",
		s.SLO.TTFT, s.SLO.TPOT, s.SLO.ITL, s.SLO.E2E, metrics.PercentileOf(s.SLO), s.MaxFailedFraction)
	return key
}

// warmUp sizes the prompts, and times one request, from which the search starts.
func (s *searchRun) warmUp(ctx context.Context, first *serverLoad) (remark.List, error) {
	work := first.work
	remarks, err := first.warmUp(ctx, s.judge.Baseline.Prompts())
	if err != nil {
		return remarks, err
	}
	s.sizes = work.Sizes
	for session := range work.Schedule(0).Sessions {
		rec, err := first.conn().Probe(ctx, session.First)
		if err != nil && !target.IsTransient(err) {
			return remarks, err
		}
		s.alone = max(rec.Ended.Sub(rec.Sent), time.Millisecond)
		break
	}
	return remarks, nil
}

// newEdge starts at a load that the server could take one request at a time.
func (s *searchRun) newEdge() *search.Edge {
	bounds := s.cfg.Search
	e := &search.Edge{Start: 1, Min: 1, Max: cmp.Or(bounds.Max, maxLoad), Whole: true}
	switch s.judge.Result {
	case report.TotalMaxRatePerS:
		const fewestRequests = 2 // in a step
		e.Min, e.Whole = fewestRequests/bounds.Step.Seconds(), false
		e.Start = 1 / max(s.alone, time.Millisecond).Seconds() / float64(s.cfg.Serving.Turns)
	case report.TotalMaxTraceSpeed:
		e.Min, e.Whole = 1.0/64, false
	}
	if bounds.Min > 0 {
		e.Start, e.Min = bounds.Min, bounds.Min
	}
	return e
}

func (s *searchRun) search(ctx context.Context) error {
	f := &s.found
	f.Edge = s.newEdge()
	untimed := map[float64]int{} // steps that tare could not time, by load
	for load, more := f.Edge.Next(); more; load, more = f.Edge.Next() {
		if len(f.Steps) == maxSteps {
			f.Unfinished = fmt.Sprintf("%d steps did not settle it", maxSteps)
			return nil
		}
		if cfg := s.cfg; !runner.Fits(ctx, cfg.Serving.Rampup+cfg.Search.Step*3/2+4*s.alone) {
			f.Unfinished = "its time ran out"
			return nil
		}
		step, err := s.measure(ctx, load)
		if abort.Cause(err) == report.AbortHost {
			step.Verdict, step.Why, untimed[load] = report.Inconclusive, err.Error(), 1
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
		if untimed[load]++; untimed[load] > 1 && !s.stayBelow(load, step.Why) {
			return nil
		}
	}
	return nil
}

// stayBelow keeps the search under a load that tare could not time, and reports whether it can go on.
func (s *searchRun) stayBelow(load float64, why string) bool {
	f := &s.found
	passes, fails := f.Edge.Bounds()
	f.Ceiling = fmt.Sprintf("at %s %s", s.judge.Words(load), why)
	if load <= passes || !math.IsInf(fails, 1) {
		f.Unfinished = f.Ceiling
		return false
	}
	f.Edge.Max = passes
	return passes > 0
}

// at returns the settings of a step. A load that is tried again gets other arrivals and lengths.
func (s *searchRun) at(load float64) settings.Gates {
	cfg := s.cfg
	switch s.judge.Result {
	case report.TotalMaxConcurrency:
		cfg.Serving.Concurrency = new(int(load))
	case report.TotalMaxTraceSpeed:
		cfg.Serving.TraceSpeed = load
	default:
		cfg.Serving.Rate = load
	}
	for _, t := range s.found.Edge.Trials {
		if t.Load == load {
			cfg.Serving.Seed++
		}
	}
	return cfg
}

// measure takes one step. Those under way at its end finish, so the server has drained when it returns.
func (s *searchRun) measure(ctx context.Context, load float64) (regress.Step, error) {
	cfg := s.at(load)
	step := regress.Step{Load: load, Closed: s.judge.Result == report.TotalMaxConcurrency}
	if err := workload.CheckResources(cfg, 1, 1); err != nil {
		return step, err
	}
	work, err := workload.NewServing(ctx, cfg, s.own, 0, 1)
	if err != nil {
		return step, err
	}
	defer work.Close()
	work.Loop = true
	one := newServerLoad(cfg, s.sides, metrics.Candidate, work, s.journal)
	// The warm-up's request waits behind any that the server still holds after a time-out.
	if _, _, err := one.sizePrompts(ctx, s.sizes); err != nil {
		return step, err
	}
	one.pool.IsStep = true
	one.roundsBefore = len(s.found.Steps)
	one.watch = &stepWatch{Conn: one.conn(), cfg: cfg, planned: work.Requests(), alone: s.alone}
	if s.own != nil && !step.Closed {
		one.watch.planned = int(math.Ceil(load * cfg.Search.Step.Seconds()))
	}
	round, err := one.measureWithHost(ctx)
	if err != nil && !errors.Is(err, errStoppedEarly) {
		return step, err
	}
	s.pools = append(s.pools, one.pool)
	step.Summary, step.Standing, step.Flow, step.Host = one.summarize(), round.Pooled, one.pool.Flow(), round.Host
	step.Summary.Add(work.Remarks())
	if rounds := s.sides.pages(); len(rounds) > 0 {
		step.Summary.AddPages(rounds[len(rounds)-1:])
	}
	step.LateMS = one.pool.OwnP99(report.MetricReadyToDispatch) + one.pool.OwnP99(report.MetricDispatchToPickup)
	step.CutShort = one.watch.hopeless.Load() || err != nil
	return s.judge.JudgeStep(step, s.found.Steps), nil
}

// summarize returns the figures of the highest load that passed, or else of the last step, with the
// timeline and the server's own page over all steps.
func (s *searchRun) summarize() (sum metrics.Summary) {
	f := s.found
	passes, _ := f.Edge.Bounds()
	if best := f.At(passes, report.Pass); best != nil {
		sum = best.Summary
		switch s.judge.Result {
		case report.TotalMaxConcurrency:
			sum.Totals.MaxConcurrency = &passes
		case report.TotalMaxTraceSpeed:
			sum.Totals.MaxTraceSpeed, sum.Totals.MaxRatePerS = &passes, sum.Totals.RatePerS
		default:
			sum.Totals.MaxRatePerS = &passes
		}
		sum.Add(certification(s.cfg, sum.Totals.PeakConcurrency))
	} else if len(f.Steps) > 0 {
		sum = f.Steps[len(f.Steps)-1].Summary
	}
	sum.Metrics = maps.Clone(sum.Metrics)
	if len(s.pools) > 0 {
		sum.SetTimeline(s.pools[0].FirstOutput(), metrics.FirstTokens(s.pools...))
	}
	return sum
}
