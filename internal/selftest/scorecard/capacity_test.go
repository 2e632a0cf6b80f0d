package scorecard_test

import (
	"cmp"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/internal/stats"
)

// A capacity is some traffic on a server, and the most of it that meets the objective. That is from
// an independent simulation of a million requests at each load, or from arithmetic.
type capacity struct {
	name    string
	build   build
	by      string
	ttft    time.Duration // the objective, at p99
	traffic func(*config.Serving)
	truth   float64

	stage       string // unless it is the queue
	fewRequests bool   // for a close result, so that only the interval must hold, with the advice that would narrow it
}

const noBound = 1 << 16

func exactly(slots int, token time.Duration) build {
	return build{slots: slots, first: 10 * ms, token: token, exact: true}
}

var eightSlots = exactly(8, 10*ms)

func answers(lengths string) func(*config.Serving) {
	return func(s *config.Serving) { s.OutputLengths = lengths }
}

func sessions(turns, pauses, lengths string) func(*config.Serving) {
	return func(s *config.Serving) { s.SessionTurns, s.ThinkTimes, s.OutputLengths = turns, pauses, lengths }
}

var capacities = []capacity{
	{name: "single requests", build: eightSlots, by: "rate", ttft: 300 * ms, traffic: answers("16"), truth: 43},
	{name: "4 turns, 0.5 s apart", build: eightSlots, by: "rate", ttft: 300 * ms, traffic: sessions("4", "0.5", "16"), truth: 10.3},
	{name: "5 turns, 10 s apart", build: eightSlots, by: "rate", ttft: 300 * ms, traffic: sessions("5", "10", "16"), truth: 9.06},
	{name: "users who pause 5 ± 4 s", build: eightSlots, by: "concurrency", ttft: 300 * ms, traffic: sessions("5", "lognormal(5,4)", "16"), truth: 238},
	{name: "64 slots, 200 ± 260 tokens at 20 ms, within 1 s", build: exactly(64, 20*ms), by: "rate", ttft: time.Second, traffic: answers("lognormal(200,260)"), truth: 13.4},
	{name: "256 slots, 500 ± 400 tokens at 30 ms, within 2 s", build: exactly(256, 30*ms), by: "rate", ttft: 2 * time.Second, traffic: answers("lognormal(500,400)"), truth: 15.9},
	{name: "1 slot, 50 tokens at 20 ms, within 5 s", build: exactly(1, 20*ms), by: "rate", ttft: 5 * time.Second, traffic: answers("50"), truth: 0.64, fewRequests: true},
	{name: "a gateway allows 20 a second, with a burst of 120", build: build{slots: 8, first: 10 * ms, token: 10 * ms, allowed: 20, burst: 120, exact: true},
		by: "rate", ttft: 300 * ms, traffic: answers("16"), truth: 20, stage: report.StageRateLimit},
	{name: "users who pause exactly 5 s", build: eightSlots, by: "concurrency", ttft: 300 * ms, traffic: sessions("1", "5", "16"), truth: 273},
	{name: "4 slots, users with 40 ± 30 tokens who pause 2 ± 2 s, within 0.8 s", build: exactly(4, 10*ms), by: "concurrency", ttft: 800 * ms,
		traffic: sessions("uniform(1,9)", "lognormal(2,2)", "lognormal(40,30)"), truth: 21, fewRequests: true},
	{name: "16 slots, 3 turns of 60 ± 50 tokens, 8 ± 6 s apart, within 0.5 s", build: exactly(16, 10*ms), by: "rate", ttft: 500 * ms,
		traffic: sessions("3", "lognormal(8,6)", "lognormal(60,50)"), truth: 7.02},
	{name: "2 slots, 10 tokens, within 0.15 s", build: exactly(2, 10*ms), by: "rate", ttft: 150 * ms, traffic: answers("10"), truth: 9.28, fewRequests: true},
	{name: "4 slots, 1 to 5 turns of 40 ± 30 tokens, no objective", build: exactly(4, 10*ms), by: "rate", traffic: sessions("uniform(1,5)", "1", "lognormal(40,30)"), truth: 3.33},
}

func (c capacity) row() row {
	return row{name: c.name, build: c.build, set: func(cfg *gates.Config) {
		cfg.Search.By, cfg.Serving.SLO.TTFT, cfg.Serving.InputTokens = c.by, c.ttft, 8
		c.traffic(&cfg.Serving)
	}}
}

func TestCapacity(t *testing.T) {
	testsupport.SkipShort(t)
	for _, c := range capacities {
		t.Run(strings.ReplaceAll(c.name, ",", ""), func(t *testing.T) {
			t.Parallel()
			c.score(t, cmp.Or(*seeds, 1))
		})
	}
}

func (c capacity) score(t *testing.T, seeds int) {
	var results, widths, minutes []float64
	near, held := 0, 0
	for seed := range seeds {
		r := c.row().trial(t, report.Search, seed+*firstSeed)
		require.NotNil(t, r.Totals.MaxLoadHigh, r.Reasons)
		result, low, high := *r.Gates[0].Value, *r.Totals.MaxLoadLow, *r.Totals.MaxLoadHigh
		results, widths = append(results, result), append(widths, 100*(high-low)/result)
		minutes = append(minutes, r.Timeline.SliceS) // a sixtieth of the search
		t.Logf("seed %d: %g, from %g to %g, in %.1f minutes", seed+*firstSeed, result, low, high, r.Timeline.SliceS)
		if result >= 0.88*c.truth && result <= 1.1*c.truth {
			near++
		}
		if low <= c.truth && c.truth <= high {
			held++
		}
		assert.Equal(t, cmp.Or(c.stage, report.StageQueue), r.Stage, r.Notes)
		if c.fewRequests && high-1 > 1.25*low || c.truth < 1 {
			assert.Regexp(t, `takes a long run of \w+, with search.step_s \d+`, r.Warnings)
		}
	}
	median := stats.Median(results)
	t.Logf("| %s | %g | %s | %d | %d | %.0f%% | %.0f |", c.name, c.truth, stats.Short(median), near, held, stats.Median(widths), stats.Median(minutes))
	assert.LessOrEqual(t, seeds-held, mostWrong(seeds, 85), "intervals that leave out the truth")
	if c.fewRequests {
		return
	}
	assert.LessOrEqual(t, seeds-near, mostWrong(seeds, 90), "results over 12%% under the truth, or 10%% over: %v", results)
	assert.InEpsilon(t, c.truth, median, max(0.04, 0.12/math.Sqrt(float64(seeds))), "the median of %v", results)
}
