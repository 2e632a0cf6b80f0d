package gates_test

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
)

const (
	noiseTrials = 1300
	noiseGap    = 10 // fewest rounds from the start of a baseline to that of its candidate
)

// TestRulesOnRecordedNoise replays recordings of two identical servers, on which
// every FAIL is a false alarm. docs/noise.md gives the method.
func TestRulesOnRecordedNoise(t *testing.T) {
	dir := settings.Path(cmp.Or(os.Getenv("NOISE_DIR"), "testdata/noise"))
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) != ".csv" })
	require.NotEmpty(t, entries, "no CSV file in %s", dir)
	for _, entry := range entries {
		name := entry.Name()
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rec := readNoise(t, filepath.Join(dir, name))
			golden, paired := rec.rates(noiseTape.golden), rec.rates(noiseTape.paired)
			t.Logf("noise file=%s rows=%d rule=golden %v", name, rec.rows, golden)
			t.Logf("noise file=%s rows=%d rule=paired %v", name, rec.rows, paired)

			want := noiseRates{falseFail: 1, inconclusive: 35, caught10: 70, caught30: 99}
			if strings.Contains(name, "busy") {
				want = noiseRates{falseFail: 5, inconclusive: 35, caught10: 50, caught30: 90}
			}
			golden.assertWithin(t, "golden", want)
			paired.assertWithin(t, "paired", noiseRates{falseFail: 1, inconclusive: 40, caught10: 95, caught30: 95})
		})
	}
}

// No constant was fitted to these recordings, so the README quotes them. The golden rule's
// bounds only keep it from getting worse: it fails an unchanged server too often here.
func TestRulesOnRecordedNoiseOfOtherDays(t *testing.T) {
	for name, want := range map[string]struct{ golden, paired noiseRates }{
		"ordinary.csv": {
			golden: noiseRates{falseFail: 5, inconclusive: 30, caught30: 75},
			paired: noiseRates{falseFail: 1, inconclusive: 10, caught10: 95, caught30: 99},
		},
		"shifting.csv": {
			golden: noiseRates{falseFail: 5, inconclusive: 40, caught30: 20},
			paired: noiseRates{falseFail: 1, inconclusive: 30, caught10: 90, caught30: 99},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rec := readNoise(t, settings.Path("testdata/noise/host/"+name))
			golden, paired := rec.rates(noiseTape.golden), rec.rates(noiseTape.paired)
			t.Logf("noise file=host/%s rows=%d rule=golden %v", name, rec.rows, golden)
			t.Logf("noise file=host/%s rows=%d rule=paired %v", name, rec.rows, paired)
			golden.assertWithin(t, "golden", want.golden)
			paired.assertWithin(t, "paired", want.paired)
		})
	}
}

// The long-prompt gate compares three samples with three. Here they are the first
// of each round, at the longest length.
func TestLongPromptRuleOnRecordedNoise(t *testing.T) {
	for name, mostFalse := range map[string]float64{"ordinary.csv": 3, "busy.csv": 7} {
		tape := readNoise(t, settings.Path("testdata/noise/"+name)).cold
		same, slower := tape.long(1), tape.long(2)
		t.Logf("long file=%s unchanged: %.1f%% fail, %.1f%% inconclusive; +100%%: %.1f%% fail",
			name, same[report.Fail], same[report.Inconclusive], slower[report.Fail])
		assert.LessOrEqual(t, same[report.Fail], mostFalse, name)
		assert.GreaterOrEqual(t, slower[report.Fail], 40.0, name)
	}
}

// noiseRates are in percent of trials.
type noiseRates struct{ falseFail, inconclusive, caught10, caught30 float64 }

func (r noiseRates) String() string {
	return fmt.Sprintf("false=%.1f inconclusive=%.1f caught10=%.1f caught30=%.1f", r.falseFail, r.inconclusive, r.caught10, r.caught30)
}

func (r noiseRates) assertWithin(t *testing.T, name string, want noiseRates) {
	t.Helper()
	assert.LessOrEqual(t, r.falseFail, want.falseFail, "%s: false FAIL", name)
	assert.LessOrEqual(t, r.inconclusive, want.inconclusive, "%s: INCONCLUSIVE when unchanged", name)
	assert.GreaterOrEqual(t, r.caught10, want.caught10, "%s: +10%% caught", name)
	assert.GreaterOrEqual(t, r.caught30, want.caught30, "%s: +30%% caught", name)
}

type noiseRecording struct {
	rows       int
	cold, warm noiseTape
}

// A noiseTape holds the rounds of a paired run. Server "a" is the reference.
type noiseTape struct {
	lengths []int
	rounds  []metrics.Sequence
}

// noiseShares gives the percentage of trials that ended in each verdict.
type noiseShares map[report.Verdict]float64

func (rec noiseRecording) rates(replay func(tape noiseTape, slowdown float64) noiseShares) noiseRates {
	cold, warm := replay(rec.cold, 1), replay(rec.warm, 1)
	return noiseRates{
		falseFail:    max(cold[report.Fail], warm[report.Fail]),
		inconclusive: max(cold[report.Inconclusive], warm[report.Inconclusive]),
		caught10:     replay(rec.cold, 1.1)[report.Fail],
		caught30:     replay(rec.cold, 1.3)[report.Fail],
	}
}

// trials runs a gate from seeded starts among n recorded rounds. The baseline's rounds
// and the candidate's never overlap.
func trials(n, maxRounds int, gate func(base, from int) report.Verdict) noiseShares {
	random, shares := rand.New(rand.NewPCG(1, 2)), noiseShares{}
	for range noiseTrials {
		var base, from int
		for from-base < max(noiseGap, regress.BaselineRounds) && base-from < max(noiseGap, maxRounds) {
			base, from = random.IntN(n-regress.BaselineRounds+1), random.IntN(n-maxRounds+1)
		}
		shares[gate(base, from)] += 100.0 / noiseTrials
	}
	return shares
}

// playing returns a gate's Measure that gives the recorded rounds in order.
func playing[Round any](rounds []Round) func(context.Context, int) (Round, error) {
	return func(_ context.Context, n int) (Round, error) { return rounds[n-1], nil }
}

// verdictOf runs a loop that has no time limit and cannot fail to measure.
func verdictOf[Round any](loop runner.Loop[Round]) report.Verdict {
	_, d, _ := loop.Run(context.Background())
	return d.Verdict
}

// fileOf returns a golden file of one run.
func fileOf(series map[string]baseline.Rounds) *baseline.File {
	return &baseline.File{Runs: []baseline.Run{{Series: series}}}
}

// replay runs a gate at its default settings, on a candidate that takes slowdown times as long.
func (tape noiseTape) replay(check report.Check, slowdown float64) noiseShares {
	cfg := settings.Defaults[settings.Gates]()
	cfg.TTFT.PromptLengths = tape.lengths
	cfg.Long.MinPromptTokens = tape.lengths[len(tape.lengths)-1]
	judge := regress.NewTTFT(cfg, check, false)
	references := tape.edited(func(t *metrics.Timed) { t.Side = 1 - t.Side })
	candidates := tape.edited(func(t *metrics.Timed) {
		if t.Side == metrics.Candidate {
			t.Outputs = []clients.Stamp{t.Sent.Add(time.Duration(float64(metrics.TTFT(&t.Record)) * slowdown))}
		}
	})
	return trials(len(tape.rounds), judge.MaxRounds, func(base, from int) report.Verdict {
		if !judge.Paired {
			judge.Baseline.File = fileOf(judge.Series(references[base:][:judge.BaselineRounds]))
		}
		return verdictOf(runner.TTFTLoop(judge, playing(candidates[from:])))
	})
}

func (tape noiseTape) golden(slowdown float64) noiseShares { return tape.replay(report.TTFT, slowdown) }

func (tape noiseTape) paired(slowdown float64) noiseShares {
	return tape.replay(report.Paired, slowdown)
}

func (tape noiseTape) long(slowdown float64) noiseShares {
	firsts := noiseTape{lengths: tape.lengths}
	for _, round := range tape.rounds {
		firsts.rounds = append(firsts.rounds, slices.DeleteFunc(slices.Clone(round), func(t metrics.Timed) bool { return t.Repeat != round[0].Repeat }))
	}
	return firsts.replay(report.Long, slowdown)
}

// edited returns a copy of the rounds, with a change to each request.
func (tape noiseTape) edited(edit func(*metrics.Timed)) (rounds []metrics.Sequence) {
	for _, round := range tape.rounds {
		round = slices.Clone(round)
		for i := range round {
			edit(&round[i])
		}
		rounds = append(rounds, round)
	}
	return rounds
}

// readNoise reads a recording. It leaves out a round that lacks a length or half
// of a pair, as the last one does when a recording is stopped.
func readNoise(t *testing.T, path string) noiseRecording {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	require.NoError(t, err, path)
	require.NotEmpty(t, rows, "%s is empty", path)
	columns := []string{"run", "at_s", "length", "sample", "server", "cold_ms", "warm_ms"}
	require.Equal(t, columns, rows[0][:min(len(rows[0]), len(columns))], "first columns of %s", path)

	cold, warm := map[int]metrics.Sequence{}, map[int]metrics.Sequence{}
	lengths, whole := map[int]bool{}, 0
	for i, row := range rows[1:] {
		number := func(column int) float64 {
			v, err := strconv.ParseFloat(row[column], 64)
			require.NoError(t, err, "%s:%d", path, i+2)
			return v
		}
		run, step := int(number(0)), metrics.Step{Length: int(number(2)), Repeat: int(number(3))}
		if row[4] == "a" {
			step.Side = metrics.Reference
		}
		cold[run] = append(cold[run], timed(step, number(5)))
		warm[run] = append(warm[run], timed(step, number(6)))
		lengths[step.Length] = true
		whole = max(whole, len(cold[run]))
	}

	rec := noiseRecording{rows: len(rows) - 1}
	rec.cold.lengths = slices.Sorted(maps.Keys(lengths))
	rec.warm.lengths = rec.cold.lengths
	for _, run := range slices.Sorted(maps.Keys(cold)) {
		if len(cold[run]) == whole {
			rec.cold.rounds = append(rec.cold.rounds, cold[run])
			rec.warm.rounds = append(rec.warm.rounds, warm[run])
		}
	}
	require.GreaterOrEqual(t, len(rec.cold.rounds), noiseGap+gates.Defaults().TTFT.MaxRounds, "%s has too few whole rounds", path)
	return rec
}

func timed(step metrics.Step, ttftMS float64) metrics.Timed {
	const sent = clients.Stamp(1)
	return metrics.Timed{Step: step, Record: clients.Record{Sent: sent, Outputs: []clients.Stamp{sent.Add(time.Duration(ttftMS * 1e6))}}}
}
