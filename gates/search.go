package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/search"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

const searchIsOff = "set search.by to rate or concurrency to find the highest load that the server takes (TARE_SEARCH_BY=rate)"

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
	search.Search
	first *serverLoad // which warms the server up, and has the settings of a step without its load
	own   Workload

	setLoad func(*config.Serving, float64)
	alone   time.Duration   // that one request takes
	pools   []*metrics.Load // of the steps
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
	s := &searchRun{Search: search.Search{StepLength: cfg.Search.Step, Limits: runner.LoadLimits(cfg)}, first: loads[metrics.Candidate], own: own}
	sides, work := s.first.sides, s.first.work
	defer work.Close()
	key := searchKey(work, cfg)
	defer sides.finish(run, key)
	if err := s.chooseKind(); err != nil {
		return err
	}
	group, err := sides.open(ctx, sides.order(1))
	if err != nil {
		return err
	}
	aliases := sides.describe(&run.Report, key)
	s.Baseline, err = run.OpenGolden("search-"+cfg.Serving.Pathway, aliases)
	if err := cmp.Or(err, run.Golden.Require(s.Result().SeriesNames())); err != nil {
		return err
	}
	defer host.Settle(nil, work.Streams(), cfg.URL)()

	err = sides.watch(ctx, group, func(ctx context.Context) error {
		remarks, err := s.warmUp(ctx)
		run.Remarks.Add(remarks)
		if err != nil {
			return err
		}
		s.Edge = s.newEdge()
		return s.Run(func(load float64, tries int) (search.Step, error) { return s.measure(ctx, load, tries) })
	})
	run.Report.Rounds = s.Rows()
	summary, passed := s.Summary()
	if passed {
		summary.Add(certification(cfg, summary.Totals.PeakConcurrency))
	}
	if len(s.pools) > 0 {
		summary.SetTimeline(s.pools[0].FirstOutput(), metrics.FirstTokens(s.pools...))
	}
	run.Summary = summary
	if err == nil {
		run.Decision = s.Decide()
		run.Entry = s.Result().Entry(work.Sizes)
	}
	return err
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
		if cfg.Serving.Turns > 1 {
			s.Kind = search.BySessionRate
		}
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

// warmUp sizes the prompts, and times one request, from which the search starts.
func (s *searchRun) warmUp(ctx context.Context) (remark.List, error) {
	first := s.first
	remarks, err := first.warmUp(ctx, s.Baseline.Prompts())
	if err != nil {
		return remarks, err
	}
	for session := range first.work.Schedule(0).Sessions {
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
func (s *searchRun) newEdge() search.Edge {
	const (
		maxLoad        = 1e7
		slowestSpeed   = 1.0 / 64
		fewestRequests = 2 // in a step
	)
	cfg := s.first.cfg
	e := search.Edge{Start: 1, Min: 1, Max: cmp.Or(cfg.Search.Max, maxLoad), Whole: s.Closed}
	switch {
	case cfg.Search.Min > 0:
		e.Start, e.Min = cfg.Search.Min, cfg.Search.Min
	case s.first.work.Timed():
		e.Min = slowestSpeed
	case !s.Closed:
		e.Min = fewestRequests / s.StepLength.Seconds()
		e.Start = 1 / max(s.alone, time.Millisecond).Seconds() / float64(cfg.Serving.Turns)
	}
	return e
}

// measure takes one step. Those under way at its end finish, so the server has drained when it returns.
func (s *searchRun) measure(ctx context.Context, load float64, tries int) (step search.Step, err error) {
	cfg, sides := s.first.cfg, s.first.sides
	s.setLoad(&cfg.Serving, load)
	cfg.Serving.Seed += tries // for other arrivals and lengths
	needed := cfg.Serving.Rampup + s.StepLength*3/2 + 4*s.alone
	if err := cmp.Or(runner.MustFit(ctx, needed), workload.CheckResources(cfg, 1, 1)); err != nil {
		return step, err
	}
	work, err := workload.NewServing(ctx, cfg, s.own, 0, 1)
	if err != nil {
		return step, err
	}
	defer work.Close()
	work.Loop = true
	one := newServerLoad(cfg, sides, metrics.Candidate, work, s.first.journal)
	// The warm-up's request waits behind any that the server still holds after a time-out.
	if _, _, err := one.sizePrompts(ctx, s.first.work.Sizes); err != nil {
		return step, err
	}
	one.pool.IsStep = true
	one.roundsBefore = len(s.Steps)
	one.watch = &search.Watch{
		Client: one.conn(), Length: s.StepLength, SLO: cfg.Serving.SLO, FailedFraction: s.Limits.FailedFraction,
		Planned: work.Requests(), Alone: s.alone,
	}
	if s.own != nil && !s.Closed {
		one.watch.Planned = int(math.Ceil(load * s.StepLength.Seconds()))
	}
	round, err := one.measureWithHost(ctx)
	if err != nil && !errors.Is(err, errStoppedEarly) {
		return step, err
	}

	s.pools = append(s.pools, one.pool)
	step = search.Step{
		Summary: one.summarize(), Pooled: round.Pooled, Flow: one.pool.Flow(), Host: round.Host,
		LateMS:   one.pool.OwnP99(report.MetricReadyToDispatch) + one.pool.OwnP99(report.MetricDispatchToPickup),
		CutShort: one.watch.CutShort() || err != nil,
	}
	step.Add(work.Remarks())
	if rounds := sides.pages(); len(rounds) > 0 {
		step.AddPages(rounds[len(rounds)-1:])
	}
	return step, nil
}
