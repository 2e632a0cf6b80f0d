package search

import (
	"io"
	"math"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/workload"
)

// A stepped server has these figures at some load.
type stepped struct {
	ttft, tpot, reading float64 // ms
	waiting, preempted  *float64
	flow                metrics.Flow
	lateMS              float64
}

func (c stepped) step() Step {
	flat := func(v float64) report.Metric { return report.Summarize([]float64{v}) }
	s := Step{Flow: c.flow, LateMS: c.lateMS}
	s.Requests = report.Requests{Scheduled: 5000, OK: 5000}
	s.Totals.ServerPreemptions, s.Totals.RequestsPerS = c.preempted, new(100.0)
	s.Metrics = map[string]report.Metric{
		report.MetricTTFT: flat(c.ttft), report.MetricTPOT: flat(c.tpot), report.MetricE2E: flat(c.ttft + 100*c.tpot), report.MetricServerPrompt: flat(c.reading),
	}
	if c.waiting != nil {
		s.Metrics[report.MetricServerWaiting] = flat(*c.waiting)
	}
	s.Pooled = metrics.Pooled{Requests: s.Requests, Objectives: []metrics.Objective{
		{Metric: report.MetricTTFT, Stat: "p99", Value: &c.ttft, Limit: 500 * time.Millisecond},
		{Metric: report.MetricTPOT, Stat: "p99", Value: &c.tpot, Limit: 50 * time.Millisecond},
	}}
	return s
}

var healthy = stepped{ttft: 50, tpot: 10, reading: 40}

// foundAt returns a search of a server that takes a load, and fails any higher one as over says.
func foundAt(load float64, over stepped) *Search {
	s := byRate()
	s.Edge.Start = load
	s.Measure = func(p Plan) (Step, error) {
		if p.Load > load {
			return over.step(), nil
		}
		return healthy.step(), nil
	}
	_ = s.Run() // Measure has no error
	return s
}

func byRate() *Search {
	return &Search{
		Kind: ByRate, Edge: Edge{Start: 10, Min: 1, Max: 1000}, StepLength: 20 * time.Second, Limits: regress.Limits{ThroughputPct: 5},
		Traffic: &workload.Traffic{Turns: 1, Tokens: 100}, Pace: workload.Pace{First: time.Second, Tokens: 100}, TimeLeft: func() time.Duration { return time.Hour },
	}
}

func TestOneSentenceSaysWhatGaveWay(t *testing.T) {
	stages := regexp.MustCompile(`queue|prefill|decode|cache`)
	for name, over := range map[string]stepped{
		"queue":                      {ttft: 900, tpot: 11, reading: 45},
		"queue, by its page":         {ttft: 900, tpot: 11, waiting: new(30.0)},
		"queue, under the objective": {ttft: 400, tpot: 10, flow: metrics.Flow{OfferedPerS: 104, EarlyMS: 1000, LateMS: 1500, SendingMS: 20000, Requests: 5000, Turns: 1}},
		"prefill":                    {ttft: 900, tpot: 11, reading: 800},
		"prefill, by its page":       {ttft: 900, tpot: 11, waiting: new(0.0)},
		"decode":                     {ttft: 70, tpot: 60},
		"cache":                      {ttft: 900, tpot: 60, preempted: new(12.0)},
	} {
		d := foundAt(100, over).Decide()
		assert.Equal(t, stages.FindString(name), d.Stage)
		assert.Equal(t, stages.FindAllString(name, 1), stages.FindAllString(d.Notes[1], -1), d.Notes[1])
		assert.Contains(t, d.Notes[0], "the highest load is 100 requests/s, with a 90% interval from 9")
	}
}

func TestLatenessOfTareIsNotBlamedOnTheServer(t *testing.T) {
	assert.Equal(t, report.Inconclusive, byRate().judge(stepped{ttft: 600, tpot: 10, lateMS: 150}.step()).Verdict)
	assert.Equal(t, report.Fail, byRate().judge(stepped{ttft: 6000, tpot: 10, lateMS: 150}.step()).Verdict)
	assert.Equal(t, report.Pass, byRate().judge(stepped{ttft: 400, tpot: 10, lateMS: 150}.step()).Verdict)
}

func TestAFigureThatImprovedIsNotBlamed(t *testing.T) {
	over := stepped{ttft: 40, tpot: 9}.step()
	over.Metrics[report.MetricE2E] = report.Summarize([]float64{9000}) // of longer answers
	assert.Empty(t, regress.Bottleneck(healthy.step().Summary, over.Summary, []report.Gate{{Metric: report.MetricTPOT, Result: report.Fail}}).Stage)
}

func TestOnlyTheLongStepDecidesAndLowerOnesDrawTheCurve(t *testing.T) {
	s := byRate()
	s.Demand = 500
	s.Measure = func(p Plan) (Step, error) {
		if p.Load > 100 || p.Load > 85 && p.Length > time.Minute {
			return stepped{ttft: 900, tpot: 10}.step(), nil
		}
		return healthy.step(), nil
	}
	require.NoError(t, s.Run())
	summary, _ := s.Summary()
	totals := summary.Totals
	assert.InDelta(t, 81, *totals.MaxRatePerS, 4)
	assert.True(t, *totals.MaxLoadLow <= 85 && 85 <= *totals.MaxLoadHigh, "%v to %v", *totals.MaxLoadLow, *totals.MaxLoadHigh)
	assert.InDelta(t, math.Ceil(500 / *totals.MaxRatePerS), *totals.Replicas, 0)
	onTheCurve := slices.DeleteFunc(slices.Clone(s.Steps), func(step Step) bool { return step.Load < 25 || step.Load > 75 })
	assert.GreaterOrEqual(t, len(onTheCurve), 3)
	assert.Regexp(t, `^PASS at 10, 40, .*; FAIL at .*160$`, s.Steps[len(s.Steps)-1].SoFar)
}

func TestTheBurstOfARateLimitRaisesNoResult(t *testing.T) {
	s := byRate()
	s.Edge.Max = 40
	s.Measure = func(p Plan) (Step, error) {
		step := healthy.step()
		if refused := int((p.Load-20)*p.Length.Seconds()) - 1200; refused > 0 {
			step.Requests.Failed, step.Requests.OK = refused, step.Requests.OK-refused
			step.Requests.Failures = []report.Failure{{Cause: metrics.CauseRateLimit, Count: refused}}
			step.Pooled.Requests, step.Flow.AllowedPerS = step.Requests, 20
		}
		return step, nil
	}
	require.NoError(t, s.Run())
	d := s.Decide()
	assert.InDelta(t, 19.5, *d.Gates[0].Value, 0.5)
	assert.Equal(t, report.StageRateLimit, d.Stage)
}

func TestAServerWhoseSpeedChangesIsNamed(t *testing.T) {
	assert.Empty(t, foundAt(100, stepped{ttft: 900, tpot: 40}).Decide().Warnings)
	s := foundAt(100, stepped{ttft: 900, tpot: 10})
	s.Steps[0].Metrics[report.MetricTPOT] = report.Summarize([]float64{20})
	assert.Regexp(t, "speed changed during the search.* 20 ms .* and 10 in", s.Decide().Warnings)
}

func TestAClearFallOfTheHighestLoadFails(t *testing.T) {
	over := stepped{ttft: 900, tpot: 10}
	file := &baseline.File{Runs: []baseline.Run{{Series: foundAt(100, over).Entry(nil).Series, Steady: true}}}
	against := func(load float64) *Search {
		s := foundAt(load, over)
		s.Baseline.File = file
		return s
	}
	for load, want := range map[float64]report.Verdict{200: report.Pass, 100: report.Pass, 92: report.Pass, 85: report.Fail, 50: report.Fail} {
		assert.Equal(t, want, against(load).Decide().Verdict, load)
	}
	claimed := *against(100).Decide().Gates[0].DetectablePct
	assert.Equal(t, report.Fail, against(math.Floor(100-claimed)).Decide().Verdict)

	noisy := against(85)
	noisy.Edge.Trials = append(noisy.Edge.Trials, Trial{Load: 110, Passed: true, Blur: 0.01}, Trial{Load: 115, Blur: 0.01})
	noisy.Edge.Trials = slices.DeleteFunc(noisy.Edge.Trials, func(t Trial) bool { return !t.Passed && t.Load < 100 })
	assert.Regexp(t, `INCONCLUSIVE: 85 requests/s against 100 requests/s .*, but noise can take a search to`, noisy.Decide().Reasons)

	fewerTokens := against(100)
	fewerTokens.best().Totals.RequestsPerS = new(50.0)
	assert.Regexp(t, `requests_per_s is FAIL`, fewerTokens.Decide().Reasons)

	unfinished := against(100)
	unfinished.unfinished = "its time ran out"
	assert.Equal(t, report.Inconclusive, unfinished.Decide().Verdict)
}

func TestASearchThatIsCutShort(t *testing.T) {
	refusing := healthy.step()
	refusing.Requests = report.Requests{Scheduled: 200, Failed: 200}
	refusing.Pooled.Requests = refusing.Requests
	for name, c := range map[string]struct {
		first *Step // nil if it cannot be taken
		cause report.AbortCause
		want  report.Verdict // empty for an abort
	}{
		"no time for the first step":  {nil, report.AbortTimeLimit, ""},
		"no room for the first step":  {nil, report.AbortHost, ""},
		"no time for the second":      {new(healthy.step()), report.AbortTimeLimit, report.Inconclusive},
		"no room for the second":      {new(healthy.step()), report.AbortHost, report.Inconclusive},
		"a crash in the second":       {new(healthy.step()), report.AbortServerExited, ""},
		"no time after a slow step":   {new(stepped{ttft: 900, tpot: 10}.step()), report.AbortTimeLimit, report.Inconclusive},
		"no time after only refusals": {&refusing, report.AbortTimeLimit, report.Fail},
	} {
		s := byRate()
		s.Measure = func(Plan) (Step, error) {
			if c.first != nil && len(s.Steps) == 0 {
				return *c.first, nil
			}
			return Step{}, abort.With(c.cause, io.EOF)
		}
		err := s.Run()
		if c.want == "" {
			assert.Equal(t, c.cause, abort.Cause(err), name)
			continue
		}
		require.NoError(t, err, name)
		assert.Equal(t, c.want, s.Decide().Verdict, name)
	}
}
