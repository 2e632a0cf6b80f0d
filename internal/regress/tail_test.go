package regress_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// loaded returns a gate's Measure for rounds of 32 requests, one a second, whose first tokens take what s says.
func loaded(s server) func(context.Context, int) (metrics.LoadRound, error) {
	pool := metrics.NewLoad(loadSettings())
	return func(context.Context, int) (metrics.LoadRound, error) {
		for i := range 32 {
			ms := 1000*float64(i) + s()
			rec := answer(ms, ms+10, ms+20)
			rec.Sent = rec.Sent.Add(time.Duration(i) * time.Second)
			pool.Add(&rec)
		}
		return pool.EndRound(32), nil
	}
}

// unhurried runs a loop whose rounds take no time, and so cannot fill a span of it.
func unhurried[Round any](loop runner.Loop[Round]) ([]Round, regress.Decision) {
	loop.Sampling.Span = 0
	rounds, d, _ := loop.Run(context.Background()) // it cannot fail to measure
	return rounds, d
}

func recordedLoad(s server) regress.Load {
	rounds, _ := unhurried(runner.LoadLoop(runner.LoadJudge(loadSettings(), regress.Baseline{Update: true}), loaded(s)))
	return against(rounds)
}

func runLoad(judge regress.Load, s server) regress.Decision {
	_, d := unhurried(runner.LoadLoop(judge, loaded(s)))
	return d
}

func runTurns(most int, candidate, reference server) regress.Decision {
	judge := runner.PairedLoadJudge(loadSettings(), false)
	judge.Most = most
	ofCandidate, ofReference := loaded(candidate), loaded(reference)
	_, d := unhurried(runner.PairedLoadLoop(judge, func(ctx context.Context, n int) (turn metrics.Turn, err error) {
		turn.Candidate, _ = ofCandidate(ctx, n)
		turn.Reference, err = ofReference(ctx, n)
		return turn, err
	}))
	return d
}

// everyNth is a server of 40 ms with every nth answer 300 ms late.
func everyNth(n int) server { return cycle(append(slices.Repeat([]float64{40}, n-1), 340)...) }

// gates holds each kind of gate, as the decision on a new server and an old one.
var gates = map[string]func(now, old server) regress.Decision{
	"baseline": func(now, old server) regress.Decision {
		_, d := newGate(report.TTFT).withRepeats(36).recorded(old).run(now)
		return d
	},
	"pairs": func(now, old server) regress.Decision {
		_, d := newGate(report.Paired).withRepeats(36).run(now, old)
		return d
	},
	"baseline under load": func(now, old server) regress.Decision { return runLoad(recordedLoad(old), now) },
	"turns":               func(now, old server) regress.Decision { return runTurns(60, now, old) },
}

func TestStallsAtRandom(t *testing.T) {
	testsupport.SkipShort(t)
	for name, decide := range gates {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failures := func(now, old float64) int {
				return shares(func(r *rand.Rand) report.Verdict {
					return decide(cycle(40).stalling(r, now), cycle(40).stalling(r, old)).Verdict
				})[fail]
			}
			assert.GreaterOrEqual(t, failures(0.02, 0), 75, "new ones")
			for _, share := range []float64{0.004, 0.01, 0.03} {
				assert.LessOrEqual(t, failures(share, share), 2, "as many as before, %v", share)
			}
		})
	}
}

func TestAnOldBuildThatStalledToo(t *testing.T) {
	longer := func() server { return cycle(append(slices.Repeat([]float64{40}, 49), 3040)...) }
	for name, decide := range gates {
		assert.Equal(t, pass, decide(everyNth(50), everyNth(50)).Verdict, name)
		assert.Equal(t, fail, decide(everyNth(12), everyNth(50)).Verdict, "%s: more often", name)
		assert.Equal(t, fail, decide(everyNth(12), everyNth(20)).Verdict, "%s: somewhat more often", name)
		assert.Equal(t, fail, decide(longer(), everyNth(50)).Verdict, "%s: for longer", name)
	}
}

func TestALongPromptHidesNoStallOfAShortOne(t *testing.T) {
	mixed := func(msPerToken float64, stall server) func(context.Context, int) (metrics.LoadRound, error) {
		pool := metrics.NewLoad(loadSettings())
		return func(context.Context, int) (metrics.LoadRound, error) {
			for i := range 32 {
				tokens := []int{100, 300, 500, 800, 1200, 2000, 4000, 12000}[i%8]
				rec := answer(stall() + msPerToken*float64(tokens))
				rec.Usage.Prompt = &tokens
				pool.Add(&rec)
			}
			return pool.EndRound(32), nil
		}
	}
	stored, _ := unhurried(runner.LoadLoop(runner.LoadJudge(loadSettings(), regress.Baseline{Update: true}), mixed(0.1, cycle(40))))
	_, stalling := unhurried(runner.LoadLoop(against(stored), mixed(0.1, everyNth(25))))
	assert.Equal(t, fail, gateOf(stalling, report.TotalSlowFraction).Result)
	_, slightlySlower := unhurried(runner.LoadLoop(against(stored), mixed(0.104, cycle(40))))
	assert.Equal(t, pass, slightlySlower.Verdict)
}

func TestABusierHostHidesNoStall(t *testing.T) {
	g := newGate(report.TTFT).withRepeats(36).recorded(inRounds(10, 11, 10, 12, 13, 10, 11)).on(host.Reading{Probe: 4 * quiet.Probe, Pressure: 0.95})
	_, d := g.run(cycle(append(slices.Repeat([]float64{11}, 49), 311)...))
	assert.Equal(t, fail, gateOf(d, report.TotalSlowFraction).Result)
}

func TestAStallIsNamedWithItsCounts(t *testing.T) {
	d := runLoad(recordedLoad(cycle(40)), everyNth(50))
	assert.Equal(t, []string{"tail: slow_fraction is FAIL: 10 of 512 requests (2.0%) waited over 100 ms for a first token (ttft_ms), " +
		"against 0.0% in the baseline; 10 of 16 rounds had more than is usual there, against 0 of 10"}, d.Reasons[:1])
}

func TestOneStallIsNoEvidence(t *testing.T) {
	for _, rounds := range []int{3, 10} {
		judge := recordedLoad(cycle(40))
		judge.MaxRounds = rounds
		allAtOnce := slices.Concat(slices.Repeat([]float64{340}, 8), slices.Repeat([]float64{40}, 5000))
		d := runLoad(judge, cycle(allAtOnce...))
		assert.Equal(t, pass, d.Verdict, rounds)
		assert.Contains(t, strings.Join(d.Notes, ""), "slow_fraction passes over its limit", rounds)
	}
}

func TestOneRoundFullOfStallsDoesNotPass(t *testing.T) {
	for _, merged := range []bool{false, true} {
		judge := recordedLoad(cycle(40))
		judge.MaxRounds, judge.Merged = 1, merged
		assert.Equal(t, unsure, gateOf(runLoad(judge, everyNth(12)), report.TotalSlowFraction).Result)
	}
}

func TestAPassTakesEnoughRequestsOrSaysSo(t *testing.T) {
	judge := recordedLoad(cycle(40))
	rounds, d := unhurried(runner.LoadLoop(judge, loaded(cycle(40))))
	assert.Len(t, rounds, 5)
	assert.NotContains(t, strings.Join(d.Notes, ""), "too few")

	judge.MaxRounds = 2
	d = runLoad(judge, cycle(40))
	assert.Equal(t, pass, d.Verdict)
	assert.Contains(t, d.Notes, "64 requests are too few to see a stall in one request of 50, which takes 150: allow more rounds")
}

func TestALimitOfItsOwnAllowsStalls(t *testing.T) {
	judge := recordedLoad(cycle(40))
	cfg := loadSettings()
	cfg.Limits = map[string]string{"slow_fraction": "5%"}
	judge.Limits = runner.LoadLimits(cfg)
	assert.Equal(t, pass, gateOf(runLoad(judge, everyNth(50)), report.TotalSlowFraction).Result)
}

func TestABaselineFromBeforeTailsWereStoredGatesThemByItsP99(t *testing.T) {
	judge := recordedLoad(cycle(40))
	anchor := judge.Baseline.File.Runs[0].Series
	for name := range anchor {
		anchor[name] = anchor[name][:min(regress.BaselineRounds, len(anchor[name]))]
		if strings.Contains(name, "_fraction") {
			delete(anchor, name)
		}
	}
	d := runLoad(judge, everyNth(50))
	assert.Equal(t, fail, gateOf(d, report.TotalSlowFraction).Result)
	assert.Contains(t, d.Notes, "the baseline has no long_gap_fraction, which its next passing update adds")
}

func TestTheSlowestRequestsAreThoseOfTheFault(t *testing.T) {
	pool := metrics.NewLoad(loadSettings())
	for id, rec := range map[string]clients.Record{"late": answer(500, 510), "frozen": answer(10, 400), "long": answer(10, 300, 600, 900)} {
		rec.RequestID = id
		pool.Add(&rec)
	}
	pool.EndRound(3)
	for metric, want := range map[string]string{
		report.TotalSlowFraction: "late", report.MetricTTFT: "late", report.TotalLongGapFraction: "frozen", report.TotalOutputTokensPerS: "long",
	} {
		d := regress.Decision{Verdict: fail, Gates: []report.Gate{{Metric: metric, Result: fail, DriftPct: new(1.0)}}}
		slowest := d.Slowest(pool.Summary())
		require.Len(t, slowest, 3, metric)
		assert.Equal(t, want, slowest[0].RequestID, metric)
	}
	assert.Nil(t, regress.Decision{Verdict: pass}.Slowest(pool.Summary()))
}
