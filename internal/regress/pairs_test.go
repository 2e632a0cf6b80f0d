package regress_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/runner"
)

func paired(repeats, rounds int) gate {
	g := newGate(report.Paired).withRepeats(repeats)
	g.MaxRounds = rounds
	return g
}

func TestPairsOfExactServers(t *testing.T) {
	for _, c := range []struct {
		name                 string
		candidate, reference server
		repeats, rounds      int
		want                 report.Verdict
	}{
		{"equal to the limit", cycle(824), cycle(800), 12, 10, pass},
		{"over, by what a launch can differ", cycle(825), cycle(800), 12, 10, unsure},
		{"over the limit", cycle(830), cycle(800), 12, 10, fail},
		{"equal to the floor", cycle(7), cycle(5), 12, 10, pass},
		{"over the floor", cycle(7.1), cycle(5), 12, 10, fail},
		{"tail equal to its limit", cycle(105, 100, 100, 100), cycle(100), 12, 10, pass},
		{"tail over its limit", cycle(106, 100, 100, 100), cycle(100), 12, 10, fail},
		{"too few pairs to fail", cycle(130), cycle(100), 2, 2, unsure},
		{"too few pairs to pass", cycle(100), cycle(100), 2, 2, unsure},
		{"one pair a round, equal", cycle(100), cycle(100), 1, 10, pass},
		{"one pair a round, slower", cycle(130), cycle(100), 1, 10, fail},
		{"time for one round", cycle(130), cycle(100), 12, 1, fail},
		{"thousands of pairs", cycle(130), cycle(100), 2000, 10, fail},
	} {
		assert.Equal(t, c.want, paired(c.repeats, c.rounds).verdict(c.candidate, c.reference), c.name)
	}
}

func TestPairsGiveBothSidesAndTheirRatio(t *testing.T) {
	_, d := paired(12, 10).run(cycle(110, 112, 114), cycle(100))
	assert.Equal(t, "at 1000 tokens: ttft_ms/1000 p50 ratio is FAIL: 112 ms against 100 ms (+12.0%, interval +8.0% to +16.2%, limit +3.0%) over 36 pairs", d.Reasons[0])
	assert.Equal(t, &report.Sides{Candidate: 112, Reference: 100, Unit: "ms"}, d.Gates[0].Sides)
	assert.InDelta(t, 1.12, *d.Gates[0].Value, 1e-9)

	_, few := paired(3, 1).run(cycle(130), cycle(100))
	assert.Contains(t, few.Reasons[0], "too few to be sure")
	assert.Nil(t, few.Gates[0].DetectablePct)
	assert.Equal(t, "12", few.Advice[0].Set[0].Value)
}

func TestPairsCancelASharedSwing(t *testing.T) {
	for factor, want := range map[float64]report.Verdict{1: pass, 1.12: fail} {
		got := shares(func(r *rand.Rand) report.Verdict {
			swing := 1.0
			machine := func(ms float64) server {
				return func() float64 {
					if r.IntN(20) == 0 { // now and then in the middle of a pair
						swing = 2.6 - swing
					}
					return ms * swing
				}
			}
			return paired(6, 10).verdict(machine(50*factor).sleeping(r), machine(50).sleeping(r))
		})
		assert.GreaterOrEqual(t, got[want], 95, "factor %v: %v", factor, got)
	}
}

func TestPairsCatchATailOnASleepingMock(t *testing.T) {
	got := shares(func(r *rand.Rand) report.Verdict {
		return paired(12, 10).verdict(cycle(130, 100, 100, 100).sleeping(r), cycle(100).sleeping(r))
	})
	assert.GreaterOrEqual(t, got[fail], 90, got)
}

func TestPairsDoNotFailNoise(t *testing.T) {
	got := shares(func(r *rand.Rand) report.Verdict {
		return paired(12, 10).verdict(cycle(100).contended(r), cycle(100).contended(r))
	})
	assert.LessOrEqual(t, got[fail], 1, got)
}

func TestABoundOnLaunchesIsAcceptedIfASlowServerCanFail(t *testing.T) {
	for most := 1; most <= 5; most++ {
		g := newGate(report.Paired)
		cfg := defaults()
		cfg.Server.MaxLaunches = most
		g.Launches = runner.Turns(cfg, true)
		assert.Equal(t, g.Launches.Validate() == nil, g.verdict(inRounds(58, 63, 60), inRounds(10, 10.1, 9.9)) == fail, most)
	}
}
