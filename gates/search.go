package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/search"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/workload"
)

const searchIsOff = "set search.by to rate or concurrency to find the highest load that the server takes (TARE_SEARCH_BY=rate)"

func init() {
	register(report.Search, gate{about: "the highest load that the server takes within the objectives; needs search.by", job: searchJob})
}

func searchJob(c Check, cfg settings.Gates) runner.Job {
	const fewestSteps, usualSteps = 4, 16 // a run that confirms is as long as several
	job := runner.Job{Estimate: fewestSteps * cfg.Search.Step, Likely: usualSteps * cfg.Search.Step,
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
	search.Search
	first *serverLoad // which warms the server up, and has the settings of a step without its load
	own   Workload

	setLoad func(*config.Serving, float64)
	rounds  int             // that the steps have taken
	pools   []*metrics.Load // of those in the steady state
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
	run.Report.Steady = true
	loads, err := openLoad(ctx, run, cfg, own, 0, 1)
	if err != nil {
		return err
	}
	s := &searchRun{Search: search.Search{StepLength: cfg.Search.Step, Demand: cfg.Search.Demand, Limits: runner.LoadLimits(cfg)}, first: loads[metrics.Candidate], own: own}
	if slo := cfg.Serving.SLO; slo != (config.SLO{Percentile: slo.Percentile}) {
		s.Percentile = metrics.PercentileOf(slo)
	}
	sides := s.first.sides
	defer func() { // on the work that was sent, which may be an older baseline's
		sides.finish(run, searchKey(s.first.work, cfg))
		s.first.work.Close()
	}()
	if err := s.chooseKind(); err != nil {
		return err
	}
	group, err := sides.open(ctx, sides.order(1))
	if err != nil {
		return err
	}
	err = s.first.openGolden(ctx, run, func() (err error) {
		s.Baseline, err = run.OpenGolden("search-"+cfg.Serving.Pathway, sides.describe(&run.Report, searchKey(s.first.work, cfg)))
		return err
	})
	if err := cmp.Or(err, run.Golden.Require(s.SeriesNames())); err != nil {
		return err
	}
	work := s.first.work
	defer host.Settle(nil, work.Streams(), cfg.URL)()

	err = sides.watch(ctx, group, func(ctx context.Context) error {
		remarks, err := s.warmUp(ctx)
		run.Remarks.Add(remarks)
		if err != nil {
			return err
		}
		s.Measure = func(plan search.Plan) (search.Step, error) { return s.measure(ctx, plan) }
		s.TimeLeft = func() time.Duration { return runner.TimeLeft(ctx) }
		announce(ctx, s.Begin(cfg.Search.Min, cfg.Search.Max, cfg.Serving.Rampup))
		return s.Run()
	})
	run.Report.Rounds = s.Rows()
	summary, passed := s.Summary()
	if passed {
		summary.Add(certification(cfg, summary.Totals.PeakConcurrency))
	}
	if len(s.pools) > 0 {
		summary.SetLoadTimeline(s.pools...)
	}
	run.Summary = summary
	if err == nil {
		run.Decision = s.Decide()
		run.Entry = s.Entry(work.Sizes)
	}
	return err
}

// announce says how long a search is likely to take.
func announce(ctx context.Context, d time.Duration) {
	line := "the search will take about " + runner.Roughly(d)
	if !runner.Fits(ctx, d) {
		line += ", and its time limit leaves " + runner.Roughly(runner.TimeLeft(ctx))
	}
	progress.Say(ctx, line)
}

// chooseKind settles what the search raises.
func (s *searchRun) chooseKind() error {
	cfg, work := s.first.cfg, s.first.work
	switch {
	case work.HasOwnLoad():
		return errors.New("the workload sets its own load, so a search cannot: leave OpenLoop, Concurrency and Duration of its schedule unset")
	case cfg.Search.By == "concurrency" && work.Timed():
		return errors.New("this workload has times of its own: set search.by to rate, which finds the speed")
	case cfg.Search.By == "concurrency":
		s.Kind = search.ByUsers
		s.setLoad = func(serving *config.Serving, users float64) { serving.Concurrency = new(int(users)) }
	case work.Timed():
		s.Kind = search.BySpeed
		s.setLoad = func(serving *config.Serving, speed float64) { serving.TraceSpeed = speed }
	default:
		s.Kind = search.ByRate
		s.setLoad = func(serving *config.Serving, rate float64) { serving.Rate = rate }
	}
	return nil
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

// warmUp sizes the prompts, samples the traffic and times a usual request, from which the search starts.
func (s *searchRun) warmUp(ctx context.Context) (remark.List, error) {
	first, work := s.first, s.first.work
	remarks, err := first.warmUp(ctx, s.Baseline.Prompts())
	if err != nil {
		return remarks, err
	}
	if s.own != nil {
		work.SampleOwn(func(req clients.Request) clients.Record { return first.sendOne(ctx, req) })
	}
	if work.Pace == (workload.Pace{}) {
		first.measurePace(ctx, nil)
	}
	s.Traffic, s.Pace = work.Traffic(), cmp.Or(work.Pace, workload.Pace{First: s.StepLength / 10, Tokens: work.Traffic().Tokens})
	if s.Total == report.TotalMaxRatePerS && s.Traffic.Turns > 1 {
		s.Kind = search.BySessionRate
	}
	return remarks, context.Cause(ctx)
}

// measure takes one step. Its drain ends before it returns, so the next begins on an empty server.
func (s *searchRun) measure(ctx context.Context, plan search.Plan) (step search.Step, err error) {
	cfg, sides := s.first.cfg, s.first.sides
	s.setLoad(&cfg.Serving, plan.Load)
	cfg.Serving.Duration = plan.Length
	if !plan.FromEmpty || s.rounds > len(s.pools) { // the baseline's first step had the seed itself
		cfg.Serving.Seed += s.rounds // for other arrivals and lengths
	}
	if err := cmp.Or(runner.MustFit(ctx, cfg.Serving.Rampup+plan.Needs), workload.CheckResources(cfg, 1, 1)); err != nil {
		return step, err
	}
	work, err := s.first.work.NewStep(ctx, cfg, plan.Pace, search.ConfirmTimes*s.StepLength, plan.FromEmpty)
	if err != nil {
		return step, err
	}
	defer work.Close()
	progress.SoFar(ctx, plan.SoFar)
	if plan.Purpose == search.Confirming {
		progress.Say(ctx, fmt.Sprintf("a long run at %s takes about %s; if it fails, a lower one follows", s.Words(plan.Load), runner.Roughly(plan.Needs)))
	}
	if plan.Rest > 0 {
		progress.Begin(ctx, "waiting for a rate limit to recover", 0)
		_ = clock.Clock{Portable: true}.SleepUntil(ctx, clock.Now().Add(plan.Rest)) // the next request finds an ended ctx
	}
	one := newServerLoad(cfg, sides, metrics.Candidate, work, s.first.journal)
	// The warm-up's request waits behind any that the server still holds after a time-out.
	if _, _, err := one.sizePrompts(ctx, s.first.work.Sizes); err != nil {
		return step, err
	}
	one.pool.IsStep = true
	one.roundsBefore = s.rounds
	s.rounds++
	one.label = fmt.Sprintf("step %d, %s", s.rounds, s.Words(plan.Load))
	one.watch = s.NewWatch(plan, cfg.Serving.SLO)
	round, err := one.measureWithHost(ctx)
	if err != nil && !errors.Is(err, errStoppedEarly) {
		return step, err
	}

	if !plan.FromEmpty {
		s.pools = append(s.pools, one.pool)
	}
	step = search.Step{
		Summary: one.summarize(), Pooled: round.Pooled, Flow: one.pool.Flow(), Host: round.Host, Number: s.rounds,
		LateMS: one.pool.OwnP99(report.MetricReadyToDispatch) + one.pool.OwnP99(report.MetricDispatchToPickup), CutShort: one.watch.Why(),
	}
	if err != nil {
		step.CutShort = "requests timed out"
	}
	step.Add(work.Remarks())
	if rounds := sides.pages(); len(rounds) > 0 {
		step.AddPages(rounds[len(rounds)-1:])
	}
	return step, nil
}
