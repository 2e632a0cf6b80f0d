package regress_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/search"
)

// A stepped server has these figures at some load.
type stepped struct {
	ttft, tpot, reading float64 // ms
	waiting, preempted  *float64
	flow                metrics.Flow
	lateMS              float64
}

func (c stepped) judged(j regress.Search, load float64) regress.Step {
	flat := func(v float64) report.Metric { return report.Summarize([]float64{v}) }
	s := regress.Step{Load: load, Flow: c.flow, LateMS: c.lateMS}
	s.Summary.Requests = report.Requests{Scheduled: 200, OK: 200}
	s.Summary.Totals.ServerPreemptions = c.preempted
	s.Summary.Metrics = map[string]report.Metric{
		report.MetricTTFT: flat(c.ttft), report.MetricTPOT: flat(c.tpot), report.MetricE2E: flat(c.ttft + 100*c.tpot), report.MetricServerPrompt: flat(c.reading),
	}
	if c.waiting != nil {
		s.Summary.Metrics[report.MetricServerWaiting] = flat(*c.waiting)
	}
	s.Standing = metrics.Standing{Requests: s.Summary.Requests, Objectives: []metrics.Objective{
		{Metric: report.MetricTTFT, Stat: "p99", Value: &c.ttft, Limit: 500 * time.Millisecond},
		{Metric: report.MetricTPOT, Stat: "p99", Value: &c.tpot, Limit: 50 * time.Millisecond},
	}}
	return j.JudgeStep(s, nil)
}

var healthy = stepped{ttft: 50, tpot: 10, reading: 40}

// foundAt returns a search in which a load passed, and 4% more failed as over says.
func foundAt(j regress.Search, load float64, over stepped) regress.Found {
	f := regress.Found{Edge: &search.Edge{}}
	for _, s := range []regress.Step{healthy.judged(j, load), over.judged(j, 1.04*load)} {
		f.Steps = append(f.Steps, s)
		f.Edge.Trials = append(f.Edge.Trials, s.Trial(nil))
	}
	return f
}

func byRate() regress.Search {
	return regress.Search{Limits: runner.LoadLimits(defaults()), Step: 20 * time.Second, Result: report.TotalMaxRatePerS}
}

func TestOneSentenceSaysWhatGaveWay(t *testing.T) {
	stages := regexp.MustCompile(`queue|prefill|decode|cache`)
	for name, over := range map[string]stepped{
		"queue":                      {ttft: 900, tpot: 11, reading: 45},
		"queue, by its page":         {ttft: 900, tpot: 11, waiting: new(30.0)},
		"queue, under the objective": {ttft: 400, tpot: 10, flow: metrics.Flow{OfferedPerS: 104, BusyPerS: 100, EarlyMS: 1000, LateMS: 1400}},
		"prefill":                    {ttft: 900, tpot: 11, reading: 800},
		"prefill, by its page":       {ttft: 900, tpot: 11, waiting: new(0.0)},
		"decode":                     {ttft: 70, tpot: 60},
		"cache":                      {ttft: 900, tpot: 60, preempted: new(12.0)},
	} {
		d := byRate().Decide(foundAt(byRate(), 100, over))
		assert.Equal(t, stages.FindAllString(name, 1), stages.FindAllString(d.Notes[1], -1), d.Notes[1])
		assert.Contains(t, d.Notes[0], "the highest load is 100 requests/s; noise leaves a range from 100 to 104")
	}
}

func TestLatenessOfTareIsNotBlamedOnTheServer(t *testing.T) {
	assert.Equal(t, report.Inconclusive, stepped{ttft: 600, tpot: 10, lateMS: 150}.judged(byRate(), 9).Verdict)
	assert.Equal(t, report.Fail, stepped{ttft: 6000, tpot: 10, lateMS: 150}.judged(byRate(), 9).Verdict)
	assert.Equal(t, report.Pass, stepped{ttft: 400, tpot: 10, lateMS: 150}.judged(byRate(), 9).Verdict)
}

func TestAClearFallOfTheHighestLoadFails(t *testing.T) {
	j, over := byRate(), stepped{ttft: 900, tpot: 10}
	j.Baseline.File = &baseline.File{Runs: []baseline.Run{{Series: j.Entry(foundAt(j, 100, over), nil).Series}}}
	for load, want := range map[float64]report.Verdict{200: report.Pass, 100: report.Pass, 91: report.Pass, 90: report.Fail, 50: report.Fail} {
		assert.Equal(t, want, j.Decide(foundAt(j, load, over)).Verdict, load)
	}
	claimed := *j.Decide(foundAt(j, 100, over)).Gates[0].DetectablePct
	assert.Equal(t, report.Fail, j.Decide(foundAt(j, 100-claimed, over)).Verdict)

	noisy := foundAt(j, 80, over)
	noisy.Edge.Trials = append(noisy.Edge.Trials, search.Trial{Load: 96, Passed: true}, search.Trial{Load: 99})
	assert.Contains(t, j.Decide(noisy).Reasons[0], "INCONCLUSIVE: 80 against 100 (-20.0%, limit 90.48), but noise leaves a range up to 99")

	unfinished := foundAt(j, 100, over)
	unfinished.Unfinished = "its time ran out"
	assert.Equal(t, report.Inconclusive, j.Decide(unfinished).Verdict)
}
