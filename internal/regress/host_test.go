package regress_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
)

func hostIn(probeMS, pressure, stolen float64) []baseline.Host {
	return []baseline.Host{{ProbeMS: []float64{probeMS}, Pressure: []float64{pressure}, Stolen: stolen}}
}

var quiet = hostIn(0.4, 0.01, 0)

func TestASlowdownThatTheHostExplainsIsInconclusive(t *testing.T) {
	for name, c := range map[string]struct {
		before, now []baseline.Host
		ms          float64
		want        regress.Outcome
		says        string
	}{
		"a slower CPU":        {quiet, hostIn(0.6, 0.01, 0), 150, regress.Inconclusive, "its CPU took 1.50 times as long"},
		"pressure":            {quiet, hostIn(0.4, 0.5, 0), 190, regress.Inconclusive, "waited for a CPU 50% of the time, against 1%"},
		"stolen time":         {quiet, hostIn(0.4, 0.01, 0.4), 160, regress.Inconclusive, "stole 40%"},
		"more than that":      {quiet, hostIn(0.6, 0.01, 0), 300, regress.Fail, ""},
		"the same host":       {quiet, quiet, 150, regress.Fail, ""},
		"a faster host":       {hostIn(0.6, 0.5, 0), quiet, 150, regress.Fail, ""},
		"a released baseline": {nil, hostIn(0.6, 0.9, 0), 150, regress.Fail, ""},
		"no slowdown":         {quiet, hostIn(0.6, 0.9, 0), 100, regress.Pass, ""},
	} {
		g, r := ttft, rand.New(rand.NewPCG(1, 2))
		g.host = regress.HostChangeOf(c.before, c.now)
		res := g.run(g.baseline(cycle(100).contended(r)), cycle(c.ms).contended(r))
		assert.Equal(t, c.want, res.outcome, name)
		if c.says != "" {
			assert.Contains(t, res.finding.Fastest.Why, c.says, name)
		}

		trend := latency(100, 104, 97, 102, 99)
		trend.Host = g.host
		figure, _ := follow(trend, cycle(1.2*c.ms, 1.3*c.ms, 1.1*c.ms), 6)
		if c.ms > 100 {
			assert.Equal(t, c.want, figure.Outcome, "under load: "+name)
			assert.Contains(t, figure.Why, c.says, "under load: "+name)
		}
	}
}

func TestASteadyServerKeepsItsPlainLimitsOnAnyHost(t *testing.T) {
	g, r := ttft, rand.New(rand.NewPCG(1, 2))
	g.host = regress.HostChangeOf(quiet, hostIn(0.8, 1, 0.3))
	for ms, want := range map[float64]regress.Outcome{205: regress.Pass, 208: regress.Fail, 400: regress.Fail} {
		assert.Equal(t, want, g.run(g.baseline(cycle(200).sleeping(r)), cycle(ms).sleeping(r)).outcome, ms)
	}
}

func TestRecordingTakesMoreRoundsWhenInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		pressure, msPerRound float64
		rounds               int
		warning              string
	}{
		"quiet":      {0.02, 0, 5, ""},
		"tiny trend": {0.02, 0.1, 5, ""},
		"busy":       {0.8, 0, 10, "the host was busy: tasks waited for a CPU 80% of the time, so this baseline took 10 rounds instead of 5"},
		"warming up": {0.02, -4, 10, "the rounds trend: ttft_ms/1000 p50 went from 96 to 80"},
	} {
		run := writtenRun(check{Kind: report.TTFT})
		run.Baseline.Update = true
		rounds, d, err := runner.TTFTLoop(run.TTFT, func(_ context.Context, n int) (metrics.Sequence, error) {
			run.addRound(func(metrics.Step) clients.Record { return took(100+c.msPerRound*float64(n), new(0)) })
			round := run.rounds[n-1]
			for i := range round {
				round[i].Host = host.Reading{Probe: time.Millisecond, Pressure: c.pressure}
			}
			return round, nil
		}).Run(t.Context())
		assert.NoError(t, err, name)
		assert.Equal(t, report.Info, d.Verdict, name)
		assert.Len(t, rounds, c.rounds, name)
		assert.Len(t, run.Entry(rounds, nil).Host, c.rounds, name)
		assert.Equal(t, c.warning != "", len(d.Warnings) > 0, name)
		assert.Contains(t, strings.Join(d.Warnings, ""), c.warning, name)
		assert.True(t, slices.ContainsFunc(d.Notes, func(note string) bool { return strings.Contains(note, "this baseline will catch is") }), name)
	}
}
