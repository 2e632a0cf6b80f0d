package gates_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// TestRulesOnRecordedLoad replays two identical servers that take turns under load.
func TestRulesOnRecordedLoad(t *testing.T) {
	for _, rec := range readRecordings(t, "LOAD_NOISE_DIR", "load") {
		t.Run(rec.name, func(t *testing.T) {
			rec.skipShortBut(t, "load/ordinary.csv", "LOAD_NOISE_DIR")
			t.Parallel()
			tape := readLoad(t, rec)
			golden, paired := tape.golden(), tape.paired()
			rec.score(t, "golden", golden.rates())
			rec.score(t, "paired", paired.rates())
			assert.GreaterOrEqual(t, paired.shares(slowDecoding)[report.Fail], 99.0, "paired: decoding alone +30%")
		})
	}
}

func TestClaimsOnRecordedLoad(t *testing.T) {
	testsupport.SkipShort(t)
	for _, rec := range readRecordings(t, "", "load") {
		t.Run(rec.name, func(t *testing.T) {
			t.Parallel()
			tape := readLoad(t, rec)
			golden, paired := tape.golden(), tape.paired()
			golden.assertClaims(t, "golden, same run", golden.sameRun)
			random := rand.New(rand.NewPCG(5, 6))
			paired.assertClaims(t, "paired, other run", func(int) start { return paired.starts[random.IntN(len(paired.starts))] })
		})
	}
}

// Each merged run is one round, taken at any time, and only those that pass are stored.
func TestMergedRunsOnRecordedLoad(t *testing.T) {
	testsupport.SkipShort(t)
	for _, rec := range readRecordings(t, "", "load") {
		rounds, random := readLoad(t, rec).candidates, rand.New(rand.NewPCG(9, 10))
		decide := func(judge regress.Load, f fault) (regress.Decision, baseline.Run) {
			round := []metrics.LoadRound{f.inRound(rounds[random.IntN(len(rounds))])}
			round[0].Host = baseline.Host{} // which a merge does not know
			return judge.Judge(round, true), runOf(judge.Entry(round, nil))
		}
		const baselines, runs = 100, 10
		same, slower := noiseShares{}, noiseShares{}
		for range baselines {
			judge := runner.LoadJudge(defaults, regress.Baseline{})
			judge.Merged = true
			_, anchor := decide(judge, noFault)
			file := &baseline.File{Runs: []baseline.Run{anchor}}
			judge.Baseline.File = file
			for try := 0; len(file.Runs) < regress.BaselineRounds && try < 100; try++ {
				d, run := decide(judge, noFault)
				require.NotEqual(t, report.Fail, d.Verdict, "a baseline of %d rounds", len(file.Runs))
				if d.Verdict == report.Pass {
					file.Runs = append(file.Runs, run)
				}
			}
			for range runs {
				d, _ := decide(judge, noFault)
				same[d.Verdict] += 100.0 / baselines / runs
				d, _ = decide(judge, fault{factor: 6})
				slower[d.Verdict] += 100.0 / baselines / runs
			}
		}
		t.Logf("merged file=%s unchanged: %.1f%% fail, %.1f%% inconclusive; six times as slow: %.1f%% fail",
			rec.name, same[report.Fail], same[report.Inconclusive], slower[report.Fail])
		assert.Less(t, same[report.Fail], 2.05, rec.name) // 2%, and float rounding
		assert.GreaterOrEqual(t, slower[report.Fail], 40.0, rec.name)
	}
}

// Launches of a steady server differ by 2%, as real ones do.
func TestPairedServingRuleOnLaunches(t *testing.T) {
	const runs = 1000
	judge, random := runner.PairedLoadJudge(defaults, true), rand.New(rand.NewPCG(3, 4))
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
			taken, d := replayed(runner.PairedLoadLoop(judge, playing(turns, noFault.inTurn)))
			launches += len(taken)
			if d.Verdict == want {
				right++
			}
		}
		t.Logf("launches decoding=%g %s=%.1f%% launches=%.1f", decoding, want, 100*float64(right)/runs, float64(launches)/runs)
		assert.GreaterOrEqual(t, right, runs*99/100)
	}
}

func roundOf(figures map[string]float64) metrics.LoadRound {
	return metrics.LoadRound{Figures: figures, Pooled: metrics.Pooled{Requests: report.Requests{Scheduled: 1, OK: 1}}}
}

var slowDecoding = fault{1.3, report.Gate{Stage: "decode"}}

// inRound plants f. A gate with only a stage stands for the figures of decoding.
func (f fault) inRound(round metrics.LoadRound) metrics.LoadRound {
	figures := maps.Clone(round.Figures)
	round.Figures = figures
	for series := range figures {
		metric, stat, _ := strings.Cut(series, " ")
		switch {
		case f.gate.Stage == "decode" && metric != report.MetricTPOT && metric != report.MetricITL:
		case f.gate.Metric != "" && (metric != f.gate.Metric || stat != f.gate.Stat):
		case report.Define(metric).HigherIsBetter:
			figures[series] /= f.factor
		default:
			figures[series] *= f.factor
		}
	}
	return round
}

func (f fault) inTurn(turn metrics.Turn) metrics.Turn {
	turn.Candidate = f.inRound(turn.Candidate)
	return turn
}

// A loadTape holds a recording as turns, and as the rounds of each server in a row.
type loadTape struct {
	turns                  []metrics.Turn
	references, candidates []metrics.LoadRound
}

// paired starts a trial at every fourth turn, with either server as the candidate.
func (tape loadTape) paired() replay {
	judge := runner.PairedLoadJudge(defaults, false)
	bySide := [2][]metrics.Turn{tape.turns}
	for _, turn := range tape.turns {
		bySide[1] = append(bySide[1], metrics.Turn{Candidate: turn.Reference, Reference: turn.Candidate})
	}
	r := replay{decide: func(s start, f fault) regress.Decision {
		return decisionOf(runner.PairedLoadLoop(judge, playing(bySide[s.base][s.from:], f.inTurn)))
	}}
	for from := 0; from+judge.Most <= len(tape.turns); from += 4 {
		r.starts = append(r.starts, start{0, from}, start{1, from})
	}
	return r
}

func (tape loadTape) golden() replay {
	cfg := defaults
	recorder := runner.LoadJudge(cfg, regress.Baseline{Update: true})
	files := map[int]*baseline.File{}
	return replay{starts(len(tape.candidates), regress.MostRounds(regress.BaselineRounds), regress.FullRounds), func(s start, f fault) regress.Decision {
		if files[s.base] == nil {
			rounds, _ := replayed(runner.LoadLoop(recorder, playing(tape.references[s.base:], noFault.inRound)))
			files[s.base] = &baseline.File{Runs: []baseline.Run{runOf(recorder.Entry(rounds, nil))}}
		}
		judge := runner.LoadJudge(cfg, regress.Baseline{File: files[s.base]})
		return decisionOf(runner.LoadLoop(judge, playing(tape.candidates[s.from:], f.inRound)))
	}}
}

// readLoad reads two rows for each turn. A recording with no column of servers is of one
// server, whose rounds then stand for the two sides, in the gate's balanced random order.
func readLoad(t *testing.T, rec recording) (tape loadTape) {
	t.Helper()
	toSeries := strings.NewReplacer("_p50_ms", "_ms p50", "_p90_ms", "_ms p90")
	rounds := make([]metrics.LoadRound, len(rec.rows))
	for row := range rounds {
		rounds[row] = roundOf(map[string]float64{})
		for _, column := range rec.header[slices.Index(rec.header, "server")+1:] {
			switch column {
			case "probe_ms":
				rounds[row].Host.ProbeMS = rec.numbers(t, row, column)
			case "pressure":
				rounds[row].Host.Pressure = rec.numbers(t, row, column)
			default:
				rounds[row].Figures[toSeries.Replace(column)] = rec.number(t, row, column)
			}
		}
	}
	random, first := rand.New(rand.NewPCG(7, 8)), 0 // the reference's place in its turn
	for row := 0; row+1 < len(rounds); row += 2 {
		switch {
		case rec.has("server"):
			first = slices.Index([]string{rec.text(t, row, "server"), rec.text(t, row+1, "server")}, "a")
			require.NotEqual(t, -1, first, "%s:%d: the turn lacks server a", rec.name, row+2)
		case len(tape.turns)%2 == 0:
			first = random.IntN(2)
		default:
			first = 1 - first
		}
		turn := metrics.Turn{Reference: rounds[row+first], Candidate: rounds[row+1-first]}
		tape.turns = append(tape.turns, turn)
		tape.references = append(tape.references, turn.Reference)
		tape.candidates = append(tape.candidates, turn.Candidate)
	}
	if !rec.has("server") {
		tape.references, tape.candidates = rounds, rounds
	}
	require.GreaterOrEqual(t, len(tape.turns), defaults.Serving.MaxTurns, "%s has too few turns", rec.name)
	return tape
}
