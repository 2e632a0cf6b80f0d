package regress_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/regress"
)

// A gate is the shape of a golden check.
type gate struct {
	limits                         regress.Limits
	repeats, baselineRounds, bound int
	host                           regress.HostChange
}

var ttft = gate{limits, 12, regress.BaselineRounds, maxRounds, regress.HostChange{}}

type result struct {
	outcome regress.Outcome
	rounds  []regress.Round
	finding regress.Finding
}

func (g gate) baseline(s server) [][]regress.Round {
	return [][]regress.Round{s.rounds(g.baselineRounds, g.repeats)}
}

func (g gate) run(stored [][]regress.Round, s server) (res result) {
	res.outcome, _ = drive(g.bound, func(last bool) regress.Outcome {
		res.rounds = append(res.rounds, s.round(g.repeats))
		outcome, _ := regress.Golden([]regress.Series{{Stored: stored, Rounds: res.rounds, Host: g.host}}, g.limits, last)
		return outcome
	})
	series := regress.Series{Stored: stored, Rounds: res.rounds, Host: g.host}
	if res.outcome == regress.Pass {
		series.Allowed = g.bound
	}
	_, findings := regress.Golden([]regress.Series{series}, g.limits, true)
	res.finding = findings[0]
	return res
}

// onMock returns the outcomes of a change from before to after on a sleeping mock.
func (g gate) onMock(before, after []float64) map[regress.Outcome]float64 {
	return percentages(func(r *rand.Rand) regress.Outcome {
		return g.run(g.baseline(cycle(before...).sleeping(r)), cycle(after...).sleeping(r)).outcome
	})
}

func TestGoldenHoldsASteadyServerToThePlainLimits(t *testing.T) {
	for _, c := range []struct {
		name          string
		before, after []float64
		want          regress.Outcome
	}{
		{"equal to both limits", []float64{800, 800, 900}, []float64{824, 824, 945}, regress.Pass},
		{"median over", []float64{800, 800, 900}, []float64{824.8, 824.8, 945}, regress.Fail},
		{"p90 over", []float64{800, 800, 900}, []float64{800, 800, 954}, regress.Fail},
		{"equal to the floor", []float64{30}, []float64{32}, regress.Pass},
		{"over the floor", []float64{30}, []float64{32.1}, regress.Fail},
		{"a limit that floats round down", []float64{70.1}, []float64{72.203}, regress.Pass},
		{"a floor that floats round down", []float64{0.28}, []float64{2.28}, regress.Pass},
		{"only the fastest is slower", []float64{700, 800, 900}, []float64{800, 800, 900}, regress.Pass},
		{"most but not all are slower", []float64{100}, []float64{100, 104, 104}, regress.Fail},
		{"faster", []float64{100}, []float64{50}, regress.Pass},
	} {
		for _, repeats := range []int{3, 6, 12, 198} {
			g := ttft
			g.repeats = repeats
			res := g.run(g.baseline(cycle(c.before...)), cycle(c.after...))
			assert.Equal(t, c.want, res.outcome, "%s, %d repeats", c.name, repeats)
			if c.want == regress.Pass {
				assert.Len(t, res.rounds, 1, "%s, %d repeats", c.name, repeats)
			}
		}
	}
}

func TestGoldenGivesItsEvidence(t *testing.T) {
	res := ttft.run(ttft.baseline(cycle(800, 800, 900)), cycle(800, 800, 1170))
	for _, f := range []*regress.Figure{&res.finding.Median, &res.finding.P90} {
		f.DetectablePct = math.Round(f.DetectablePct)
	}
	assert.Equal(t, regress.Finding{
		Median: regress.Figure{Outcome: regress.Pass, Value: 800, Base: 800, Limit: 824, Low: 800, High: 800, DetectablePct: 3},
		P90: regress.Figure{
			Outcome: regress.Fail, Value: 1170, Base: 900, Limit: 945, Low: 900, High: 900, DetectablePct: 5,
			Why: "p90 1170 ms against 900 ms (+30.0%, limit 945 ms) over 3 rounds",
		},
	}, res.finding)
}

func TestGoldenJudgesEachLengthOnItsOwn(t *testing.T) {
	for shortest, want := range map[float64]regress.Outcome{30: regress.Pass, 42: regress.Fail, 90: regress.Fail} {
		var series []regress.Series
		for _, ms := range [][2]float64{{30, shortest}, {100, 100}, {400, 400}} {
			series = append(series, regress.Series{Stored: ttft.baseline(cycle(ms[0])), Rounds: cycle(ms[1]).rounds(maxRounds, 12)})
		}
		outcome, findings := regress.Golden(series, limits, true)
		assert.Equal(t, want, outcome)
		assert.Equal(t, want, findings[0].Median.Outcome)
		assert.Equal(t, regress.Pass, findings[1].Median.Outcome)
	}
}

func TestGoldenOnASleepingMock(t *testing.T) {
	for _, c := range []struct {
		before, after []float64
		want          regress.Outcome
		fewestRepeats int
		atLeast       float64
	}{
		{[]float64{10}, []float64{10}, regress.Pass, 1, 98},
		{[]float64{100}, []float64{100}, regress.Pass, 1, 98},
		{[]float64{100}, []float64{105}, regress.Fail, 1, 95},
		{[]float64{10}, []float64{13}, regress.Fail, 1, 90},
		{[]float64{100}, []float64{130, 130, 130, 100}, regress.Fail, 1, 90},
		{[]float64{100}, []float64{130, 100, 100, 100}, regress.Fail, 3, 90},
		{[]float64{20}, []float64{26, 20, 20, 20}, regress.Fail, 3, 90},
	} {
		for _, repeats := range []int{1, 3, 4, 6, 12, 24} {
			if repeats < c.fewestRepeats {
				continue
			}
			g := ttft
			g.repeats = repeats
			got := g.onMock(c.before, c.after)
			t.Log(c.before, "to", c.after, "repeats", repeats, got)
			assert.GreaterOrEqual(t, got[c.want], c.atLeast, "%v to %v, %d repeats: %v", c.before, c.after, repeats, got)
		}
	}
}

func TestGoldenWhenTimeRunsOut(t *testing.T) {
	for bound := 1; bound <= 3; bound++ {
		g := ttft
		g.bound = bound
		assert.GreaterOrEqual(t, g.onMock([]float64{20}, []float64{26})[regress.Fail], 98.0, "steady, %d rounds", bound)
		assert.LessOrEqual(t, g.onMock([]float64{20}, []float64{20})[regress.Fail], 3.0, "unchanged, %d rounds", bound)
		noisy := percentages(func(r *rand.Rand) regress.Outcome {
			return g.run(g.baseline(cycle(100).contended(r)), cycle(120).contended(r)).outcome
		})
		assert.GreaterOrEqual(t, noisy[regress.Inconclusive], 98.0, "noisy, %d rounds", bound)
	}
}

func TestGoldenSeesThroughNoiseByTheFastestSample(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	stored := ttft.baseline(cycle(100).contended(r))
	same := ttft.run(stored, cycle(100).contended(r))
	require.Equal(t, regress.Pass, same.outcome)

	detectable := same.finding.Median.DetectablePct
	assert.InDelta(t, 7, detectable, 3)
	slower := ttft.run(stored, cycle(100+detectable).contended(r))
	assert.Equal(t, regress.Fail, slower.outcome)
	assert.Contains(t, slower.finding.Fastest.Why, "the fastest of 120 samples took")
}

func TestGoldenWithOneSampleARound(t *testing.T) {
	for _, pct := range []float64{5, 25} {
		t.Run(fmt.Sprint("limit ", pct), func(t *testing.T) {
			long := gate{regress.Limits{MedianPct: pct, P90Pct: pct, Floor: limits.Floor}, 1, 3, 3, regress.HostChange{}}
			stored := long.baseline(cycle(45000, 45180, 45090))
			quick := long.run(stored, cycle(45100))
			assert.Equal(t, regress.Pass, quick.outcome)
			assert.Len(t, quick.rounds, 1)
			assert.Equal(t, regress.Pass, long.run(stored, cycle(60000, 45100, 45000)).outcome, "one stall in the run")
			assert.Equal(t, regress.Fail, long.run(stored, cycle(58500, 58700, 58600)).outcome)
			assert.Equal(t, regress.Fail, long.run(long.baseline(cycle(100, 150, 101)), cycle(131, 180, 130)).outcome, "one stall on each side")

			assert.GreaterOrEqual(t, long.onMock([]float64{100}, []float64{100})[regress.Pass], 99.0)
			assert.GreaterOrEqual(t, long.onMock([]float64{100}, []float64{130})[regress.Fail], 95.0)
		})
	}
	warm := gate{regress.Limits{MedianPct: 25, P90Pct: 25, Floor: limits.Floor}, 1, 3, 3, regress.HostChange{}}
	assert.Equal(t, regress.Pass, warm.run(warm.baseline(cycle(139, 150, 141)), cycle(164)).outcome)
	assert.Equal(t, regress.Fail, warm.run(warm.baseline(cycle(139, 150, 164)), cycle(450, 480, 440)).outcome)
}

func TestGoldenStopsCreep(t *testing.T) {
	got := percentages(func(r *rand.Rand) regress.Outcome {
		stored, ms := ttft.baseline(cycle(100).sleeping(r)), 100.0
		var res result
		for range 3 {
			ms *= 1.025
			if res = ttft.run(stored, cycle(ms).sleeping(r)); res.outcome == regress.Fail {
				break
			}
			stored = append(stored, res.rounds)
		}
		return res.outcome
	})
	assert.Equal(t, 100.0, got[regress.Fail])
}

func TestGoldenMovesItsLevelOnlyForALastingImprovement(t *testing.T) {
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
		stored := ttft.baseline(cycle(100))
		for _, ms := range c.later {
			stored = append(stored, cycle(ms).rounds(1, 12))
		}
		var want []regress.Round
		if c.moves {
			want = cycle(50).rounds(3, 12)
		}
		assert.Equal(t, want, regress.Series{Stored: stored}.Improved(limits), "after %v", c.later)
	}
}

func TestGoldenLetsNoGrossSlowdownHideBehindItsOwnSpread(t *testing.T) {
	warm := gate{regress.Limits{MedianPct: 25, P90Pct: 25, Floor: limits.Floor}, 1, 3, 3, regress.HostChange{}}
	for _, k := range []float64{2, 3, 20} {
		assert.Equal(t, regress.Fail, warm.run(warm.baseline(cycle(139, 150, 164)), cycle(139*k, 150*k, 164*k)).outcome, "%v times", k)
	}
	got := percentages(func(r *rand.Rand) regress.Outcome {
		return ttft.run(ttft.baseline(cycle(40).sleeping(r)), func() float64 { return 40 + 300*r.Float64() }).outcome
	})
	assert.GreaterOrEqual(t, got[regress.Fail], 99.0)
}

func TestGoldenSaysWhatASuspicionWouldHaveCaught(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	s := regress.Series{Stored: ttft.baseline(cycle(100).contended(r)), Rounds: cycle(100).contended(r).rounds(1, 12)}
	_, alone := regress.Golden([]regress.Series{s}, limits, true)
	s.Allowed = maxRounds
	_, allowed := regress.Golden([]regress.Series{s}, limits, true)
	assert.Greater(t, alone[0].Median.DetectablePct, 20.0)
	assert.InDelta(t, 7, allowed[0].Median.DetectablePct, 3)
}

func TestGoldenFailsOnMissingData(t *testing.T) {
	good := cycle(100).rounds(3, 12)
	for name, bad := range map[string][]regress.Round{"no round": nil, "empty round": {good[0], {}}, "zero": {{1, 0}}, "negative": {{-1}}} {
		for _, s := range []regress.Series{
			{Stored: [][]regress.Round{good}, Rounds: bad},
			{Stored: [][]regress.Round{bad}, Rounds: good},
			{Stored: [][]regress.Round{good, bad}, Rounds: good},
			{Rounds: good},
		} {
			outcome, findings := regress.Golden([]regress.Series{s}, limits, false)
			assert.Equal(t, regress.Fail, outcome, name)
			assert.Contains(t, findings[0].Median.Why, "missing", name)
		}
	}
	outcome, _ := regress.Golden(nil, limits, false)
	assert.Equal(t, regress.Fail, outcome)
}

func TestGoldenTakesUnevenRoundsAndLeavesThemAsTheyAre(t *testing.T) {
	s := cycle(101, 100)
	rounds := []regress.Round{s.round(9), s.round(12), s.round(1)}
	first := slices.Clone(rounds[0])
	outcome, _ := regress.Golden([]regress.Series{{Stored: [][]regress.Round{rounds}, Rounds: rounds}}, limits, true)
	assert.Equal(t, regress.Pass, outcome)
	assert.Equal(t, first, rounds[0])
}
