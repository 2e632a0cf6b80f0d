package regress_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/regress"
)

// five repeats values until they are as many as a baseline has.
func five(values []float64) [][]float64 {
	return [][]float64{slices.Repeat(values, regress.BaselineRounds)[:regress.BaselineRounds]}
}

func latency(stored ...float64) regress.Trend {
	return regress.Trend{Stored: five(stored), LimitPct: 10, Floor: 2}
}

func throughput(stored ...float64) regress.Trend {
	return regress.Trend{Stored: five(stored), LimitPct: 5, HigherIsBetter: true}
}

// follow runs a gate of at most bound rounds, with s giving each round's value.
func follow(trend regress.Trend, s server, bound int) (figure regress.Figure, rounds []float64) {
	drive(bound, func(last bool) regress.Outcome {
		trend.Rounds = append(trend.Rounds, s())
		outcome, figures := regress.Rounds([]regress.Trend{trend}, last)
		figure = figures[0]
		return outcome
	})
	return figure, trend.Rounds
}

func TestRounds(t *testing.T) {
	for _, c := range []struct {
		name   string
		trend  regress.Trend
		run    server
		want   regress.Outcome
		rounds int
	}{
		{"equal to the limit", latency(100, 100, 100), cycle(110), regress.Pass, 1},
		{"over the limit", latency(100, 100, 100), cycle(110.1), regress.Fail, 6},
		{"equal to the floor", latency(1, 1, 1), cycle(3), regress.Pass, 1},
		{"throughput equal to the limit", throughput(200, 200, 200), cycle(190), regress.Pass, 1},
		{"throughput under the limit", throughput(200, 200, 200), cycle(189), regress.Fail, 6},
		{"throughput higher", throughput(200, 200, 200), cycle(400), regress.Pass, 1},
		{"one bad round", latency(100, 101, 100), cycle(150, 100, 100), regress.Pass, 3},
		{"one lucky round", latency(100, 101, 100), cycle(130, 100, 130, 130, 130, 130), regress.Inconclusive, 6},
		{"a stall on each side", latency(100, 101, 150, 100, 102), cycle(130, 131, 180, 132, 130, 131), regress.Fail, 6},
		{"a burst in the run", latency(100, 101, 102), cycle(125, 118, 140, 131, 122, 135), regress.Inconclusive, 6},
		{"a rise of its own", latency(61, 63, 62, 65, 63), cycle(77, 104, 133, 163, 193, 220), regress.Fail, 6},
		{"a rise with a dip", latency(61, 63, 62, 65, 63), cycle(72, 104, 101, 163, 193, 220), regress.Fail, 6},
		{"a fall of its own", throughput(200, 201, 199), cycle(188, 170, 150, 120, 100, 90), regress.Fail, 6},
		{"the same rounds in another order", latency(61, 63, 62, 65, 63), cycle(163, 77, 220, 104, 193, 133), regress.Inconclusive, 6},
		{"a noisy baseline", latency(100, 125, 104, 130, 112), cycle(150), regress.Inconclusive, 6},
	} {
		figure, rounds := follow(c.trend, c.run, 6)
		assert.Equal(t, c.want, figure.Outcome, c.name)
		assert.Len(t, rounds, c.rounds, c.name)
	}
}

func TestRoundsGivesItsEvidenceInTheTrendsUnit(t *testing.T) {
	figure, _ := follow(throughput(200, 201, 199), cycle(170), 6)
	assert.InDelta(t, 12, figure.DetectablePct, 7)
	figure.DetectablePct = 0
	assert.Equal(t, regress.Figure{
		Outcome: regress.Fail, Value: 170, Base: 200, Limit: 190, Low: 199, High: 201,
		Why: "170 against 200 (-15.0%, limit 190) over 6 rounds",
	}, figure)
}

func TestRoundsOnASleepingMock(t *testing.T) {
	for ms, want := range map[float64]regress.Outcome{50: regress.Pass, 65: regress.Fail} {
		for _, bound := range []int{3, 6} {
			got := percentages(func(r *rand.Rand) regress.Outcome {
				s := cycle(50).sleeping(r)
				figure, _ := follow(latency(s(), s(), s(), s(), s()), cycle(ms).sleeping(r), bound)
				return figure.Outcome
			})
			assert.GreaterOrEqual(t, got[want], 90.0, "%v ms, %d rounds: %v", ms, bound, got)
		}
	}
}

func TestRoundsStopsCreep(t *testing.T) {
	for step, trend := range map[float64]regress.Trend{1.025: latency(100, 100.2, 99.9), 0.975: throughput(100, 100.2, 99.9)} {
		var figure regress.Figure
		for i := 1.0; i <= 4 && figure.Outcome == regress.Pass; i++ {
			var rounds []float64
			figure, rounds = follow(trend, cycle(100*math.Pow(step, i)), 6)
			trend.Stored = append(trend.Stored, rounds)
		}
		assert.Equal(t, regress.Fail, figure.Outcome, "steps of %v", step)
	}
}

func TestRoundsMovesItsLevelOnlyForALastingImprovement(t *testing.T) {
	trend := throughput(100, 100, 100)
	for _, want := range [][]float64{nil, nil, {200, 200, 200}} {
		trend.Stored = append(trend.Stored, []float64{200})
		assert.Equal(t, want, trend.Improved(), "after %d runs", len(trend.Stored))
	}
}

func TestRoundsLetsNoGrossSlowdownHideBehindItsOwnSpread(t *testing.T) {
	slower, _ := follow(latency(100, 101, 102), cycle(200, 400, 300), 6)
	assert.Equal(t, regress.Fail, slower.Outcome)
	fewer, _ := follow(throughput(100, 101, 102), cycle(60, 20, 40), 6)
	assert.Equal(t, regress.Fail, fewer.Outcome)
}

func TestABaselineOfSingleRoundsCannotFailARunUntilItHasFive(t *testing.T) {
	trend := regress.Trend{LimitPct: 10, Rounds: []float64{1000}}
	for _, stored := range []float64{100, 100.5, 99.5, 100.2} {
		trend.Stored = append(trend.Stored, []float64{stored})
		outcome, figures := regress.Rounds([]regress.Trend{trend}, true)
		assert.Equal(t, regress.Inconclusive, outcome)
		assert.Contains(t, figures[0].Why, "needs 5 to know its noise")
		assert.True(t, math.IsNaN(figures[0].DetectablePct))
	}
	trend.Stored = append(trend.Stored, []float64{100.1})
	for value, want := range map[float64]regress.Outcome{110: regress.Pass, 130: regress.Fail} {
		trend.Rounds = []float64{value}
		outcome, _ := regress.Rounds([]regress.Trend{trend}, true)
		assert.Equal(t, want, outcome, value)
	}
}

func TestTrendsFailOnMissingData(t *testing.T) {
	good := []float64{100}
	cases := [][]regress.Trend{nil, {{Rounds: good}}}
	for _, bad := range [][]float64{nil, {100, 0}, {-1}, {100, math.NaN()}, {math.Inf(1)}} {
		cases = append(cases,
			[]regress.Trend{{Stored: [][]float64{good}, Rounds: bad, HigherIsBetter: true}},
			[]regress.Trend{{Stored: [][]float64{bad}, Rounds: good}})
	}
	for _, trends := range cases {
		outcome, _ := regress.Rounds(trends, false)
		assert.Equal(t, regress.Fail, outcome, "%+v", trends)
	}
}
