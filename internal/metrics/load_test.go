package metrics_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

// at returns the stamp of a time in milliseconds. Zero is a time too.
func at(ms float64) clients.Stamp { return clients.Stamp(time.Hour).Add(stats.FromMillis(ms)) }

// answer returns a request that was sent on time, and got outputs at these times.
func answer(sent float64, outputs ...float64) clients.Record {
	rec := clients.Record{Ready: at(sent), Dispatched: at(sent), PickedUp: at(sent), Sent: at(sent), Ended: at(sent)}
	for _, ms := range outputs {
		rec.Outputs, rec.Ended = append(rec.Outputs, at(ms)), at(ms)
	}
	rec.Finish(nil)
	return rec
}

func with(rec clients.Record, change func(*clients.Record)) clients.Record {
	change(&rec)
	return rec
}

func broken(rec *clients.Record) {
	rec.Finish(&clients.Error{Cause: clients.CauseIncomplete, Text: "cut"})
}

func tokens(n int) func(*clients.Record) {
	return func(rec *clients.Record) { rec.Usage.Completion = &n }
}

func defaults() settings.Gates { return settings.Defaults[settings.Gates]() }

func pooled(cfg settings.Gates, records ...clients.Record) (*metrics.Load, metrics.LoadRound) {
	pool := metrics.NewLoad(cfg)
	for i := range records {
		pool.Add(&records[i])
	}
	return pool, pool.EndRound(len(records))
}

func figures(cfg settings.Gates, records ...clients.Record) metrics.Summary {
	pool, _ := pooled(cfg, records...)
	return pool.Summary()
}

func ofRound(cfg settings.Gates, records ...clients.Record) map[string]float64 {
	_, round := pooled(cfg, records...)
	return round.Figures
}

func TestEachRoundHasItsOwnFigures(t *testing.T) {
	cfg := defaults()
	cfg.Serving.SLO.TTFT, cfg.Serving.SLO.ITL = time.Second, time.Second // which sort the samples of all rounds
	pool, _ := pooled(cfg, answer(0, 900, 990), answer(0, 500, 700))
	second := answer(0, 100, 110)
	pool.Add(&second)
	round := pool.EndRound(1)
	assert.Equal(t, ofRound(cfg, second), round.Figures)
	assert.Equal(t, 3, round.Pooled.Requests.OK)
	assert.Equal(t, 900.0, *round.Pooled.Objectives[0].Value)
}

func TestArithmetic(t *testing.T) {
	type want struct {
		ok, failed, tokens int
		durationS          float64
		perS               *float64
		ttft, itl, e2e     []float64
	}
	for name, c := range map[string]struct {
		records []clients.Record
		want    want
	}{
		"three tokens": {[]clients.Record{answer(10000, 10500, 10600, 10800)},
			want{1, 0, 3, 0.8, new(3.75), []float64{500}, []float64{100, 200}, []float64{800}}},
		"one token has no gap": {[]clients.Record{answer(1000, 1250)},
			want{1, 0, 1, 0.25, new(4.0), []float64{250}, nil, []float64{250}}},
		"rates are not summed": {[]clients.Record{answer(0, 1000, 2000), answer(8000, 9000, 10000)},
			want{2, 0, 4, 10, new(0.4), []float64{1000, 1000}, []float64{1000, 1000}, []float64{2000, 2000}}},
		"usage counts the tokens": {[]clients.Record{with(answer(0, 2000), tokens(100))},
			want{1, 0, 100, 2, new(50.0), []float64{2000}, nil, []float64{2000}}},
		"nothing completed": {[]clients.Record{answer(0), answer(1000)}, want{failed: 2}},
		"a failure starts the span, and its usage adds nothing": {[]clients.Record{with(answer(0), tokens(9)), answer(1000, 2000, 4000)},
			want{1, 1, 2, 4, new(0.5), []float64{1000}, []float64{2000}, []float64{3000}}},
		"a broken stream gives no sample": {[]clients.Record{with(answer(0, 1, 2), broken), answer(0, 1000)},
			want{1, 1, 1, 1, new(1.0), []float64{1000}, nil, []float64{1000}}},
	} {
		t.Run(name, func(t *testing.T) {
			r, w := figures(defaults(), c.records...), c.want
			assert.Equal(t, []int{w.ok, w.failed, w.tokens}, []int{r.Requests.OK, r.Requests.Failed, r.Totals.OutputTokens})
			assert.Equal(t, w.durationS, r.Totals.DurationS)
			assert.Equal(t, w.perS, r.Totals.OutputTokensPerS)
			for metric, values := range map[string][]float64{report.MetricTTFT: w.ttft, report.MetricTTFC: w.ttft, report.MetricITL: w.itl, report.MetricTPOC: w.itl, report.MetricE2E: w.e2e} {
				require.Contains(t, r.Metrics, metric)
				assert.Equal(t, report.Summarize(values), r.Metrics[metric], metric)
			}
		})
	}
}

func TestGapsArePooled(t *testing.T) {
	var even []float64
	for i := range 50 {
		even = append(even, float64(i+1))
	}
	itl := figures(defaults(), answer(0, even...), answer(0, append(even[:49:49], 1049)...)).Metrics[report.MetricITL]
	assert.Equal(t, []float64{98, 1, 1000}, []float64{float64(itl.N), *itl.P50, *itl.P99})
}

func TestRoleChunksAgreeWithANaiveReference(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 2000 {
		var records []clients.Record
		want := map[string][]float64{}
		for range 1 + random.IntN(3) {
			var now float64
			var chunks, outputs []float64
			var others []clients.Stamp
			for range 1 + random.IntN(7) {
				now += float64(random.IntN(3)) // 0 shares a stamp
				if chunks = append(chunks, now); random.IntN(3) == 0 {
					others = append(others, at(now))
				} else {
					outputs = append(outputs, now)
				}
			}
			records = append(records, with(answer(0, outputs...), func(rec *clients.Record) { rec.Others = others }))
			if outputs == nil {
				continue
			}
			for metric, v := range map[string]float64{report.MetricTTFT: outputs[0], report.MetricTTFC: chunks[0], report.MetricE2E: now} {
				want[metric] = append(want[metric], v)
			}
			for metric, times := range map[string][]float64{report.MetricITL: outputs, report.MetricTPOC: chunks} {
				for i := range times[1:] {
					want[metric] = append(want[metric], times[i+1]-times[i])
				}
			}
		}
		r := figures(defaults(), records...)
		for _, metric := range []string{report.MetricTTFT, report.MetricTTFC, report.MetricE2E, report.MetricITL, report.MetricTPOC} {
			require.Equal(t, report.Summarize(want[metric]), r.Metrics[metric], "%s in trial %d", metric, trial)
		}
	}
}

func TestStampsOutOfOrderDoNotPanic(t *testing.T) {
	rec := with(answer(0, 5, 3, 4), func(rec *clients.Record) { rec.Others = []clients.Stamp{at(1)} })
	assert.Equal(t, 2, figures(defaults(), rec).Metrics[report.MetricITL].N)
}

func TestGoodput(t *testing.T) {
	records := []clients.Record{
		answer(0, 100, 110, 120),         // on every line
		answer(0, 100, 101, 120),         // its mean gap counts
		answer(0, 101),                   // a late first token
		answer(0, 10, 21),                // a long gap
		with(answer(0, 1, 2000), broken), // failed
		answer(0, 100, 110, 120, 121),    // a late end
	}
	cfg := defaults()
	assert.Nil(t, figures(cfg, records...).Totals.GoodputFraction)
	cfg.Serving.SLO = config.SLO{TTFT: 100 * time.Millisecond, ITL: 10 * time.Millisecond, E2E: 120 * time.Millisecond}
	totals := figures(cfg, records...).Totals
	assert.Equal(t, new(2.0/6), totals.GoodputFraction)
	assert.Equal(t, new(1.0), totals.GoodputPerS)
}

func TestUnderARateLatencyRunsFromWhenDue(t *testing.T) {
	r := figures(defaults(), with(answer(900, 1000, 1010), func(rec *clients.Record) {
		rec.OpenLoop, rec.Ready, rec.SlotWait = true, at(0), 899*time.Millisecond
	}))
	for metric, want := range map[string]float64{report.MetricTTFT: 1000, report.MetricE2E: 1010, report.MetricITL: 10, report.MetricSlotWait: 899} {
		assert.Equal(t, want, *r.Metrics[metric].P50, metric)
	}
	assert.Equal(t, 1.01, r.Totals.DurationS)
	warnings := strings.Join(r.Warnings, "\n")
	assert.Contains(t, warnings, "1 of 1 requests waited for a slot, for up to 899.0 ms")
	assert.NotContains(t, warnings, "the harness was late")
}

func TestAudio(t *testing.T) {
	cfg := defaults()
	cfg.Serving.Pathway = "tts"
	// Each chunk holds 100 ms. Playback runs dry at 400, and again at 550.
	r := figures(cfg, with(answer(0, 100, 200, 250, 450, 1000), func(rec *clients.Record) {
		rec.SampleRate, rec.OutputBytes = 24000, slices.Repeat([]int32{4800}, 5)
	}))
	assert.Equal(t, new(2), r.Totals.Underruns)
	assert.Equal(t, new(2.0), r.Metrics[report.MetricRealTimeFactor].P50)
	assert.Nil(t, r.Totals.OutputTokensPerS)
	assert.Empty(t, r.Warnings)

	r = figures(cfg, answer(0, 100))
	assert.Nil(t, r.Totals.Underruns, "audio that is not PCM has no known length")
	assert.Zero(t, r.Metrics[report.MetricRealTimeFactor].N)

	cfg.Serving.Pathway = "stt"
	r = figures(cfg, with(answer(0, 1100, 3100), func(rec *clients.Record) {
		rec.InputAudio, rec.Inputs = 2*time.Second, []clients.Input{{Sent: at(100)}}
	}))
	assert.Equal(t, new(1000.0), r.Metrics[report.MetricTTFT].P50)
	assert.Equal(t, new(1.5), r.Metrics[report.MetricRealTimeFactor].P50)
	assert.Nil(t, r.Totals.Underruns)
}

func TestWarnings(t *testing.T) {
	cfg := defaults()
	cfg.Serving.OutputTokens = 4
	sound := answer(0, 1, 2, 3, 4)
	assert.Empty(t, figures(cfg, sound, with(answer(0, 1, 2, 3), tokens(4))).Warnings, "an end mark has no chunk")
	ofTEI := clients.Timings{Tokenization: new(1.0), QueueWait: new(0.0), Execution: new(0.0), Total: new(4.0)}
	assert.Empty(t, figures(cfg, with(sound, func(rec *clients.Record) { rec.Timings = ofTEI })).Warnings, "its parts are means over a batch")
	for want, rec := range map[string]clients.Record{
		"1 of 1 answers differ from the 4 tokens asked for, with 3.0":    answer(0, 1, 2, 3),
		"chunks hold several tokens (2.00 on average)":                   with(answer(0, 1, 2), tokens(4)),
		"2 of 4 chunks shared a read":                                    answer(0, 1, 1, 2, 2),
		"a cache served most of 1 prompts":                               with(sound, func(rec *clients.Record) { rec.Usage.Prompt, rec.Usage.Cached = new(128), new(65) }),
		"timings do not add up":                                          with(sound, func(rec *clients.Record) { rec.Timings.TTFT = new(-1.0) }),
		"it states 1 tokens for them, and the figures use the 4":         with(sound, func(rec *clients.Record) { rec.Refuted = new(1) }),
		`text under "x", which tare does not know, and counts as output`: with(sound, func(rec *clients.Record) { rec.Unknown, rec.UnknownChunks = "x", 3 }),
		"lifecycle_pickup_to_send_ms p99 is 51.000 ms":                   with(sound, func(rec *clients.Record) { rec.PickedUp = at(-51) }),
	} {
		warnings := figures(cfg, rec).Warnings
		require.Len(t, warnings, 1, want)
		assert.Contains(t, warnings[0], want)
	}
}

// Golden files are keyed by these names, so they are written out.
func TestStoredNames(t *testing.T) {
	stored := ofRound(defaults(), answer(0, 100, 100))
	assert.Equal(t, map[string]float64{
		"ttft_ms p50": 100, "ttft_ms p90": 100, "ttft_ms p99": 100, "itl_ms p50": 0.001, "itl_ms p90": 0.001, "output_tokens_per_s": 20,
		"tpot_ms p50": 0.001, "tpot_ms p90": 0.001, "e2e_ms p50": 100, "e2e_ms p90": 100, "e2e_ms p99": 100,
	}, stored)

	cfg := defaults()
	cfg.Serving.Pathway = "tts"
	assert.Equal(t, 10.0, ofRound(cfg, answer(0, 100))["requests_per_s"])
}

func TestPrimingRequestsAreNotSamples(t *testing.T) {
	round := metrics.Sequence{
		{Step: metrics.Step{Length: 1000, Priming: true}, Record: answer(0, 500)},
		{Step: metrics.Step{Length: 1000}, Record: answer(500, 505)},
	}
	s := metrics.SummarizeSequences([]metrics.Sequence{round}, []int{1000}, 0)
	assert.Equal(t, report.Requests{Scheduled: 1, OK: 1}, s.Requests)
	assert.Equal(t, new(5.0), s.Metrics["ttft_ms/1000"].Max)
	assert.Equal(t, new(500.0), s.Metrics["priming_ttft_ms/1000"].Min)
	assert.Equal(t, []time.Duration{5 * time.Millisecond}, round.TTFTs(1000, metrics.Candidate))
}
