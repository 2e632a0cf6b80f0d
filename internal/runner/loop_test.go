package runner_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
)

func TestATimeLimitNeverEndsARunBeforeItCouldFail(t *testing.T) {
	for limit, want := range map[time.Duration]string{200 * time.Second: "", 170 * time.Second: "it takes 3 turns to tell a slowdown from chance"} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			rounds, _, err := runner.Loop[int]{
				Fewest: 3, MaxRounds: 10,
				Measure: func(_ context.Context, n int) (int, error) {
					time.Sleep(time.Minute)
					return n, nil
				},
				Judge: func([]int, bool) regress.Decision {
					return regress.Decision{Verdict: report.Inconclusive, Pending: true}
				},
			}.Run(ctx)
			if want != "" {
				assert.ErrorContains(t, err, want)
				return
			}
			assert.NoError(t, err)
			assert.Len(t, rounds, 3)
		})
	}
}

func TestRoundsOfAMinute(t *testing.T) {
	var (
		info      = regress.Decision{Verdict: report.Info}
		suspicion = regress.Decision{Verdict: report.Inconclusive, Pending: true}
	)
	for name, c := range map[string]struct {
		record       int
		decision     regress.Decision
		limit        time.Duration
		rounds       int
		err, warning string
	}{
		"no baseline":                  {0, info, time.Hour, 1, "", ""},
		"a new baseline":               {5, info, 6 * time.Minute, 5, "", ""},
		"no time for one":              {5, info, 4 * time.Minute, 1, "a baseline takes 5 rounds: this run needs about 4m0s", ""},
		"a failure ends the recording": {5, regress.Decision{Verdict: report.Fail}, time.Hour, 1, "", ""},
		"a clear pass":                 {0, regress.Decision{Verdict: report.Pass}, 2 * time.Minute, 1, "", ""},
		"a suspicion":                  {0, suspicion, time.Hour, 10, "", ""},
		"a third is left alone":        {0, suspicion, 9 * time.Minute, 5, "", "only 5 of the 10 rounds"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.limit)
			defer cancel()
			lastLooks := 0
			rounds, d, err := runner.Loop[int]{
				Record: c.record, MaxRounds: 10,
				Measure: func(_ context.Context, n int) (int, error) {
					time.Sleep(time.Minute)
					return n, nil
				},
				Judge: func(_ []int, last bool) regress.Decision {
					if last {
						lastLooks++
					}
					return c.decision
				},
			}.Run(ctx)
			assert.Len(t, rounds, c.rounds, name)
			if c.err != "" {
				assert.ErrorContains(t, err, c.err, name)
				return
			}
			assert.NoError(t, err, name)
			assert.Equal(t, 1, lastLooks, name)
			assert.Equal(t, c.warning != "", d.Warnings != nil, name)
			assert.Contains(t, strings.Join(d.Warnings, ""), c.warning)
		})
	}
}

func TestAFailedRoundIsKeptAndNotJudged(t *testing.T) {
	rounds, d, err := runner.Loop[string]{Measure: func(context.Context, int) (string, error) { return "half", io.EOF }}.Run(t.Context())
	assert.ErrorIs(t, err, io.EOF)
	assert.Equal(t, []string{"half"}, rounds)
	assert.Zero(t, d)
}

func TestQuickRoundsGoOnPastTheDefaultBound(t *testing.T) {
	var (
		passing   = regress.Decision{Verdict: report.Pass}
		sampling  = regress.Decision{Verdict: report.Inconclusive, Sampling: true}
		suspicion = regress.Decision{Verdict: report.Inconclusive, Pending: true}
	)
	for name, c := range map[string]struct {
		decision regress.Decision
		round    time.Duration
		stretch  bool
		rounds   int
		note     string
	}{
		"a bound that was set":    {sampling, time.Second, false, 6, "5s of this run went to looking for rare stalls; a lower max_rounds saves that"},
		"quick rounds":            {sampling, time.Second, true, 40, "39s of this run"},
		"a minute more":           {sampling, 20 * time.Second, true, 9, "2m40s of this run"},
		"slow rounds":             {sampling, 2 * time.Minute, true, 6, "10m0s of this run"},
		"a figure in doubt":       {suspicion, time.Second, true, 10, ""},
		"a span of five seconds":  {passing, 2 * time.Second, true, 3, "4s of this run"},
		"one round that fills it": {passing, time.Minute, true, 1, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			rounds, d, err := runner.Loop[int]{
				MaxRounds: 6, Sampling: runner.Sampling{Rounds: 6, Setting: "max_rounds", Stretch: c.stretch, Span: 5 * time.Second},
				Measure: func(_ context.Context, n int) (int, error) {
					time.Sleep(c.round)
					return n, nil
				},
				Judge: func([]int, bool) regress.Decision { return c.decision },
			}.Run(t.Context())
			assert.NoError(t, err, name)
			assert.Len(t, rounds, c.rounds, name)
			assert.Equal(t, c.note != "", d.Notes != nil, name)
			assert.Contains(t, strings.Join(d.Notes, ""), c.note, name)
		})
	}
}
