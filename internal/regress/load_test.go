package regress_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
)

// answer returns a request that was sent at 0, and got outputs at these milliseconds.
func answer(outputs ...float64) clients.Record {
	rec := clients.Record{Sent: 1, Ended: 1}
	for _, ms := range outputs {
		rec.Ended = rec.Sent.Add(sample.FromMillis(ms))
		rec.Outputs = append(rec.Outputs, rec.Ended)
	}
	rec.Finish(nil)
	return rec
}

func defaults() settings.Gates { return settings.Defaults[settings.Gates]() }

func roundOf(cfg settings.Gates, records ...clients.Record) metrics.LoadRound {
	s := metrics.PoolRounds(cfg, len(records), records).Summary()
	return metrics.LoadRound{Figures: s.StoredFigures(), Pooled: s}
}

func TestObjectives(t *testing.T) {
	good, bad := answer(12345.5, 12355.5), answer()
	for name, c := range map[string]struct {
		failed  float64
		slo     config.SLO
		records []clients.Record
		verdict report.Verdict
		reason  string
	}{
		"nothing to hold":    {0, config.SLO{}, []clients.Record{good}, report.Info, "there is no baseline"},
		"failures on a line": {0.5, config.SLO{}, []clients.Record{good, bad}, report.Info, "there is no baseline"},
		"too many failures":  {0.3, config.SLO{}, []clients.Record{good, good, bad}, report.Fail, "is 0.333333, want at most 0.3 (serving.max_failed_fraction); 1 of 3 requests failed"},
		"none completed":     {1, config.SLO{}, []clients.Record{bad}, report.Fail, "no request completed"},
		"met on the line":    {0, config.SLO{ITL: 10 * time.Millisecond}, []clients.Record{good}, report.Pass, ""},
		"missed":             {0, config.SLO{TTFT: 12 * time.Second}, []clients.Record{good}, report.Fail, "ttft_ms p99 is 12345.5, want at most 12000 (serving.slo.ttft_ms)"},
		"no samples":         {0, config.SLO{ITL: time.Second}, []clients.Record{answer(1)}, report.Fail, "itl_ms p99 has no samples"},
	} {
		cfg := defaults()
		cfg.Serving.MaxFailedFraction, cfg.Serving.SLO = c.failed, c.slo
		r := regress.Load{Settings: cfg}.Judge([]metrics.LoadRound{roundOf(cfg, c.records...)}, true)
		assert.Equal(t, c.verdict, r.Verdict, name)
		assert.Contains(t, strings.Join(r.Reasons, "\n"), c.reason, name)
	}
}

func TestMetObjectiveDoesNotStandForARequiredBaseline(t *testing.T) {
	cfg := defaults()
	cfg.Serving.SLO.TTFT = time.Second
	r := regress.Load{Settings: cfg, Baseline: regress.Baseline{Required: true}}.Judge([]metrics.LoadRound{roundOf(cfg, answer(1))}, true)
	assert.Equal(t, report.Fail, r.Verdict)
}

// making returns a round of one request, which makes so many tokens.
func making(tokens int, rec clients.Record) metrics.LoadRound {
	rec.Usage.Completion = &tokens
	return roundOf(defaults(), rec)
}

func round(ttft, itl float64, tokens int) metrics.LoadRound {
	return making(tokens, answer(ttft, ttft+itl))
}

func TestRoundsAgainstABaseline(t *testing.T) {
	usual := round(900, 100, 100)
	steady := slices.Repeat([]metrics.LoadRound{usual}, 5)
	six := func(r metrics.LoadRound) []metrics.LoadRound { return slices.Repeat([]metrics.LoadRound{r}, 6) }
	for name, c := range map[string]struct {
		stored, run []metrics.LoadRound
		verdict     report.Verdict
		reason      string
	}{
		"unchanged":        {steady, steady[:1], report.Pass, ""},
		"on the limits":    {steady, six(round(990, 110, 110)), report.Pass, ""},
		"slower ttft":      {steady, six(round(991, 100, 110)), report.Fail, "ttft_ms p50 is FAIL: 991 against 900"},
		"slower itl":       {steady, six(round(889, 111, 100)), report.Fail, "itl_ms p90 is FAIL"},
		"less throughput":  {steady, six(round(900, 100, 94)), report.Fail, "output_tokens_per_s is FAIL: 94 against 100"},
		"one bad round":    {steady, []metrics.LoadRound{round(2000, 100, 100), usual, usual}, report.Pass, ""},
		"every other bad":  {steady, slices.Repeat([]metrics.LoadRound{round(2000, 100, 100), usual}, 3), report.Inconclusive, "rounds ranged from 900 to 2000"},
		"the gaps vanish":  {steady, six(making(100, answer(900))), report.Fail, "missing"},
		"nothing is known": {[]metrics.LoadRound{{Figures: map[string]float64{"other": 1}}}, steady, report.Fail, "none of the figures"},
	} {
		judge := regress.Load{Settings: defaults()}
		judge.Baseline.File = &baseline.File{Runs: []baseline.Run{{Series: judge.Series(c.stored)}}}
		r := judge.Judge(c.run, true)
		assert.Equal(t, c.verdict, r.Verdict, name)
		assert.Contains(t, strings.Join(r.Reasons, "\n"), c.reason, name)
		if c.verdict == report.Pass {
			assert.Equal(t, name == "one bad round", judge.Judge(c.run[:1], false).Pending, name)
		}
	}
}
