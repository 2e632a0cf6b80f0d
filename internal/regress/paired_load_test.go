package regress_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

func TestPairedLoadOfSteadyServers(t *testing.T) {
	round := func(tokens, tpotMS float64) metrics.LoadRound {
		return metrics.LoadRound{
			Figures: map[string]float64{"tpot_ms p50": tpotMS, "e2e_ms p50": tokens * tpotMS},
			Answers: baseline.Answers{Tokens: tokens}, Pooled: metrics.Pooled{Requests: report.Requests{Scheduled: 1, OK: 1}},
		}
	}
	for name, c := range map[string]struct {
		candidate metrics.LoadRound
		turns     int
		want      report.Verdict
		says      string
	}{
		"within the limit":       {round(100, 10.9), 6, report.Pass, ""},
		"past the limit":         {round(100, 11.1), 6, report.Fail, "tpot_ms p50 ratio is FAIL"},
		"too few turns to fail":  {round(100, 20), 5, report.Inconclusive, "too few to be sure"},
		"too few turns to pass":  {round(100, 10), 1, report.Inconclusive, "too few to be sure"},
		"shorter answers":        {round(30, 10), 6, report.Inconclusive, "the work differs"},
		"shorter, slower tokens": {round(30, 20), 6, report.Fail, "the work differs"},
	} {
		turns := slices.Repeat([]metrics.Turn{{Candidate: c.candidate, Reference: round(100, 10)}}, c.turns)
		d := runner.PairedLoadJudge(settings.Defaults[settings.Gates](), false).Judge(turns, true)
		assert.Equal(t, c.want, d.Verdict, name)
		if c.says != "" {
			assert.Contains(t, d.Reasons[0], c.says, name)
			assert.Len(t, d.Advice, 1, name)
		}
	}
}

func TestALostCacheIsNamedUnderLoad(t *testing.T) {
	profile := func(ttftMS, cached float64) regress.Profile {
		return regress.Profile{
			Figures: map[string]float64{"ttft_ms p50": ttftMS, "e2e_ms p50": ttftMS + 500, "tpot_ms p50": 5},
			Stages:  baseline.Stages{AloneMS: 80, ShortestMS: 5, CachedFraction: cached},
		}
	}
	d := regress.Decision{
		Verdict: report.Fail, Reasons: []string{"ttft_ms p50 is FAIL"},
		Gates: []report.Gate{{Metric: report.MetricTTFT, Stat: "p50", Reason: "ttft_ms p50 is FAIL", Result: report.Fail, DriftPct: new(300.0)}},
	}
	assert.Equal(t, "cache: it serves 10% of the prompt tokens, against 80%; ttft_ms p50 is FAIL",
		regress.NameLoadStage(d, profile(20, 0.8), profile(80, 0.1), runner.LoadLimits(defaults())).Reasons[0])
}
