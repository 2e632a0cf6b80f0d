package search

import (
	"io"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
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
	s.Requests = report.Requests{Scheduled: 200, OK: 200}
	s.Totals.ServerPreemptions = c.preempted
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

// foundAt returns a search in which a load passed, and 4% more failed as over says.
func foundAt(load float64, over stepped) *Search {
	s := byRate()
	for at, step := range map[float64]Step{load: healthy.step(), 1.04 * load: over.step()} {
		step.Load = at
		step = s.judge(step)
		s.Edge.Trials = append(s.Edge.Trials, s.trial(&step))
		s.Steps = append(s.Steps, step)
	}
	return s
}

func byRate() *Search {
	return &Search{Kind: ByRate, Edge: Edge{Start: 10, Min: 1, Max: 1000}, StepLength: 20 * time.Second, Limits: regress.Limits{ThroughputPct: 5}}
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
		d := foundAt(100, over).Decide()
		assert.Equal(t, stages.FindString(name), d.Stage)
		assert.Equal(t, stages.FindAllString(name, 1), stages.FindAllString(d.Notes[1], -1), d.Notes[1])
		assert.Contains(t, d.Notes[0], "the highest load is 100 requests/s; noise leaves a range from 100 to 104")
	}
}

func TestLatenessOfTareIsNotBlamedOnTheServer(t *testing.T) {
	assert.Equal(t, report.Inconclusive, byRate().judge(stepped{ttft: 600, tpot: 10, lateMS: 150}.step()).Verdict)
	assert.Equal(t, report.Fail, byRate().judge(stepped{ttft: 6000, tpot: 10, lateMS: 150}.step()).Verdict)
	assert.Equal(t, report.Pass, byRate().judge(stepped{ttft: 400, tpot: 10, lateMS: 150}.step()).Verdict)
}

func TestAClearFallOfTheHighestLoadFails(t *testing.T) {
	over := stepped{ttft: 900, tpot: 10}
	file := &baseline.File{Runs: []baseline.Run{{Series: foundAt(100, over).Result().Entry(nil).Series}}}
	against := func(load float64) *Search {
		s := foundAt(load, over)
		s.Baseline.File = file
		return s
	}
	for load, want := range map[float64]report.Verdict{200: report.Pass, 100: report.Pass, 91: report.Pass, 90: report.Fail, 50: report.Fail} {
		assert.Equal(t, want, against(load).Decide().Verdict, load)
	}
	claimed := *against(100).Decide().Gates[0].DetectablePct
	assert.Equal(t, report.Fail, against(100-claimed).Decide().Verdict)

	noisy := against(80)
	noisy.Edge.Trials = append(noisy.Edge.Trials, Trial{Load: 96, Passed: true}, Trial{Load: 99})
	assert.Regexp(t, `INCONCLUSIVE: 80 requests/s against 100 requests/s .*, but noise can take a search to 76.96`, noisy.Decide().Reasons[0])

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
		err := s.Run(func(float64, int) (Step, error) {
			if c.first != nil && len(s.Steps) == 0 {
				return *c.first, nil
			}
			return Step{}, abort.With(c.cause, io.EOF)
		})
		if c.want == "" {
			assert.Equal(t, c.cause, abort.Cause(err), name)
			continue
		}
		require.NoError(t, err, name)
		assert.Equal(t, c.want, s.Decide().Verdict, name)
	}
}
