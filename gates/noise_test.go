package gates_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/internal/stats"
)

// TestRulesOnRecordedNoise replays recordings of two identical servers, on which
// every FAIL is a false alarm. docs/noise.md gives the method.
func TestRulesOnRecordedNoise(t *testing.T) {
	for _, rec := range readRecordings(t, "NOISE_DIR", ".", "host") {
		t.Run(rec.name, func(t *testing.T) {
			rec.skipShortBut(t, "host/ordinary.csv", "NOISE_DIR")
			t.Parallel()
			tapes := readTapes(t, rec)
			rec.score(t, "golden", tapes.rates(report.TTFT))
			rec.score(t, "paired", tapes.rates(report.Paired))
		})
	}
}

// These were recorded by the gates themselves, from one server.
func TestGoldenRulesOnRecordedLaterRuns(t *testing.T) {
	testsupport.SkipShort(t)
	for _, rec := range readRecordings(t, "", "later") {
		t.Run(rec.name, func(t *testing.T) {
			t.Parallel()
			var r replay
			if rec.has("cold_ms") {
				r = readTapes(t, rec).cold.replay(report.TTFT)
			} else {
				r = readLoad(t, rec).golden()
			}
			rec.score(t, "golden", r.rates())
			r.assertClaims(t, "same run", r.sameRun)
		})
	}
}

// These were recorded after the rule was fixed. Nothing may be fitted to them.
func TestRulesOnRecordedFinalRuns(t *testing.T) {
	testsupport.SkipShort(t)
	for _, rec := range readRecordings(t, "", "final") {
		t.Run(rec.name, func(t *testing.T) {
			t.Parallel()
			if rec.has("cold_ms") {
				tapes := readTapes(t, rec)
				rec.score(t, "golden", tapes.rates(report.TTFT))
				rec.score(t, "paired", tapes.rates(report.Paired))
				return
			}
			tape := readLoad(t, rec)
			rec.score(t, "golden", tape.golden().rates())
			rec.score(t, "paired", tape.paired().rates())
		})
	}
}

func TestClaimsOnRecordedNoise(t *testing.T) {
	testsupport.SkipShort(t)
	for _, rec := range readRecordings(t, "", ".", "host") {
		t.Run(rec.name, func(t *testing.T) {
			t.Parallel()
			tape := readTapes(t, rec).cold
			golden, paired := tape.replay(report.TTFT), tape.replay(report.Paired)
			golden.assertClaims(t, "golden, same run", golden.sameRun)
			paired.assertClaims(t, "paired, same run", paired.sameRun)
			paired.claimsCaught(t, "paired, other run", paired.otherRun) // no claim is made for a host that has turned busy
		})
	}
}

// The long-prompt gate compares three samples with three. Here they are the first
// of each round, at the longest length.
func TestLongPromptRuleOnRecordedNoise(t *testing.T) {
	testsupport.SkipShort(t)
	for _, rec := range readRecordings(t, "", ".", "host") {
		r := readTapes(t, rec).cold.firstSamples().replay(report.Long)
		same, slower := r.shares(noFault), r.shares(fault{factor: 2})
		t.Logf("long file=%s unchanged: %.1f%% fail, %.1f%% inconclusive; +100%%: %.1f%% fail",
			rec.name, same[report.Fail], same[report.Inconclusive], slower[report.Fail])
		assert.LessOrEqual(t, same[report.Fail], 3.0, rec.name)
		if !rec.has("probe_ms") {
			assert.GreaterOrEqual(t, slower[report.Fail], 40.0, rec.name)
		}
	}
}

type tapes struct{ cold, warm tape }

// rates takes the worse of cold and warm for an unchanged server, and plants slowdowns in cold.
func (ts tapes) rates(check report.Check) noiseRates {
	rates, warm := ts.cold.replay(check).rates(), ts.warm.replay(check).shares(noFault)
	rates.falseFail = max(rates.falseFail, warm[report.Fail])
	rates.inconclusive = max(rates.inconclusive, warm[report.Inconclusive])
	return rates
}

// A tape holds the rounds of a paired run. Server "a" is the reference.
type tape struct {
	lengths []int
	rounds  []metrics.Sequence
}

// where returns the tape with only some of its requests.
func (tp tape) where(keep func(t, first *metrics.Timed) bool) tape {
	kept := tape{lengths: tp.lengths}
	for _, round := range tp.rounds {
		kept.rounds = append(kept.rounds, slices.DeleteFunc(slices.Clone(round), func(t metrics.Timed) bool { return !keep(&t, &round[0]) }))
	}
	return kept
}

func (tp tape) firstSamples() tape {
	return tp.where(func(t, first *metrics.Timed) bool { return t.Repeat == first.Repeat })
}

// alone returns the rounds of one server, as a golden gate takes them.
func (tp tape) alone(side metrics.Side) []metrics.Sequence {
	rounds := tp.where(func(t, _ *metrics.Timed) bool { return t.Side == side }).rounds
	for _, round := range rounds {
		for i := range round {
			round[i].Side = metrics.Candidate
		}
	}
	return rounds
}

// replay returns a gate at its default settings. A baseline is recorded as the gate does it.
func (tp tape) replay(check report.Check) replay {
	cfg := defaults
	cfg.TTFT.PromptLengths = tp.lengths
	cfg.Long.MinPromptTokens = tp.lengths[len(tp.lengths)-1]
	recorder := runner.TTFTJudge(cfg, check.Traits(), false)
	recorder.Baseline.Update = true
	references, candidates := tp.alone(metrics.Reference), tp.alone(metrics.Candidate)
	if recorder.Paired {
		candidates = tp.rounds
	} else if len(references[0]) == 0 { // it is of one server
		references = candidates
	}
	files := map[int]*baseline.File{}
	decide := func(s start, f fault) regress.Decision {
		if files[s.base] == nil && !recorder.Paired {
			rounds, _ := replayed(runner.TTFTLoop(recorder, playing(references[s.base:], noFault.inSequence)))
			files[s.base] = &baseline.File{Runs: []baseline.Run{runOf(recorder.Entry(rounds, nil))}}
		}
		judge := recorder
		judge.Baseline = regress.Baseline{File: files[s.base]}
		return decisionOf(runner.TTFTLoop(judge, playing(candidates[s.from:], f.inSequence)))
	}
	all := starts(len(tp.rounds), regress.MostRounds(recorder.BaselineRounds), recorder.MaxRounds)
	if !recorder.Paired {
		return replay{all, decide}
	}
	// A paired trial has no baseline, so those that begin at the same round are one.
	type trial struct {
		from int
		fault
	}
	decided := map[trial]regress.Decision{}
	return replay{all, func(s start, f fault) regress.Decision {
		key := trial{s.from, f}
		if _, known := decided[key]; !known {
			decided[key] = decide(s, f)
		}
		return decided[key]
	}}
}

// inSequence plants f. For a gate on p90, it slows only the slowest third of the requests.
func (f fault) inSequence(round metrics.Sequence) metrics.Sequence {
	if f.factor == 1 {
		return round
	}
	recorded := round
	round = slices.Clone(round)
	for i := range round {
		t := &round[i]
		chosen := f.gate.Metric == "" || f.gate.Metric == report.AtLength(report.MetricTTFT, t.Length)
		if chosen && f.gate.Stat == "p90" {
			chosen = stats.Millis(metrics.TTFT(&t.Record)) > stats.OfDurations(recorded.TTFTs(t.Length, metrics.Candidate)).Quantile(2, 3)
		}
		if chosen && t.Side == metrics.Candidate {
			t.Outputs = []clients.Stamp{t.Sent.Add(time.Duration(float64(metrics.TTFT(&t.Record)) * f.factor))}
		}
	}
	return round
}

// readTapes leaves out a round that lacks a length or half of a pair, as the last one
// does when a recording is stopped.
func readTapes(t *testing.T, rec recording) (ts tapes) {
	t.Helper()
	cold, warm := map[int]metrics.Sequence{}, map[int]metrics.Sequence{}
	lengths, whole := map[int]bool{}, 0
	for row := range rec.rows {
		number := func(column string) float64 { return rec.number(t, row, column) }
		run, step := int(number("run")), metrics.Step{Length: int(number("length")), Repeat: int(number("sample"))}
		if rec.has("server") && rec.text(t, row, "server") == "a" {
			step.Side = metrics.Reference
		}
		var reading host.Reading
		if rec.has("probe_ms") {
			reading = host.Reading{Probe: stats.FromMillis(number("probe_ms")), Pressure: min(number("pressure_ms")/number("cold_ms"), 1)}
		}
		cold[run] = append(cold[run], timed(step, number("cold_ms"), reading))
		if rec.has("warm_ms") {
			warm[run] = append(warm[run], timed(step, number("warm_ms"), reading))
		}
		lengths[step.Length] = true
		whole = max(whole, len(cold[run]))
	}
	ts.cold.lengths = slices.Sorted(maps.Keys(lengths))
	ts.warm.lengths = ts.cold.lengths
	for _, run := range slices.Sorted(maps.Keys(cold)) {
		if len(cold[run]) == whole {
			ts.cold.rounds = append(ts.cold.rounds, cold[run])
			ts.warm.rounds = append(ts.warm.rounds, warm[run])
		}
	}
	require.GreaterOrEqual(t, len(ts.cold.rounds), noiseGap+defaults.TTFT.MaxRounds, "%s has too few whole rounds", rec.name)
	return ts
}

func timed(step metrics.Step, ttftMS float64, reading host.Reading) metrics.Timed {
	const sent = clients.Stamp(1)
	return metrics.Timed{Step: step, Host: reading, Record: clients.Record{Sent: sent, Outputs: []clients.Stamp{sent.Add(stats.FromMillis(ttftMS))}}}
}
