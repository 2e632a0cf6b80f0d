package regress_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/regress"
)

// inRounds gives every request of a round the same time.
func inRounds(ms ...float64) server {
	var all []float64
	for _, v := range ms {
		all = append(all, slices.Repeat([]float64{v}, 12)...)
	}
	return cycle(all...)
}

func TestASteadyServerIsHeldToThePlainLimits(t *testing.T) {
	for _, c := range []struct {
		name          string
		before, after []float64
		want          report.Verdict
	}{
		{"equal to both limits", []float64{800, 800, 900}, []float64{824, 824, 945}, pass},
		{"over, by what a launch can differ", []float64{800, 800, 900}, []float64{825, 825, 945}, unsure},
		{"median over", []float64{800, 800, 900}, []float64{830, 830, 945}, fail},
		{"p90 over", []float64{800, 800, 900}, []float64{800, 800, 954}, fail},
		{"equal to the floor", []float64{30}, []float64{32}, pass},
		{"over the floor", []float64{30}, []float64{32.1}, fail},
		{"a limit that floats round down", []float64{70.1}, []float64{72.203}, pass},
		{"a floor that floats round down", []float64{0.28}, []float64{2.28}, pass},
		{"only the fastest is slower", []float64{700, 800, 900}, []float64{800, 800, 900}, pass},
		{"most but not all are slower", []float64{100}, []float64{100, 104, 104}, fail},
		{"faster", []float64{100}, []float64{50}, pass},
	} {
		for _, repeats := range []int{3, 12, 198} {
			g := newGate(report.TTFT).withRepeats(repeats).recorded(cycle(c.before...))
			assert.Equal(t, c.want, g.verdict(cycle(c.after...)), "%s, %d repeats", c.name, repeats)
		}
	}
}

func TestAGateGivesBothSidesAndTheChange(t *testing.T) {
	rounds, d := newGate(report.TTFT).recorded(cycle(800, 800, 900)).run(cycle(600, 600, 1170))
	assert.Len(t, rounds, 3)
	assert.Equal(t, []string{"at 1000 tokens: ttft_ms/1000 p90 is FAIL: 1170 ms against 900 ms (+30.0%, interval +25.3% to +34.8%, limit +5.0%) over 3 rounds"}, d.Reasons)
	p90 := gateOf(d, "ttft_ms/1000 p90")
	assert.InDeltaSlice(t, []float64{1170, 900, 945, 30, 25.3, 34.8, 5}, []float64{*p90.Value, *p90.Baseline, *p90.Limit, *p90.DriftPct, *p90.LowPct, *p90.HighPct, *p90.DetectablePct}, 0.1)
	assert.False(t, p90.Improved)
	assert.True(t, gateOf(d, "ttft_ms/1000 p50").Improved)
	assert.Equal(t, "reset", d.Advice[0].Set[0].Name)
}

// This is the worked example of docs/noise.md.
func TestTheManualsExample(t *testing.T) {
	g := newGate(report.TTFT).recorded(inRounds(98, 102, 100, 96, 104))
	assert.Equal(t, pass, g.verdict(inRounds(104, 101, 99)))
	_, d := g.run(inRounds(112, 101, 115))
	assert.Equal(t, unsure, d.Verdict)
	assert.Contains(t, strings.Join(d.Reasons, "\n"), "but not in every round: the best had 101 ms")
	assert.Equal(t, "paired", d.Advice[0].Run)
	assert.Equal(t, fail, g.verdict(inRounds(112, 108, 115)))
}

func TestOnASleepingMock(t *testing.T) {
	for _, c := range []struct {
		before, after []float64
		want          report.Verdict
		atLeast       int
	}{
		{[]float64{10}, []float64{10}, pass, 98},
		{[]float64{100}, []float64{100}, pass, 98},
		{[]float64{100}, []float64{105}, fail, 95},
		{[]float64{10}, []float64{13}, fail, 90},
		{[]float64{100}, []float64{130, 100, 100, 100}, fail, 90},
	} {
		for _, repeats := range []int{4, 12} {
			got := shares(func(r *rand.Rand) report.Verdict {
				return newGate(report.TTFT).withRepeats(repeats).recorded(cycle(c.before...).sleeping(r)).verdict(cycle(c.after...).sleeping(r))
			})
			assert.GreaterOrEqual(t, got[c.want], c.atLeast, "%v to %v, %d repeats: %v", c.before, c.after, repeats, got)
		}
	}
}

func TestFewRoundsStillJudgeASteadyServer(t *testing.T) {
	for rounds := 1; rounds <= 3; rounds++ {
		against := func(ms float64) map[report.Verdict]int {
			return shares(func(r *rand.Rand) report.Verdict {
				g := newGate(report.TTFT)
				g.MaxRounds = rounds
				return g.recorded(cycle(20).sleeping(r)).verdict(cycle(ms).sleeping(r))
			})
		}
		assert.GreaterOrEqual(t, against(26)[fail], 90, "%d rounds", rounds)
		assert.LessOrEqual(t, against(20)[fail], 6/rounds, "%d rounds", rounds)
	}
}

func TestTheFastestSampleSeesThroughNoise(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	g := newGate(report.TTFT).recorded(cycle(100).contended(r))
	_, same := g.run(cycle(100).contended(r))
	require.Equal(t, pass, same.Verdict)

	catches := *gateOf(same, "ttft_ms/1000 p50").DetectablePct
	assert.InDelta(t, 6, catches, 3)
	_, slower := g.run(cycle(100 + catches).contended(r))
	assert.Equal(t, fail, slower.Verdict)
	assert.Equal(t, fail, gateOf(slower, "ttft_ms/1000 min").Result)
}

func TestOneSampleARound(t *testing.T) {
	long := newGate(report.Long)
	steady := long.recorded(cycle(45000, 45180, 45090))
	rounds, d := steady.run(cycle(45100))
	assert.Equal(t, pass, d.Verdict)
	assert.Len(t, rounds, 1)
	assert.Equal(t, pass, steady.verdict(cycle(60000, 45100, 45000)), "one stall in the run")
	assert.Equal(t, fail, steady.verdict(cycle(58500, 58700, 58600)))
	assert.Equal(t, fail, long.recorded(cycle(100, 150, 101, 100, 101, 100)).verdict(cycle(131, 180, 130)), "one stall on each side")
	assert.Equal(t, fail, long.recorded(cycle(139, 150, 164)).verdict(cycle(278, 600, 328)), "a spread of its own")
}

func TestARunThatKeepsGettingSlowerFails(t *testing.T) {
	assert.Equal(t, fail, newGate(report.TTFT).recorded(inRounds(61, 63, 62, 65, 63)).verdict(inRounds(66, 104, 133, 130, 163, 193, 220, 250, 280, 300)))
	assert.Equal(t, fail, newGate(report.TTFT).recorded(inRounds(100, 100.2)).verdict(inRounds(100, 105, 110, 115, 120, 125, 130, 135, 140, 145)))
}

func TestOnlyALastingImprovementMovesTheLevel(t *testing.T) {
	roundOf := func(ms float64) baseline.Rounds { return baseline.Rounds{slices.Repeat([]float64{ms}, 12)} }
	for _, c := range []struct {
		later []float64
		moves bool
	}{
		{[]float64{103, 103, 103, 103}, false},
		{[]float64{50}, false},
		{[]float64{50, 50, 100, 50}, false},
		{[]float64{98, 98, 98}, false},
		{[]float64{100, 50, 50, 50}, true},
	} {
		history := []baseline.Rounds{slices.Repeat(roundOf(100), 5)}
		for _, ms := range c.later {
			history = append(history, roundOf(ms))
		}
		var want baseline.Rounds
		if c.moves {
			want = slices.Repeat(roundOf(50), 3)
		}
		assert.Equal(t, want, newGate(report.TTFT).Entry(nil, nil).Improved(baseline.TTFTSeries(testLength), history), "after %v", c.later)
	}
}

func TestUpdatesCannotCreepUpward(t *testing.T) {
	g := newGate(report.TTFT).recorded(cycle(100))
	rounds, d := g.run(cycle(102.5))
	require.Equal(t, pass, d.Verdict)
	g.Baseline.File.Runs = append(g.Baseline.File.Runs, baseline.Run{Series: g.Entry(rounds, nil).Series})
	assert.Equal(t, fail, g.verdict(cycle(105)))
}

func TestMissingDataFails(t *testing.T) {
	g := newGate(report.TTFT).recorded(cycle(100))
	_, d := g.run(cycle(0))
	assert.Contains(t, d.Reasons[0], "FAIL: the run has a measurement that is missing")

	g.Baseline.File.Runs[0].Series[baseline.TTFTSeries(testLength)][1][0] = 0
	_, d = g.run(cycle(100))
	assert.Contains(t, d.Reasons[0], "FAIL: the baseline has a measurement that is missing")

	assert.Equal(t, fail, newGate(report.Paired).verdict(cycle(100), cycle(0)))
}

func TestASlowdownThatTheHostExplainsIsInconclusive(t *testing.T) {
	slowCPU := host.Reading{Probe: 600 * time.Microsecond, Pressure: 0.01}
	busy := host.Reading{Probe: quiet.Probe, Pressure: 0.5}
	robbed := host.Reading{Probe: quiet.Probe, Pressure: 0.01, Wanted: 10, Stolen: 4}
	for name, c := range map[string]struct {
		before, now host.Reading
		factor      float64
		want        report.Verdict
		says        string
	}{
		"a slower CPU":        {quiet, slowCPU, 1.5, unsure, "its CPU took 1.50 times as long"},
		"pressure":            {quiet, busy, 1.8, unsure, "waited for a CPU 50% of the time, against 1%"},
		"stolen time":         {quiet, robbed, 1.6, unsure, "stole 40%"},
		"more than that":      {quiet, slowCPU, 3, fail, ""},
		"the same host":       {quiet, quiet, 1.5, fail, ""},
		"a faster host":       {busy, quiet, 1.5, fail, ""},
		"a released baseline": {host.Reading{}, busy, 1.8, fail, ""},
		"no slowdown":         {quiet, busy, 1, pass, ""},
	} {
		times := func(k float64) server { return inRounds(98*k, 102*k, 100*k, 96*k, 104*k) }
		_, d := newGate(report.TTFT).on(c.before).recorded(times(1)).on(c.now).run(times(c.factor))
		assert.Equal(t, c.want, d.Verdict, name)
		assert.Contains(t, strings.Join(d.Reasons, "\n"), c.says, name)
	}
}

func TestASteadyServerKeepsItsLimitsOnASlowerHost(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	g := newGate(report.TTFT).recorded(cycle(200).sleeping(r)).on(host.Reading{Probe: 2 * quiet.Probe, Pressure: 0.3})
	for ms, want := range map[float64]report.Verdict{204: pass, 210: fail, 400: fail} {
		assert.Equal(t, want, g.verdict(cycle(ms).sleeping(r)), ms)
	}
}

func TestAPassThatCouldNotCatchMuchSaysSo(t *testing.T) {
	for spread, weak := range map[float64]bool{1.01: false, 2: true} {
		times := inRounds(100, 100*spread)
		_, d := newGate(report.TTFT).recorded(times).run(times)
		assert.Equal(t, pass, d.Verdict)
		assert.Equal(t, weak, strings.Contains(d.Weak, "could not have caught a slowdown of +30%"))
	}
}

func TestWhatARecordingTakes(t *testing.T) {
	busy := host.Reading{Probe: quiet.Probe, Pressure: 0.8}
	for name, c := range map[string]struct {
		host    host.Reading
		server  server
		rounds  int
		warning string
	}{
		"quiet":      {quiet, cycle(100), 5, ""},
		"tiny trend": {quiet, inRounds(100, 100.1, 100.2, 100.3, 100.4), 5, ""},
		"noisy":      {quiet, inRounds(100, 110, 95), 10, ""},
		"busy":       {busy, cycle(100), 10, "the host was busy: tasks waited for a CPU 80% of the time"},
		"warming up": {quiet, inRounds(96, 92, 88, 84, 80), 10, "the rounds trend: ttft_ms/1000 p50 went from 96 to 80"},
	} {
		g := newGate(report.TTFT).on(c.host)
		g.Baseline, g.MaxRounds = regress.Baseline{Update: true}, 3
		rounds, d := g.run(c.server)
		assert.Equal(t, report.Info, d.Verdict, name)
		assert.Len(t, rounds, c.rounds, name)
		assert.Len(t, g.Entry(rounds, nil).Host, c.rounds, name)
		assert.Equal(t, c.warning != "", len(d.Warnings) > 0, name)
		assert.Contains(t, strings.Join(d.Warnings, ""), c.warning, name)
		assert.Contains(t, strings.Join(d.Notes, ""), "this baseline will catch is", name)
	}
}
