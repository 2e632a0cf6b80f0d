package regress_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

const testLength = 1000

type check struct {
	Kind report.Check
	Warm bool
}

// A written run is one of a single length, whose records are made up.
type written struct {
	regress.TTFT
	rounds []metrics.Sequence
}

func writtenRun(c check) *written {
	cfg := defaults()
	cfg.TTFT.PromptLengths, cfg.Long.MinPromptTokens = []int{testLength}, testLength
	return &written{TTFT: runner.TTFTJudge(cfg, c.Kind.Traits(), c.Warm)}
}

// took returns a request whose first token came after ms, or that had none if that is 0.
func took(ms float64, cached *int) clients.Record {
	rec := clients.Record{Sent: 1, Usage: clients.Usage{Prompt: new(testLength), Cached: cached}}
	if ms > 0 {
		rec.Outputs = []clients.Stamp{rec.Sent.Add(stats.FromMillis(ms))}
	}
	rec.Finish(nil)
	return rec
}

// addRound adds a round in which each request has the record that of returns.
func (run *written) addRound(of func(metrics.Step) clients.Record) {
	var round metrics.Sequence
	for repeat := range run.Repeats {
		step := metrics.Step{Length: testLength, Repeat: repeat}
		steps := []metrics.Step{step}
		if run.Warm {
			steps = []metrics.Step{{Length: testLength, Repeat: repeat, Priming: true}, step}
		}
		if run.Paired {
			steps = append(steps, metrics.Step{Length: testLength, Repeat: repeat, Side: metrics.Reference})
		}
		for _, s := range steps {
			round = append(round, metrics.Timed{Step: s, Record: of(s)})
		}
	}
	run.rounds = append(run.rounds, round)
}

// judged returns the decision against a baseline of these rounds, or against none.
func (run *written) judged(stored baseline.Rounds) regress.Decision {
	judge := run.TTFT
	if stored != nil {
		judge.Baseline.File = &baseline.File{Runs: []baseline.Run{{Series: map[string]baseline.Rounds{"ttft_ms/1000": stored}}}}
	}
	return judge.Judge(run.rounds, true)
}

// shaped returns twelve samples with this median and p90.
func shaped(median, p90 float64) []float64 {
	return append(slices.Repeat([]float64{median}, 8), p90, p90, p90, p90)
}

func TestVerdictsOnASteadyServer(t *testing.T) {
	long, longWarm := check{Kind: report.Long}, check{Kind: report.Long, Warm: true}
	ttft := check{Kind: report.TTFT}
	for _, c := range []struct {
		check     check
		base, now []float64
		want      report.Verdict
		says      string
	}{
		{ttft, shaped(800, 900), shaped(824, 945), report.Pass, ""},
		{ttft, shaped(800, 900), shaped(830, 945), report.Fail, "at 1000 tokens: ttft_ms/1000 p50 is FAIL: 830 ms against 800 ms"},
		{ttft, shaped(800, 900), shaped(800, 954), report.Fail, "954 ms against 900 ms"},
		{ttft, shaped(30, 30), shaped(32, 32), report.Pass, ""},
		{ttft, shaped(30, 30), shaped(32.1, 32.1), report.Fail, "limit +6.7%"},
		{ttft, nil, shaped(800, 950), report.Info, "there is no baseline"},
		{long, []float64{45000}, []float64{47250}, report.Pass, ""},
		{long, []float64{45000}, []float64{47300}, report.Fail, "47300 ms against 45000 ms"},
		{longWarm, []float64{140}, []float64{175}, report.Pass, ""},
		{longWarm, []float64{140}, []float64{176}, report.Fail, "limit +25.0%"},
	} {
		run, cached := writtenRun(c.check), 0
		if c.check.Warm {
			cached = testLength - 1
		}
		for range 3 {
			run.addRound(func(s metrics.Step) clients.Record { return took(c.now[s.Repeat], &cached) })
		}
		var stored [][]float64
		if c.base != nil {
			stored = slices.Repeat([][]float64{c.base}, run.BaselineRounds)
		}
		r := run.judged(stored)
		assert.Equal(t, c.want, r.Verdict, "%v against %v", c.now, c.base)
		assert.Contains(t, strings.Join(r.Reasons, "\n"), c.says)
		assert.Contains(t, strings.Join(r.Notes, "\n"), "could have caught")
	}
}

func TestPairsAreMadeWithinARepeat(t *testing.T) {
	for slowdown, want := range map[float64]report.Verdict{1: report.Pass, 1.12: report.Fail} {
		run := writtenRun(check{Kind: report.Paired})
		for range 2 {
			run.addRound(func(s metrics.Step) clients.Record {
				if s.Side == 1 && s.Repeat == 0 {
					return took(0, nil) // its partner must not be paired with the next
				}
				return took([]float64{100, 160}[s.Repeat%2]*[]float64{slowdown, 1}[s.Side], nil)
			})
		}
		r := run.judged(nil)
		assert.Equal(t, want, r.Verdict)
		assert.InDelta(t, slowdown, *r.Gates[1].Value, 1e-9)
	}
}

func TestCacheEvidence(t *testing.T) {
	all := func(n int) func(int) *int { return func(int) *int { return &n } }
	first := func(k int) func(int) *int { // the others state no count
		return func(repeat int) *int { return map[bool]*int{true: new(999)}[repeat < k] }
	}
	for name, c := range map[string]struct {
		warm      bool
		cached    func(repeat int) *int
		primingMS float64
		want      report.Verdict
		says      string
	}{
		"cold with a tenth":            {false, all(100), 0, report.Pass, ""},
		"cold with more":               {false, all(101), 0, report.Fail, "the cache served 12 of 12 cold requests"},
		"cold with no count":           {false, first(0), 0, report.Pass, ""},
		"cold with a quarter served":   {false, first(3), 0, report.Pass, "the cache served 3 of 12"},
		"cold with a third served":     {false, first(4), 0, report.Fail, "the cache served 4 of 12"},
		"warm with half":               {true, all(500), 70, report.Pass, ""},
		"warm with less":               {true, all(499), 1000, report.Fail, "want at least 500 cached tokens"},
		"warm with a third missed":     {true, first(8), 1000, report.Fail, "did not serve 4 of 12"},
		"no count, clearly faster":     {true, first(0), 100, report.Pass, "speed alone"},
		"no count, not clearly so":     {true, first(0), 99, report.Inconclusive, "nothing shows that the cache served them"},
		"a count of 0 is not no count": {true, all(0), 99, report.Fail, "did not serve 12 of 12"},
		"always 0, and clearly faster": {true, all(0), 1000, report.Pass, "states 0 cached tokens in every answer"},
	} {
		run := writtenRun(check{Kind: report.TTFT, Warm: c.warm})
		run.addRound(func(s metrics.Step) clients.Record {
			if s.Priming {
				return took(c.primingMS, nil)
			}
			return took(70, c.cached(s.Repeat))
		})
		r := run.judged([][]float64{shaped(70, 70)})
		assert.Equal(t, c.want, r.Verdict, name)
		assert.Contains(t, strings.Join(slices.Concat(r.Reasons, r.Warnings, r.Notes), "\n"), c.says, name)
		if c.want != report.Pass {
			assert.Equal(t, c.want, run.judged(nil).Verdict, "%s: it must not become a baseline", name)
		}
	}
}

func TestShortColdPromptMayFindItsTemplateCached(t *testing.T) {
	for cached, want := range map[int]report.Verdict{64: report.Pass, 65: report.Fail} {
		run := writtenRun(check{Kind: report.TTFT})
		run.addRound(func(metrics.Step) clients.Record {
			rec := took(10, &cached)
			rec.Usage.Prompt = new(100)
			return rec
		})
		assert.Equal(t, want, run.judged([][]float64{shaped(10, 10)}).Verdict)
	}
}

func TestLengthsBelowTheCachesUnit(t *testing.T) {
	blocks := func(unit, minimum int) func(int) int {
		return func(tokens int) int { return (tokens - 1) / unit * unit * min(tokens/max(minimum, 1), 1) }
	}
	for name, c := range map[string]struct {
		cached func(tokens int) int
		want   report.Verdict
		noted  int
	}{
		"blocks of 16":             {blocks(16, 0), report.Pass, 0},
		"blocks of 528":            {blocks(528, 0), report.Pass, 1},
		"blocks of 2,096":          {blocks(2096, 0), report.Pass, 2},
		"nothing under 1,025":      {blocks(128, 1025), report.Pass, 2},
		"no hit at any length":     {blocks(8320, 0), report.Fail, 0},
		"small blocks, from 300":   {blocks(16, 300), report.Pass, 1},
		"exact counts, from 4,096": {blocks(1, 4096), report.Pass, 2},
		"a miss between two hits":  {func(n int) int { return map[bool]int{true: n - 64}[n != 1024] }, report.Fail, 0},
	} {
		judge := runner.TTFTJudge(settings.Defaults[settings.Gates](), report.TTFT.Traits(), true)
		var round metrics.Sequence
		for _, length := range judge.Lengths {
			rec := took(10, new(c.cached(length)))
			rec.Usage.Prompt = &length
			round = append(round, metrics.Timed{Step: metrics.Step{Length: length}, Record: rec})
		}
		judge.Baseline.File = &baseline.File{Runs: []baseline.Run{{Series: judge.Entry([]metrics.Sequence{round}, nil).Series}}}
		d := judge.Judge([]metrics.Sequence{round}, true)
		assert.Equal(t, c.want, d.Verdict, name)
		assert.Equal(t, c.noted, strings.Count(strings.Join(d.Notes, ""), "larger than this prompt"), name)
	}
}
