package regress_test

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

// answer returns a request that was sent at 0, and got outputs at these milliseconds.
func answer(outputs ...float64) clients.Record {
	rec := clients.Record{Sent: 1, Ended: 1}
	for _, ms := range outputs {
		rec.Ended = rec.Sent.Add(stats.FromMillis(ms))
		rec.Outputs = append(rec.Outputs, rec.Ended)
	}
	rec.Finish(nil)
	return rec
}

var defaults = sync.OnceValue(settings.Defaults[settings.Gates])

func roundOf(cfg settings.Gates, records ...clients.Record) metrics.LoadRound {
	pool := metrics.NewLoad(cfg)
	for i := range records {
		pool.Add(&records[i])
	}
	return pool.EndRound(len(records))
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
		r := runner.LoadJudge(cfg, regress.Baseline{}).Judge([]metrics.LoadRound{roundOf(cfg, c.records...)}, true)
		assert.Equal(t, c.verdict, r.Verdict, name)
		assert.Contains(t, strings.Join(r.Reasons, "\n"), c.reason, name)
	}
}

func TestAnEarlierBaselineGatesAnswersAsItsReleaseReadThem(t *testing.T) {
	rounds := func(rec clients.Record, asEarlier bool) []metrics.LoadRound {
		pool := metrics.NewLoad(defaults())
		if asEarlier {
			pool.GateAsEarlier()
		}
		pool.Add(&rec)
		return slices.Repeat([]metrics.LoadRound{pool.EndRound(1)}, 6)
	}
	gapsOf := func(ms float64) clients.Record {
		rec := answer(1000, 1000+ms, 1000+2*ms)
		rec.Usage.Completion = new(9)
		return rec
	}
	for name, readNow := range map[string]func(*clients.Record){
		"hidden":     func(rec *clients.Record) { rec.UnseenTokens = 6 },
		"summarised": func(rec *clients.Record) { rec.UnseenTokens, rec.SummaryChunks = 6, 1 },
		"uncounted":  func(rec *clients.Record) { rec.Refuted, rec.Usage.Completion = rec.Usage.Completion, new(20) },
		"rare": func(rec *clients.Record) {
			rec.RareOutputs = answer(100, 200).Outputs
			rec.Outputs = slices.Concat(rec.RareOutputs, rec.Outputs)
		},
	} {
		judge := runner.LoadJudge(defaults(), regress.Baseline{})
		stored := judge.Entry(rounds(gapsOf(20), false), nil)
		judge.Baseline.File = &baseline.File{Runs: []baseline.Run{{Series: stored.Series, Answers: stored.Answers}}}
		for gapMS, want := range map[float64]report.Verdict{20: report.Pass, 40: report.Fail} {
			rec := gapsOf(gapMS)
			readNow(&rec)
			d := judge.Judge(rounds(rec, true), true)
			i := slices.IndexFunc(d.Gates, func(g report.Gate) bool { return g.Metric == report.MetricTPOT })
			assert.Equal(t, want, d.Verdict, name)
			assert.InDelta(t, 2*gapMS/8, *d.Gates[i].Value, 1e-6, name)
			assert.Contains(t, strings.Join(d.Warnings, ""), "reset it", name)
			if want == report.Pass {
				assert.Equal(t, stored.Series, judge.Entry(rounds(rec, true), nil).Series, name)
			}
		}
	}
}

func TestMetObjectiveDoesNotStandForARequiredBaseline(t *testing.T) {
	cfg := defaults()
	cfg.Serving.SLO.TTFT = time.Second
	r := runner.LoadJudge(cfg, regress.Baseline{Required: true}).Judge([]metrics.LoadRound{roundOf(cfg, answer(1))}, true)
	assert.Equal(t, report.Fail, r.Verdict)
}

// A pace is how a server answers each request of a round: in so many chunks, of so many tokens.
type pace struct {
	ttft, gap        float64
	chunks, perChunk int
	slow             func(request, chunk int) float64 // more time before a chunk
}

var usual = pace{ttft: 100, gap: 60, chunks: 32, perChunk: 1}

// rounds returns n equal rounds of 100 requests, a tenth of a second apart.
func (p pace) rounds(n int) []metrics.LoadRound {
	cfg := loadSettings()
	var records []clients.Record
	for request := range 100 {
		var outputs []float64
		now := 100*float64(request) + p.ttft - p.gap
		for chunk := range p.chunks {
			now += p.gap
			if p.slow != nil {
				now += p.slow(request, chunk)
			}
			outputs = append(outputs, now)
		}
		rec := answer(outputs...)
		rec.Sent = rec.Sent.Add(time.Duration(request) * 100 * time.Millisecond)
		rec.Usage.Completion = new(p.chunks * p.perChunk)
		records = append(records, rec)
	}
	return slices.Repeat([]metrics.LoadRound{roundOf(cfg, records...)}, n)
}

func (p pace) with(change func(*pace)) pace {
	change(&p)
	return p
}

func loadSettings() settings.Gates {
	cfg := defaults()
	cfg.Serving.OutputTokens = 32
	return cfg
}

// against returns a judge whose baseline has these rounds.
func against(stored []metrics.LoadRound) regress.Load {
	judge := runner.LoadJudge(loadSettings(), regress.Baseline{})
	e := judge.Entry(stored, nil)
	judge.Baseline.File = &baseline.File{Runs: []baseline.Run{{Series: e.Series, Answers: e.Answers}}}
	return judge
}

// againstSchema1 is against with only what the first release stored.
func againstSchema1(stored []metrics.LoadRound) regress.Load {
	judge := against(stored)
	anchor := &judge.Baseline.File.Runs[0]
	anchor.Answers = nil
	maps.DeleteFunc(anchor.Series, func(name string, _ baseline.Rounds) bool {
		return !slices.Contains([]string{"ttft_ms p50", "ttft_ms p90", "itl_ms p50", "itl_ms p90", "output_tokens_per_s"}, name)
	})
	return judge
}

var speculative = pace{ttft: 100, gap: 120, chunks: 8, perChunk: 4}

func TestRoundsAgainstABaseline(t *testing.T) {
	stalled := usual.with(func(p *pace) { p.ttft = 2000 })
	for name, c := range map[string]struct {
		stored       pace
		run          []metrics.LoadRound
		now, schema1 report.Verdict
		says         string
	}{
		"unchanged":       {usual, usual.rounds(1), pass, pass, ""},
		"on the limits":   {usual, usual.with(func(p *pace) { p.ttft, p.gap = 110, 66 }).rounds(6), pass, pass, ""},
		"slower ttft":     {usual, usual.with(func(p *pace) { p.ttft = 111 }).rounds(6), fail, fail, "ttft_ms p50 is FAIL: 111 ms against 100 ms"},
		"slower decoding": {usual, usual.with(func(p *pace) { p.gap = 67 }).rounds(6), fail, fail, "tpot_ms p50 is FAIL: 67 ms against 60 ms"},
		"less throughput": {usual, usual.with(func(p *pace) { p.gap = 90 }).rounds(6), fail, fail, "output_tokens_per_s is FAIL"},
		"one bad round":   {usual, slices.Concat(stalled.rounds(1), usual.rounds(2)), pass, pass, ""},
		"every other bad": {usual, slices.Repeat(slices.Concat(stalled.rounds(1), usual.rounds(1)), 3), unsure, unsure, "not in every round: the best had 100 ms"},

		"speculation doubles the speed": {usual, speculative.rounds(6), pass, pass, "itl_ms is not compared, since chunks hold 4 tokens"},
		"larger chunks, and slower":     {usual, speculative.with(func(p *pace) { p.gap = 400 }).rounds(6), fail, fail, "tpot_ms p50 is FAIL"},
		"like chunks, and slower":       {speculative, speculative.with(func(p *pace) { p.gap = 140 }).rounds(6), fail, fail, "itl_ms p50 is FAIL"},
		"speculation is lost":           {speculative, usual.rounds(6), fail, fail, "tpot_ms p50 is FAIL"},
		"a pause at every twelfth token": {usual, usual.with(func(p *pace) {
			p.slow = func(_, chunk int) float64 { return float64(chunk % 12 / 11 * 200) }
		}).rounds(6), fail, pass, "e2e_ms p50 is FAIL"},
		"three in a hundred start late": {usual, usual.with(func(p *pace) {
			p.slow = func(request, chunk int) float64 { return map[bool]float64{true: 500}[request%33 == 5 && chunk == 0] }
		}).rounds(6), fail, pass, "ttft_ms p99 is FAIL"},
		"three in a hundred crawl": {usual, usual.with(func(p *pace) {
			p.slow = func(request, _ int) float64 { return map[bool]float64{true: 60}[request%33 == 5] }
		}).rounds(6), fail, pass, "e2e_ms p99 is FAIL"},
		"shorter answers":         {usual, usual.with(func(p *pace) { p.chunks = 10 }).rounds(3), unsure, unsure, "the work changed: answers have 10 tokens on average, and had 32"},
		"shorter and slower":      {usual, usual.with(func(p *pace) { p.chunks, p.gap = 10, 90 }).rounds(6), fail, fail, "tpot_ms p50 is FAIL"},
		"answers of one token":    {usual, usual.with(func(p *pace) { p.chunks = 1 }).rounds(3), unsure, fail, "the work changed"},
		"always short, as before": {usual.with(func(p *pace) { p.chunks = 10 }), usual.with(func(p *pace) { p.chunks = 10 }).rounds(1), pass, pass, ""},
	} {
		d := against(c.stored.rounds(5)).Judge(c.run, true)
		assert.Equal(t, c.now, d.Verdict, name)
		assert.Contains(t, strings.Join(slices.Concat(d.Reasons, d.Notes), "\n"), c.says, name)
		assert.Equal(t, c.schema1, againstSchema1(c.stored.rounds(5)).Judge(c.run, true).Verdict, "%s, against schema 1", name)
	}
}

func TestOnlyASuspicionTakesAnotherRound(t *testing.T) {
	judge := against(usual.rounds(5))
	assert.False(t, judge.Judge(usual.rounds(1), false).Pending)
	assert.True(t, judge.Judge(usual.with(func(p *pace) { p.ttft = 2000 }).rounds(1), false).Pending)
}

func TestABaselineOfOtherFiguresFails(t *testing.T) {
	d := against([]metrics.LoadRound{{Figures: map[string]float64{"other": 1}}}).Judge(usual.rounds(1), true)
	assert.Equal(t, report.Fail, d.Verdict)
	assert.Contains(t, d.Reasons[0], "none of the figures")
}

func TestAnUpdateTakesTheRoundsThatNewFiguresNeed(t *testing.T) {
	judge := againstSchema1(usual.rounds(5))
	assert.False(t, judge.Judge(usual.rounds(1), false).Pending)
	judge.Baseline.Update = true
	assert.True(t, judge.Judge(usual.rounds(4), false).Pending)
	assert.False(t, judge.Judge(usual.rounds(5), false).Pending)

	// Its gaps are of single tokens, and must not be taken for those of these chunks.
	assert.Zero(t, judge.Entry(speculative.rounds(5), nil).Answers[0].TokensPerChunk)
}

func TestAnObjectiveOnGapsExplainsItsRule(t *testing.T) {
	cfg := defaults()
	cfg.Serving.SLO.ITL = 3 * time.Millisecond
	round := roundOf(cfg, answer(1, 2, 3, 4, 9))
	d := runner.LoadJudge(cfg, regress.Baseline{}).Judge([]metrics.LoadRound{round}, true)
	assert.Equal(t, report.Fail, d.Verdict)
	assert.Regexp(t, "p99 of all gaps.*mean gap.*serving.slo.tpot_ms", d.Notes[0])
	assert.Contains(t, d.Warnings[0], "itl_ms p99 is the worst of only 4 samples")
}

func TestDroppedRequests(t *testing.T) {
	for _, c := range []struct {
		dropped, of int
		mayFail     float64
		want        report.Verdict
	}{{4, 32, 0, report.Fail}, {1, 32, 0, report.Info}, {4, 32, 0.2, report.Info}, {9, 1000, 0, report.Info}, {11, 1000, 0, report.Fail}} {
		cfg := defaults()
		cfg.Serving.MaxFailedFraction = c.mayFail
		records := slices.Repeat([]clients.Record{answer(1)}, c.of)
		for i := range c.dropped {
			records[i].Resent, records[i].Dropped = true, true
		}
		assert.Equal(t, c.want, runner.LoadJudge(cfg, regress.Baseline{}).Judge([]metrics.LoadRound{roundOf(cfg, records...)}, true).Verdict, c)
	}
}

func TestABaselineOfSingleRoundsCannotFailARunUntilItHasFive(t *testing.T) {
	at := func(ttft float64) []metrics.LoadRound { return usual.with(func(p *pace) { p.ttft = ttft }).rounds(1) }
	judge := against(at(100))
	judge.Merged = true
	for _, stored := range []float64{100.5, 99.5, 100.2, 100.1} {
		d := judge.Judge(at(1000), true)
		assert.Equal(t, unsure, d.Verdict)
		assert.Contains(t, d.Reasons[0], "needs 5 to know its noise")
		assert.Nil(t, gateOf(d, "ttft_ms p50").DetectablePct)
		judge.Baseline.File.Runs = append(judge.Baseline.File.Runs, baseline.Run{Series: judge.Entry(at(stored), nil).Series})
	}
	for ttft, want := range map[float64]report.Verdict{110: pass, 130: fail} {
		assert.Equal(t, want, judge.Judge(at(ttft), true).Verdict, ttft)
	}
}
