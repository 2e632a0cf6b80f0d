package scorecard_test

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestAShortFirstRequestSetsNoLimit(t *testing.T) {
	t.Parallel()
	body := `{"messages":[{"role":"user","content":"Tell me more"}],"max_tokens":%d}` + "\n"
	lines := slices.Repeat([]string{fmt.Sprintf(body, 400)}, 40)
	for _, short := range []int{0, 1} {
		file := filepath.Join(t.TempDir(), "requests.jsonl")
		require.NoError(t, os.WriteFile(file, []byte(strings.Join(slices.Insert(slices.Clone(lines), short, fmt.Sprintf(body, 1)), "")), 0o600))
		r := row{build: exactly(noBound, 10*ms), set: func(cfg *gates.Config) {
			cfg.Search.By, cfg.Search.Max, cfg.Search.Step = "rate", 40, 5*time.Second
			cfg.Serving.RequestsFile, cfg.Serving.SLO.TTFT = file, 300*ms
		}}.trial(t, report.Search, 0)
		assert.Equal(t, new(40.0), r.Totals.MaxRatePerS, r.Rounds)
		assert.Nil(t, r.Totals.MaxLoadHigh)
	}
}

func TestThroughputIsThatOfTheSteadyState(t *testing.T) {
	t.Parallel()
	const streams = 16 * 100 / 1.99 // tokens a second, of 16 users whose 100 take 1.99 s
	for name, c := range map[string]struct {
		set  func(*config.Serving)
		want float64
	}{
		"a ramp of 2 s and then 8 s":      {func(s *config.Serving) { s.Rampup, s.Duration = 2*time.Second, 8*time.Second }, streams},
		"a ramp of many requests":         {func(s *config.Serving) { s.Rampup, s.Duration = 32*time.Second, 7*time.Second }, streams},
		"no ramp":                         {func(s *config.Serving) { s.Duration = 7 * time.Second }, streams},
		"a ramp and a count":              {func(s *config.Serving) { s.Rampup, s.NumRequests = 3*time.Second, 60 }, streams},
		"a window shorter than a request": {func(s *config.Serving) { s.Concurrency, s.Duration = new(1), time.Second/10 }, streams / 16},
		"users who pause": {func(s *config.Serving) {
			s.Turns, s.Think, s.Rampup, s.Duration = 3, 6*time.Second, 5*time.Second, 20*time.Second
		}, 16 * 100 / 7.99},
		"sessions longer than the window": {func(s *config.Serving) {
			s.Concurrency, s.Rate, s.Arrival, s.Turns, s.Think, s.Duration = nil, 2, "constant", 5, 10*time.Second, 10*time.Second
		}, 2 * 5 * 100},
	} {
		r := row{build: exactly(noBound, 20*ms), set: func(cfg *gates.Config) {
			cfg.Serving.Concurrency, cfg.Serving.OutputTokens = new(16), 100
			c.set(&cfg.Serving)
		}}.trial(t, report.Serving, 0)
		assert.InEpsilon(t, c.want, *r.Totals.OutputTokensPerS, 0.01, name)
		assert.InEpsilon(t, c.want/100, *r.Totals.RequestsPerS, 0.01, name)
		assert.InEpsilon(t, c.want/100*1.99, *r.Totals.MeanConcurrency, 0.01, name)
	}
}

func TestALimitThatAnswersNeverReachDoesNotSizeTheFill(t *testing.T) {
	t.Parallel()
	server := exactly(8, 20*ms)
	server.mostTokens = 100
	r := row{build: server, set: func(cfg *gates.Config) { cfg.Serving.OutputTokens, cfg.Serving.Duration = 4096, 10*time.Second }}.trial(t, report.Serving, 0)
	assert.InDelta(t, 6, r.Window.OpensS, 0.5) // three requests
}

func TestASearchOnATracePlaysItsPeakWhereverThatIs(t *testing.T) {
	testsupport.SkipShort(t)
	t.Parallel()
	for _, peakFrom := range []float64{0, 1500, 2400} {
		trace := "Timestamp,Request tokens,Response tokens\n"
		for at := 0.0; at < 3000; at += 0.1 {
			if inPeak := at >= peakFrom && at < peakFrom+600; inPeak || int(math.Round(10*at))%5 == 0 {
				trace += fmt.Sprintf("%.1f,8,16\n", at)
			}
		}
		file := filepath.Join(t.TempDir(), "trace.csv")
		require.NoError(t, os.WriteFile(file, []byte(trace), 0o600))
		r := row{build: eightSlots, set: func(cfg *gates.Config) {
			cfg.Search.By, cfg.Search.Step, cfg.Serving.TraceFile, cfg.Serving.SLO.TTFT = "rate", 5*time.Second, file, 300*ms
		}}.trial(t, report.Search, 0)
		assert.InEpsilon(t, 5, *r.Totals.MaxTraceSpeed, 0.1, "50 requests a second, over the 10 of a peak from %v s", peakFrom)
		assert.Regexp(t, `busiest stretch of the file, from \w+ of its \w+, which has 2.8 times its mean rate`, r.Notes)
	}
}

// The stored values are what release 8e2cbc0 gave for such servers.
func TestABaselineFromBeforeTheSteadyStateGoesOnGating(t *testing.T) {
	testsupport.SkipShort(t)
	search := func(by string, turns int, think time.Duration) func(*gates.Config) {
		return func(cfg *gates.Config) {
			cfg.Search.By, cfg.Serving.SLO.TTFT, cfg.Serving.InputTokens, cfg.Serving.OutputTokens = by, 300*ms, 8, 16
			cfg.Serving.Turns, cfg.Serving.Think = turns, think
		}
	}
	for name, c := range map[string]struct {
		check report.Check
		row   row
		total func(report.Totals) *float64
		truth float64
	}{
		"sessions, far too high": {report.Search, row{old: eightSlots, set: search("rate", 5, 10*time.Second),
			stored: map[string]float64{"max_rate_per_s": 24.1, "sure_load": 23, "output_tokens_per_s": 0}}, func(t report.Totals) *float64 { return t.MaxRatePerS }, 9.06},
		"users, far too low": {report.Search, row{old: eightSlots, set: search("concurrency", 5, 5*time.Second),
			stored: map[string]float64{"max_concurrency": 16, "sure_load": 16, "output_tokens_per_s": 0}}, func(t report.Totals) *float64 { return t.MaxConcurrency }, 273},
		"users, with no objective": {report.Search, row{old: eightSlots, build: exactly(2, 10*ms), set: func(cfg *gates.Config) {
			cfg.Search.By, cfg.Serving.OutputTokens = "concurrency", 16
		}, stored: map[string]float64{"max_concurrency": 8, "sure_load": 8, "output_tokens_per_s": 0}}, func(t report.Totals) *float64 { return t.MaxConcurrency }, 8.5},
		"a ramp": {report.Serving, row{old: exactly(noBound, 20*ms), stored: map[string]float64{"output_tokens_per_s": 647}, set: func(cfg *gates.Config) {
			cfg.Serving.Concurrency, cfg.Serving.OutputTokens, cfg.Serving.Rampup, cfg.Serving.Duration = new(16), 100, 2*time.Second, 8*time.Second
		}}, func(t report.Totals) *float64 { return t.OutputTokensPerS }, 804},
		"users with no pause after a session": {report.Serving, row{old: eightSlots, stored: map[string]float64{"output_tokens_per_s": 8 * 32 / 2.32}, set: func(cfg *gates.Config) {
			cfg.Serving.OutputTokens, cfg.Serving.Turns, cfg.Serving.Think, cfg.Serving.NumRequests = 16, 2, 2*time.Second, 320
		}}, func(t report.Totals) *float64 { return t.OutputTokensPerS }, 8 * 16 / 2.16},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			worse := cmp.Or(c.row.build, c.row.old.slower(2))
			c.row.build = c.row.old
			same := c.row.trial(t, c.check, 0)
			assert.Equal(t, report.Pass, same.Verdict, same.Reasons)
			assert.InEpsilon(t, c.truth, *c.total(same.Totals), 0.1)
			assert.Regexp(t, "(?i)reset", same.Next)

			c.row.build = worse
			assert.Equal(t, report.Fail, c.row.trial(t, c.check, 0).Verdict)
		})
	}
}
