package gates_test

import (
	"cmp"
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

	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/regress"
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

// The long-prompt gate compares three samples with three. Here they are the first
// of each round, at the longest length.
func TestLongPromptRuleOnRecordedNoise(t *testing.T) {
	for name, mostFalse := range map[string]float64{"ordinary.csv": 3, "busy.csv": 7} {
		tape := readNoise(t, settings.Path("testdata/noise/"+name)).cold
		same, slower := tape.long(1), tape.long(2)
		t.Logf("long file=%s unchanged: %.1f%% fail, %.1f%% inconclusive; +100%%: %.1f%% fail",
			name, same[regress.Fail], same[regress.Inconclusive], slower[regress.Fail])
		assert.LessOrEqual(t, same[regress.Fail], mostFalse, name)
		assert.GreaterOrEqual(t, slower[regress.Fail], 40.0, name)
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

// A noiseTape is indexed by prompt length, round and pair. Server "a" is the reference.
type noiseTape [][][]regress.Pair

// noiseShares gives the percentage of trials that ended in each outcome.
type noiseShares map[regress.Outcome]float64

func (rec noiseRecording) rates(replay func(tape noiseTape, slowdown float64) noiseShares) noiseRates {
	cold, warm := replay(rec.cold, 1), replay(rec.warm, 1)
	return noiseRates{
		falseFail:    max(cold[regress.Fail], warm[regress.Fail]),
		inconclusive: max(cold[regress.Inconclusive], warm[regress.Inconclusive]),
		caught10:     replay(rec.cold, 1.1)[regress.Fail],
		caught30:     replay(rec.cold, 1.3)[regress.Fail],
	}
}

// noiseLimits returns the default limits and round bound of the TTFT gates.
func noiseLimits() (regress.Limits, int) {
	d := settings.Defaults[settings.Gates]().TTFT
	return regress.Limits{MedianPct: d.MedianLimitPct, P90Pct: d.P90LimitPct, Floor: d.NoiseFloor}, d.MaxRounds
}

// trials takes rounds as a gate does, from seeded starts among n recorded ones. The
// baseline's rounds and the candidate's never overlap.
func trials(n, maxRounds int, judge func(base, from, to int, last bool) regress.Outcome) noiseShares {
	random, shares := rand.New(rand.NewPCG(1, 2)), noiseShares{}
	for range noiseTrials {
		var base, from int
		for from-base < max(noiseGap, regress.BaselineRounds) && base-from < max(noiseGap, maxRounds) {
			base, from = random.IntN(n-regress.BaselineRounds+1), random.IntN(n-maxRounds+1)
		}
		outcome := regress.More
		for taken := 1; outcome == regress.More; taken++ {
			outcome = judge(base, from, from+taken, taken == maxRounds)
		}
		shares[outcome] += 100.0 / noiseTrials
	}
	return shares
}

func (tape noiseTape) golden(slowdown float64) noiseShares {
	lim, maxRounds := noiseLimits()
	references, candidates := tape.sides(slowdown)
	return trials(len(tape[0]), maxRounds, func(base, from, to int, last bool) regress.Outcome {
		series := make([]regress.Series, len(tape))
		for i := range series {
			series[i] = regress.Series{Stored: [][]regress.Round{references[i][base:][:regress.BaselineRounds]}, Rounds: candidates[i][from:to]}
		}
		outcome, _ := regress.Golden(series, lim, last)
		return outcome
	})
}

func (tape noiseTape) long(slowdown float64) noiseShares {
	const rounds = 3
	lim, _ := noiseLimits()
	lim.MedianPct, lim.P90Pct = 5, 5
	references, candidates := tape[len(tape)-1:].sides(slowdown)
	for i := range references[0] {
		references[0][i], candidates[0][i] = references[0][i][:1], candidates[0][i][:1]
	}
	return trials(len(tape[0]), rounds, func(base, from, to int, last bool) regress.Outcome {
		outcome, _ := regress.Golden([]regress.Series{{Stored: [][]regress.Round{references[0][base:][:rounds]}, Rounds: candidates[0][from:to]}}, lim, last)
		return outcome
	})
}

func (tape noiseTape) paired(slowdown float64) noiseShares {
	lim, maxRounds := noiseLimits()
	slowed := tape.slowed(slowdown)
	return trials(len(tape[0]), maxRounds, func(_, from, to int, last bool) regress.Outcome {
		series := make(noiseTape, len(tape))
		for i := range series {
			series[i] = slowed[i][from:to]
		}
		outcome, _ := regress.Paired(series, lim, last)
		return outcome
	})
}

// slowed returns a copy in which the candidate takes factor times as long.
func (tape noiseTape) slowed(factor float64) noiseTape {
	out := make(noiseTape, len(tape))
	for i, rounds := range tape {
		for _, round := range rounds {
			pairs := slices.Clone(round)
			for j, p := range pairs {
				pairs[j].Candidate = time.Duration(float64(p.Candidate) * factor)
			}
			out[i] = append(out[i], pairs)
		}
	}
	return out
}

// sides returns each server's rounds, by prompt length.
func (tape noiseTape) sides(slowdown float64) (references, candidates [][]regress.Round) {
	for _, rounds := range tape.slowed(slowdown) {
		reference, candidate := make([]regress.Round, len(rounds)), make([]regress.Round, len(rounds))
		for i, round := range rounds {
			for _, p := range round {
				reference[i], candidate[i] = append(reference[i], p.Reference), append(candidate[i], p.Candidate)
			}
		}
		references, candidates = append(references, reference), append(candidates, candidate)
	}
	return references, candidates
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
	require.Equal(t, []string{"run", "at_s", "length", "sample", "server", "cold_ms", "warm_ms"}, rows[0], "header of %s", path)

	type place struct{ run, length, sample float64 }
	type pairs struct{ cold, warm regress.Pair }
	at, runs, lengths, samples := map[place]pairs{}, map[float64]bool{}, map[float64]bool{}, map[float64]bool{}
	for i, row := range rows[1:] {
		number := func(column int) float64 {
			v, err := strconv.ParseFloat(row[column], 64)
			require.NoError(t, err, "%s:%d", path, i+2)
			return v
		}
		key := place{number(0), number(2), number(3)}
		p, cold, warm := at[key], time.Duration(number(5)*1e6), time.Duration(number(6)*1e6)
		if row[4] == "a" {
			p.cold.Reference, p.warm.Reference = cold, warm
		} else {
			p.cold.Candidate, p.warm.Candidate = cold, warm
		}
		at[key], runs[key.run], lengths[key.length], samples[key.sample] = p, true, true, true
	}

	rec := noiseRecording{rows: len(rows) - 1, cold: make(noiseTape, len(lengths)), warm: make(noiseTape, len(lengths))}
	kept := 0
	for _, run := range slices.Sorted(maps.Keys(runs)) {
		cold, warm, whole := make([][]regress.Pair, len(lengths)), make([][]regress.Pair, len(lengths)), true
		for i, length := range slices.Sorted(maps.Keys(lengths)) {
			for _, sample := range slices.Sorted(maps.Keys(samples)) {
				p := at[place{run, length, sample}]
				cold[i], warm[i] = append(cold[i], p.cold), append(warm[i], p.warm)
				whole = whole && p.cold.Reference > 0 && p.cold.Candidate > 0
			}
		}
		if !whole {
			continue
		}
		kept++
		for i := range cold {
			rec.cold[i], rec.warm[i] = append(rec.cold[i], cold[i]), append(rec.warm[i], warm[i])
		}
	}
	_, maxRounds := noiseLimits()
	require.GreaterOrEqual(t, kept, noiseGap+maxRounds, "%s has too few whole rounds", path)
	return rec
}
