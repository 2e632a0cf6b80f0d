package metrics_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
)

// paced returns n times, the first at first and the rest gap apart.
func paced(n int, first, gap float64) (times []float64) {
	for i := range n {
		times = append(times, first+float64(i)*gap)
	}
	return times
}

func TestTimePerOutputToken(t *testing.T) {
	for name, c := range map[string]struct {
		rec            clients.Record
		tpot, itl, e2e *float64
	}{
		"a token in each chunk": {answer(0, 100, 120, 140), new(20.0), new(20.0), new(140.0)},
		"one token has none":    {answer(0, 100), nil, nil, new(100.0)},
		"four in each chunk":    {with(answer(0, 100, 220), tokens(5)), new(30.0), new(120.0), new(220.0)},
		"a parser holds fifty of sixty back": {with(answer(0, paced(10, 100, 20)...), func(rec *clients.Record) {
			rec.Usage.Completion, rec.FinishedAt = new(60), at(1280)
		}), new(20.0), new(20.0), new(1280.0)},
		"output after the finish reason": {with(answer(0, 100, 200), func(rec *clients.Record) { rec.FinishedAt = at(150) }), new(100.0), new(100.0), new(200.0)},
		"a chunk after the finish reason": {with(answer(0, 100, 200), func(rec *clients.Record) {
			rec.FinishedAt, rec.Others = at(200), []clients.Stamp{at(900)}
		}), new(100.0), new(100.0), new(200.0)},
		"two choices, side by side": {with(answer(0, 100, 100, 300, 300, 500, 500), func(rec *clients.Record) {
			rec.Choices = []int32{0, 1, 0, 1, 0, 1}
		}), new(200.0), new(200.0), new(500.0)},
	} {
		s := figures(defaults(), c.rec)
		assert.Equal(t, c.tpot, s.Metrics[report.MetricTPOT].P50, name)
		assert.Equal(t, c.itl, s.Metrics[report.MetricITL].P50, name)
		assert.Equal(t, c.e2e, s.Metrics[report.MetricE2E].P50, name)
		assert.Equal(t, *c.e2e/1000, s.Totals.DurationS, name)
		assert.Zero(t, s.Totals.SharedReads, name)
		if c.tpot != nil {
			assert.Equal(t, new(1000 / *c.tpot), s.Metrics[report.MetricTokensPerSPerUser].P50, name)
		}
	}
}

func TestResponseRunsFromTheEndOfTheInput(t *testing.T) {
	inputs := func(rec *clients.Record) { rec.Inputs = []clients.Input{{Sent: at(80)}, {Sent: at(2560)}} }
	s := figures(defaults(), with(answer(0, 500, 2700, 2800), inputs), with(answer(0, 500), inputs))
	assert.Equal(t, report.Summarize([]float64{140}), s.Metrics[report.MetricResponse])
	assert.NotContains(t, figures(defaults(), answer(0, 1)).Metrics, report.MetricResponse)
}

func TestInputTotals(t *testing.T) {
	counted := func(prompt int, cached *int) clients.Record {
		return with(answer(0, 2000), func(rec *clients.Record) { rec.Usage.Prompt, rec.Usage.Cached = &prompt, cached })
	}
	totals := figures(defaults(), counted(300, new(100)), counted(100, nil), with(counted(999, nil), broken)).Totals
	assert.Equal(t, new(200.0), totals.InputTokensPerS)
	assert.Equal(t, new(0.25), totals.CachedFraction)
	assert.Nil(t, figures(defaults(), counted(100, nil)).Totals.CachedFraction, "no count is not a count of 0")
	assert.Nil(t, figures(defaults(), answer(0, 1)).Totals.InputTokensPerS)
}

func TestAHungRequestIsInTheDuration(t *testing.T) {
	hung := with(answer(0), func(rec *clients.Record) { rec.Ended = at(10_000) })
	assert.Equal(t, 10.0, figures(defaults(), answer(0, 100), hung).Totals.DurationS)
}

func TestObjectivesAtAPercentile(t *testing.T) {
	var records []clients.Record
	for _, ms := range paced(1000, 1, 1) {
		records = append(records, answer(0, 1, 1+ms))
	}
	cfg := defaults()
	for percentile, want := range map[float64]metrics.Objective{
		0: {Stat: "p99", Value: new(990.0)}, 95: {Stat: "p95", Value: new(950.0)}, 99.9: {Stat: "p99.9", Value: new(999.0)},
		99.99: {Stat: "p99.99", Value: new(1000.0), IsWorst: true}, 100: {Stat: "p100", Value: new(1000.0)},
	} {
		cfg.Serving.SLO = config.SLO{TPOT: 250 * time.Millisecond, Percentile: percentile}
		s := figures(cfg, records...)
		got := s.Objectives[0]
		assert.Equal(t, want, metrics.Objective{Stat: got.Stat, Value: got.Value, IsWorst: got.IsWorst})
		assert.Equal(t, new(0.25), s.Totals.GoodputFraction)
		assert.Equal(t, new(950.0), s.Metrics[report.MetricTPOT].P95)
	}
}

func TestFallingBehind(t *testing.T) {
	for name, c := range map[string]struct {
		rate float64
		took func(i float64) float64
		says string
	}{
		"a queue grows":                {1000, func(i float64) float64 { return 19 + 18*i }, "the server falls behind: 1000 requests/s were offered and about 52."},
		"all are served at once":       {1000, func(float64) float64 { return 600 }, "too short to show"},
		"long answers at an even pace": {10, func(float64) float64 { return 2000 }, ""},
		"short ones":                   {10, func(i float64) float64 { return 10 + i }, ""},
	} {
		cfg := defaults()
		cfg.Serving.Rate, cfg.Serving.OutputTokens = c.rate, 1
		var records []clients.Record
		for i, due := range paced(32, 0, 1000/c.rate) {
			records = append(records, answer(due, due+c.took(float64(i))))
		}
		warnings := strings.Join(figures(cfg, records...).Warnings, "")
		assert.Contains(t, warnings, c.says, name)
		assert.Equal(t, c.says == "", warnings == "", name)
	}
}

func TestWhatIsSkippedOrAssumedIsCounted(t *testing.T) {
	cfg := defaults()
	cfg.Serving.OutputTokens = 1
	for want, change := range map[string]func(*clients.Record){
		"3 events were not JSON":                                  func(rec *clients.Record) { rec.SkippedEvents = 3 },
		"1 of 2 answers were blank":                               func(rec *clients.Record) { rec.Blank = true },
		`1 of 2 answers ended with the finish reason "hiccup"`:    func(rec *clients.Record) { rec.FinishReason = "hiccup" },
		"the server dropped 1 requests":                           func(rec *clients.Record) { rec.Resent, rec.Dropped = true, true },
		"1 answers stated no sample rate, so 24000 Hz is assumed": func(rec *clients.Record) { rec.SampleRate, rec.RateAssumed = 24000, true },
		"1 of 2 answers count reasoning tokens":                   func(rec *clients.Record) { rec.Usage.Completion, rec.UnseenTokens = new(9), 8 },
	} {
		s := figures(cfg, answer(0, 1), with(answer(0, 1), change))
		assert.Contains(t, strings.Join(append(s.Warnings, s.Notes...), "\n"), want)
	}
}

func TestAFailedPrimingRequestIsCounted(t *testing.T) {
	round := metrics.Sequence{{Step: metrics.Step{Length: 100, Priming: true}, Record: with(answer(0), broken)}}
	assert.Equal(t, 1, metrics.SummarizeSequences([]metrics.Sequence{round}, []int{100}, 0).Requests.Failed)
}

func TestAStreamThatIsHeldBackWholeIsNamed(t *testing.T) {
	for gap, warns := range map[float64]bool{0: true, 0.01: true, 1: false} {
		round := metrics.Sequence{{Step: metrics.Step{Length: 100}, Record: answer(0, paced(8, 300, gap)...)}}
		warnings := metrics.SummarizeSequences([]metrics.Sequence{round}, []int{100}, 0).Warnings
		assert.Equal(t, warns, strings.Contains(strings.Join(warnings, ""), "1 of 1 answers arrived all at once"), gap)
	}
}

func TestTimePerTokenLeavesOutReasoningThatWasNotStreamed(t *testing.T) {
	for _, summary := range []int{0, 2} {
		rec := clients.Record{Usage: clients.Usage{Completion: new(65)}, UnseenTokens: 60, SummaryChunks: summary}
		for i := range 5 + summary {
			rec.Outputs = append(rec.Outputs, clients.Stamp(1).Add(time.Duration(i)*10*time.Millisecond))
		}
		assert.Equal(t, 10*time.Millisecond, metrics.TPOT(&rec))
	}
}
