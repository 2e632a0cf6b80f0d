package gates_test

import (
	"context"
	"encoding/csv"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
)

// TestPairedServingRuleOnRecordedNoise replays two identical servers that take turns under load.
// A trial starts at every fourth turn, with either server as the candidate.
func TestPairedServingRuleOnRecordedNoise(t *testing.T) {
	every := func(string) bool { return true }
	decoding := func(series string) bool {
		return strings.HasPrefix(series, "tpot_ms") || strings.HasPrefix(series, "itl_ms")
	}
	for name, want := range map[string]noiseRates{
		"serving/llama-rounds.csv": {falseFail: 1, inconclusive: 25, caught30: 99},
		"noise/load/ordinary.csv":  {falseFail: 1, inconclusive: 20, caught10: 90, caught30: 99},
		"noise/load/busy.csv":      {falseFail: 1, inconclusive: 25, caught30: 99},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tape := readTurns(t, settings.Path("testdata/"+name))
			same := tape.shares(1, every)
			got := noiseRates{
				falseFail: same[report.Fail], inconclusive: same[report.Inconclusive],
				caught10: tape.shares(1.1, every)[report.Fail], caught30: tape.shares(1.3, every)[report.Fail],
			}
			t.Logf("turns file=%s %v tpot30=%.1f", name, got, tape.shares(1.3, decoding)[report.Fail])
			got.assertWithin(t, "paired under load", want)

			for series, caught := range tape.claimsCaught() {
				t.Logf("turns file=%s %s: its claim fails %.1f%%", name, series, caught)
				assert.GreaterOrEqual(t, caught, 80.0, series)
			}
		})
	}
}

// Launches of a steady server differ by 2%, as real ones do.
func TestPairedServingRuleOnLaunches(t *testing.T) {
	const runs = 1000
	judge, random := regress.NewPairedLoad(settings.Defaults[settings.Gates](), true), rand.New(rand.NewPCG(3, 4))
	launch := func(decoding float64) metrics.LoadRound {
		pace := math.Exp(0.02 * random.NormFloat64())
		e2e := pace * (100 + 1000*decoding)
		return roundOf(map[string]float64{"ttft_ms p50": 100 * pace, "tpot_ms p50": 10 * pace * decoding, "e2e_ms p50": e2e, "output_tokens_per_s": 1e6 / e2e})
	}
	for decoding, want := range map[float64]report.Verdict{1: report.Pass, 1.3: report.Fail} {
		right, launches := 0, 0
		for range runs {
			var turns []metrics.Turn
			for range judge.Most {
				turns = append(turns, metrics.Turn{Candidate: launch(decoding), Reference: launch(1)})
			}
			taken, d, _ := runner.PairedLoadLoop(judge, playing(turns)).Run(t.Context())
			launches += len(taken)
			if d.Verdict == want {
				right++
			}
		}
		t.Logf("launches decoding=%g %s=%.1f%% launches=%.1f", decoding, want, 100*float64(right)/runs, float64(launches)/runs)
		assert.GreaterOrEqual(t, right, runs*99/100)
	}
}

type turnTape []metrics.Turn

func roundOf(figures map[string]float64) metrics.LoadRound {
	return metrics.LoadRound{Figures: figures, Pooled: metrics.Summary{Requests: report.Requests{Scheduled: 1, OK: 1}}}
}

// windows returns the turns of each trial.
func (tape turnTape) windows() (all []turnTape) {
	var swapped turnTape
	for _, turn := range tape {
		swapped = append(swapped, metrics.Turn{Candidate: turn.Reference, Reference: turn.Candidate})
	}
	most := settings.Defaults[settings.Gates]().Serving.MaxTurns
	for from := 0; from+most <= len(tape); from += 4 {
		all = append(all, tape[from:][:most], swapped[from:][:most])
	}
	return all
}

// decide judges the turns, with the chosen figures of the candidate made worse.
func (tape turnTape) decide(slowdown float64, chosen func(series string) bool) regress.Decision {
	turns := slices.Clone(tape)
	for i, turn := range turns {
		figures := map[string]float64{}
		for series, v := range turn.Candidate.Figures {
			switch {
			case !chosen(series):
				figures[series] = v
			case strings.HasSuffix(series, "_per_s"):
				figures[series] = v / slowdown
			default:
				figures[series] = v * slowdown
			}
		}
		turns[i].Candidate = roundOf(figures)
	}
	_, d, _ := runner.PairedLoadLoop(regress.NewPairedLoad(settings.Defaults[settings.Gates](), false), playing(turns)).Run(context.Background())
	return d
}

func (tape turnTape) shares(slowdown float64, chosen func(string) bool) noiseShares {
	windows, shares := tape.windows(), noiseShares{}
	for _, w := range windows {
		shares[w.decide(slowdown, chosen).Verdict] += 100 / float64(len(windows))
	}
	return shares
}

// claimsCaught plants what each gate of a passing trial says it catches, in that figure alone
// and in another trial. It returns how often that fails, in percent.
func (tape turnTape) claimsCaught() map[string]float64 {
	windows, random := tape.windows(), rand.New(rand.NewPCG(5, 6))
	caught, planted := map[string]float64{}, map[string]float64{}
	for i := range windows {
		d := windows[i].decide(1, func(string) bool { return false })
		for _, g := range d.Gates {
			if d.Verdict != report.Pass || g.DetectablePct == nil {
				continue
			}
			slowdown := 1 + *g.DetectablePct/100
			if g.Stage == regress.ThroughputStage {
				slowdown = 1 / (1 - *g.DetectablePct/100)
			}
			claimed := strings.TrimSuffix(g.Label(), " ratio")
			planted[claimed]++
			if windows[random.IntN(len(windows))].decide(slowdown, func(series string) bool { return series == claimed }).Verdict == report.Fail {
				caught[claimed]++
			}
		}
	}
	for series, n := range planted {
		caught[series] *= 100 / n
	}
	return caught
}

// readTurns reads two rows for each turn. A recording with no column of servers is of one
// server, whose rounds then stand for the two sides, in the gate's balanced random order.
func readTurns(t *testing.T, path string) (tape turnTape) {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	require.NoError(t, err)
	server, random, order := slices.Index(rows[0], "server"), rand.New(rand.NewPCG(7, 8)), 0
	toSeries := strings.NewReplacer("_p50_ms", "_ms p50", "_p90_ms", "_ms p90")
	for pair := range slices.Chunk(rows[1:], 2) {
		order = 1 - order
		if len(tape)%2 == 0 {
			order = random.IntN(2)
		}
		rounds := map[string]metrics.LoadRound{}
		for k, row := range pair {
			figures := map[string]float64{}
			for i := server + 1; i < len(row); i++ {
				figures[toSeries.Replace(rows[0][i])], err = strconv.ParseFloat(row[i], 64)
				require.NoError(t, err)
			}
			name := []string{"a", "same"}[k^order]
			if server >= 0 {
				name = row[server]
			}
			rounds[name] = roundOf(figures)
		}
		require.Len(t, rounds, 2, "turn %s of %s", pair[0][0], path)
		tape = append(tape, metrics.Turn{Candidate: rounds["same"], Reference: rounds["a"]})
	}
	return tape
}
