package serving_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/serving"
	"github.com/tarebench/tare/internal/tell"
)

func TestObjectives(t *testing.T) {
	good, bad := answer(0, 12345.5, 12355.5), with(answer(0), broken)
	for name, c := range map[string]struct {
		failed  float64
		slo     settings.SLO
		records []clients.Record
		verdict report.Verdict
		reason  string
	}{
		"nothing to hold":    {0, settings.SLO{}, []clients.Record{good}, report.Info, "there is no baseline"},
		"failures on a line": {0.5, settings.SLO{}, []clients.Record{good, bad}, report.Info, "there is no baseline"},
		"too many failures":  {0.3, settings.SLO{}, []clients.Record{good, good, bad}, report.Fail, "is 0.333333, want at most 0.3 (serving.max_failed_fraction); 1 of 3 requests failed"},
		"none completed":     {1, settings.SLO{}, []clients.Record{bad}, report.Fail, "no request completed"},
		"met on the line":    {0, settings.SLO{ITL: 10 * time.Millisecond}, []clients.Record{good}, report.Pass, ""},
		"missed":             {0, settings.SLO{TTFT: 12 * time.Second}, []clients.Record{good}, report.Fail, "ttft_ms p99 is 12345.5, want at most 12000 (serving.slo.ttft_ms)"},
		"no samples":         {0, settings.SLO{ITL: time.Second}, []clients.Record{answer(0, 1)}, report.Fail, "itl_ms p99 has no samples"},
	} {
		cfg := defaults()
		cfg.Serving.MaxFailedFraction, cfg.Serving.SLO = c.failed, c.slo
		r := figures(cfg, c.records...)
		serving.Judge(r, cfg, new(tell.Golden), false)
		assert.Equal(t, c.verdict, r.Verdict, name)
		assert.Contains(t, strings.Join(r.Reasons, "\n"), c.reason, name)
	}
}

func TestMetObjectiveDoesNotStandForARequiredBaseline(t *testing.T) {
	cfg := defaults()
	cfg.RequireBaseline, cfg.Serving.SLO.TTFT = true, time.Second
	r := figures(cfg, answer(0, 1))
	serving.Judge(r, cfg, new(tell.Golden), false)
	assert.Equal(t, report.Fail, r.Verdict)
}

// round returns a round of one request, which makes so many tokens.
func round(ttft, itl float64, made int) report.Round {
	return serving.Round(1, figures(defaults(), with(answer(0, ttft, ttft+itl), tokens(made))))
}

func TestRoundsAgainstABaseline(t *testing.T) {
	usual := round(900, 100, 100)
	steady := slices.Repeat([]report.Round{usual}, 5)
	six := func(r report.Round) []report.Round { return slices.Repeat([]report.Round{r}, 6) }
	for name, c := range map[string]struct {
		stored, run []report.Round
		verdict     report.Verdict
		reason      string
	}{
		"unchanged":        {steady, steady[:1], report.Pass, ""},
		"on the limits":    {steady, six(round(990, 110, 110)), report.Pass, ""},
		"slower ttft":      {steady, six(round(991, 100, 110)), report.Fail, "ttft_ms p50 is FAIL: 991 against 900"},
		"slower itl":       {steady, six(round(889, 111, 100)), report.Fail, "itl_ms p90 is FAIL"},
		"less throughput":  {steady, six(round(900, 100, 94)), report.Fail, "output_tokens_per_s is FAIL: 94 against 100"},
		"one bad round":    {steady, []report.Round{round(2000, 100, 100), usual, usual}, report.Pass, ""},
		"every other bad":  {steady, slices.Repeat([]report.Round{round(2000, 100, 100), usual}, 3), report.Inconclusive, "rounds ranged from 900 to 2000"},
		"the gaps vanish":  {steady, six(serving.Round(1, figures(defaults(), with(answer(0, 900), tokens(100))))), report.Fail, "missing"},
		"nothing is known": {[]report.Round{{Figures: map[string]float64{"other": 1}}}, steady, report.Fail, "none of the figures"},
	} {
		stored := map[string][][]float64{}
		for _, round := range c.stored {
			for figure, v := range round.Figures {
				stored[figure] = append(stored[figure], []float64{v})
			}
		}
		file := &baseline.File{Runs: []baseline.Run{{Series: stored}}}
		r := figures(defaults(), answer(0, 1))
		r.Rounds = c.run
		serving.Judge(r, defaults(), &tell.Golden{File: file}, false)
		assert.Equal(t, c.verdict, r.Verdict, name)
		assert.Contains(t, strings.Join(r.Reasons, "\n"), c.reason, name)
		if c.verdict == report.Pass {
			assert.Equal(t, name == "one bad round", serving.WantsMore(defaults(), file, c.run[:1]), name)
		}
	}
}
