package regress_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
)

const pass, fail, unsure = report.Pass, report.Fail, report.Inconclusive

func TestTheRule(t *testing.T) {
	const limit = 0.1
	for name, c := range map[string]struct {
		regress.Estimate
		early, last report.Verdict
	}{
		"surely within":              {regress.Estimate{Shift: 0.05, Low: 0, High: 0.1}, pass, pass},
		"likely within":              {regress.Estimate{Shift: 0.1, Low: 0, High: 0.2}, unsure, pass},
		"within, but far from sure":  {regress.Estimate{Shift: 0, Low: -0.3, High: 0.21}, unsure, unsure},
		"beyond, perhaps by chance":  {regress.Estimate{Shift: 0.15, Low: 0, High: 0.3}, unsure, unsure},
		"beyond, and surely worse":   {regress.Estimate{Shift: 0.11, Low: 0.01, High: 0.2}, unsure, fail},
		"surely beyond":              {regress.Estimate{Shift: 0.2, Low: 0.11, High: 0.3}, fail, fail},
		"not by enough to hurry":     {regress.Estimate{Shift: 0.2, Low: 0.11, High: 0.3, Haste: 0.02}, unsure, fail},
		"beyond, but within noise":   {regress.Estimate{Shift: 0.15, Low: -0.1, High: 0.2, Noise: 0.2}, pass, pass},
		"within noise, yet sure":     {regress.Estimate{Shift: 0.15, Low: 0.05, High: 0.2, Noise: 0.2}, unsure, fail},
		"what a lucky launch can do": {regress.Estimate{Shift: 0.12, Low: 0.12, High: 0.12, Luck: 0.12}, unsure, unsure},
		"too little data":            {regress.Estimate{Low: math.Inf(-1), High: math.Inf(1)}, unsure, unsure},
	} {
		assert.Equal(t, c.early, c.Verdict(limit, regress.Look{Taken: 3}), name)
		assert.Equal(t, c.last, c.Verdict(limit, regress.Look{Last: true}), name)
		assert.NotEqual(t, fail, c.Verdict(limit, regress.Look{Taken: 2}), "%s: two rounds may be two stalls", name)
	}
}

// A tape gives the same times in each run, so that a second server can be worse in every request.
type tape []float64

func (tp tape) server() server { return cycle(tp...) }

// newTape has jitter, spells of noise and stalls, each of a random size or not at all.
func newTape(r *rand.Rand, level float64) (tp tape) {
	some := func(most float64) float64 { return most * max(2*r.Float64()-1, 0) }
	jitter, spells, stalls, spell := some(0.3), some(1), some(0.05), 0.0
	for range 4000 {
		if r.IntN(40) == 0 {
			spell = some(spells)
		}
		tp = append(tp, cycle(level*(1+spell+jitter*r.Float64())).stalling(r, stalls)())
	}
	return tp
}

// worse adds time to every request: evenly, with a spread of its own, in stalls, or more and more.
func (tp tape) worse(r *rand.Rand) tape {
	kind, size := r.IntN(4), math.Pow(10, 2.5*r.Float64())
	worse := slices.Clone(tp)
	for i := range worse {
		worse[i] += 0.001 + size*[]float64{0.1, r.Float64(), float64(i % 50 / 49), float64(i) / 500}[kind]
	}
	return worse
}

func TestAWorseServerNeverGetsABetterVerdict(t *testing.T) {
	launches := newGate(report.Paired)
	launches.Launches = runner.Turns(defaults(), true)
	for name, against := range map[string]func(old tape) func(tape) report.Verdict{
		"baseline": func(old tape) func(tape) report.Verdict {
			g := newGate(report.TTFT).recorded(old.server())
			return func(now tape) report.Verdict { return g.verdict(now.server()) }
		},
		"pairs": func(old tape) func(tape) report.Verdict {
			return func(now tape) report.Verdict { return newGate(report.Paired).verdict(now.server(), old.server()) }
		},
		"launches": func(old tape) func(tape) report.Verdict {
			return func(now tape) report.Verdict { return launches.verdict(now.server(), old.server()) }
		},
		"baseline under load": func(old tape) func(tape) report.Verdict {
			judge := recordedLoad(old.server())
			return func(now tape) report.Verdict { return runLoad(judge, now.server()).Verdict }
		},
		"turns": func(old tape) func(tape) report.Verdict {
			return func(now tape) report.Verdict { return runTurns(12, now.server(), old.server()).Verdict }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ranks := []report.Verdict{pass, unsure, fail}
			seen := shares(func(r *rand.Rand) report.Verdict {
				verdictOf := against(newTape(r, 100))
				now := newTape(r, 100+15*r.Float64()*r.Float64())
				better, worse := verdictOf(now), verdictOf(now.worse(r))
				require.GreaterOrEqual(t, slices.Index(ranks, worse), slices.Index(ranks, better), "%s became %s", better, worse)
				return better
			})
			assert.Len(t, seen, len(ranks), "the trials must start from every verdict")
		})
	}
}

// A suspicion of stalls takes more rounds, of which one might be lucky.
func TestStallsDoNotHideASlowdown(t *testing.T) {
	seen := shares(func(r *rand.Rand) report.Verdict {
		noisy := func(ms float64) (tp tape) {
			for range regress.StretchRounds {
				tp = append(tp, slices.Repeat(tape{ms * math.Exp(0.03*r.NormFloat64())}, 12)...)
			}
			return tp
		}
		g, slower := newGate(report.TTFT).recorded(noisy(100).server()), noisy(108)
		verdict := g.verdict(slower.server())
		for i := 99; i < len(slower); i += 100 {
			slower[i] += 300
		}
		if verdict == fail {
			require.Equal(t, fail, g.verdict(slower.server()))
		}
		return verdict
	})
	assert.Greater(t, seen[fail], 10)
}

func TestEveryGatedFigureCanHaveALimitOfItsOwn(t *testing.T) {
	gated := map[string][]string{
		report.TotalSlowFraction: nil, report.TotalLongGapFraction: nil,
		report.TotalMaxRatePerS: nil, report.TotalMaxConcurrency: nil, report.TotalMaxTraceSpeed: nil,
	}
	for _, d := range report.Catalog() {
		for _, series := range d.Stored {
			gated[d.Name] = slices.DeleteFunc(append(gated[d.Name], series.Stat), func(stat string) bool { return stat == "" })
		}
	}
	for name, stats := range gated {
		assert.ElementsMatch(t, stats, figure.Gated[name], name)
	}
	assert.Len(t, figure.Gated, len(gated))
}

func TestAFiguresOwnLimitComesFirst(t *testing.T) {
	for _, c := range []struct {
		limits map[string]string
		ms     float64
		want   report.Verdict
	}{
		{nil, 21.5, pass}, // within the noise floor
		{map[string]string{"ttft_ms.p50": "5%"}, 21.5, fail},
		{map[string]string{"ttft_ms/1000.p90": "1ms"}, 21.5, fail},
		{map[string]string{"ttft_ms.p50": "20ms"}, 39, fail}, // p90 keeps the general limit
		{map[string]string{"ttft_ms": "200ms"}, 219, pass},
		{map[string]string{"ttft_ms": "200ms"}, 221, fail},
		{map[string]string{"ttft_ms": "5%", "ttft_ms/1000": "50%"}, 29, pass},
	} {
		cfg := defaults()
		cfg.TTFT.PromptLengths, cfg.Limits = []int{testLength}, c.limits
		golden := gate{runner.TTFTJudge(cfg, report.TTFT.Traits(), false), quiet}
		paired := gate{runner.TTFTJudge(cfg, report.Paired.Traits(), false), quiet}
		assert.Equal(t, c.want, golden.recorded(cycle(20)).verdict(cycle(c.ms)), "%v, %v ms", c.limits, c.ms)
		assert.Equal(t, c.want, paired.verdict(cycle(c.ms), cycle(20)), "paired, %v, %v ms", c.limits, c.ms)
	}
}
