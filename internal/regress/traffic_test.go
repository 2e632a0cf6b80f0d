package regress_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/stats"
)

// mixRounds returns ten rounds of 200 requests, in which the first model takes so many times as long as the rest.
func mixRounds(seed uint64, models int, spread, first float64) (rounds []metrics.LoadRound) {
	random, pool := rand.New(rand.NewPCG(seed, 7)), metrics.NewLoad(defaults())
	for range 10 {
		for i := range 200 {
			ttft := 100 * (1 + spread*random.ExpFloat64())
			if i%models == 0 {
				ttft *= first
			}
			rec := answer(ttft, ttft+500, ttft+1000)
			rec.OwnModel, rec.Model = true, fmt.Sprint("m", i%models)
			pool.Add(&rec)
		}
		rounds = append(rounds, pool.EndRound(200))
	}
	return rounds
}

func againstRounds(before, now []metrics.LoadRound) regress.Decision {
	e := runner.LoadJudge(defaults(), regress.Baseline{}).Entry(before, nil)
	file := &baseline.File{Runs: []baseline.Run{{Series: e.Series, Answers: e.Answers, Host: e.Host}}}
	return runner.LoadJudge(defaults(), regress.Baseline{File: file}).Judge(now, true)
}

func inTurns(reference, candidate []metrics.LoadRound) regress.Decision {
	var turns []metrics.Turn
	for i := range reference {
		turns = append(turns, metrics.Turn{Candidate: candidate[i], Reference: reference[i]})
	}
	return regress.PairedLoad{Limits: runner.LoadLimits(defaults()), Turns: regress.Turns{Most: len(turns)}}.Judge(turns, true)
}

func TestAmongFiftyModels(t *testing.T) {
	unchanged, aLittle, slower := map[report.Verdict]int{}, map[report.Verdict]int{}, map[report.Verdict]int{}
	for seed := range uint64(20) {
		before := mixRounds(seed, 50, 0.5, 1)
		unchanged[againstRounds(before, mixRounds(seed+100, 50, 0.5, 1)).Verdict]++
		aLittle[againstRounds(before, mixRounds(seed+300, 50, 0.5, 1.5)).Verdict]++
		slower[againstRounds(before, mixRounds(seed+200, 50, 0.5, 2.5)).Verdict]++
	}
	t.Log(unchanged, aLittle, slower)
	assert.LessOrEqual(t, aLittle[report.Pass], 2)
	assert.GreaterOrEqual(t, unchanged[report.Pass], 5, "with every gate kept, about one in twenty passes")
	assert.Zero(t, unchanged[report.Fail])
	assert.GreaterOrEqual(t, slower[report.Fail], 18)
	assert.Zero(t, slower[report.Pass])
}

func TestASlotThatIsFreedLaterFails(t *testing.T) {
	freedAfter := func(ms float64) []metrics.LoadRound {
		rounds := mixRounds(1, 2, 0, 1)
		for _, round := range rounds {
			round.Figures["slot_release_ms p50"] = ms
		}
		return rounds
	}
	for _, judge := range []func(before, now []metrics.LoadRound) regress.Decision{againstRounds, inTurns} {
		assert.Equal(t, report.Pass, judge(freedAfter(5), freedAfter(60)).Verdict, "under the floor")
		d := judge(freedAfter(5), freedAfter(2000))
		assert.Equal(t, report.Fail, d.Verdict)
		assert.Contains(t, d.Reasons[0], "slot_release_ms")
		assert.Contains(t, fmt.Sprint(judge(freedAfter(5), mixRounds(1, 2, 0, 1)).Warnings), "this run has no slot_release_ms")
	}
}

func TestWhatAGPUExcuses(t *testing.T) {
	on := func(gpu *baseline.GPU, times float64) []metrics.LoadRound {
		rounds := mixRounds(1, 1, 0, times)
		for i := range rounds {
			rounds[i].Host.GPU = gpu
		}
		return rounds
	}
	free, capped, hot := &baseline.GPU{ClockMHz: 1980}, &baseline.GPU{Throttled: 1, Cause: metrics.PowerCap}, &baseline.GPU{Throttled: 1, Cause: "heat"}
	for name, c := range map[string]struct {
		before, now *baseline.GPU
		times       float64
		want        report.Verdict
	}{
		"nothing":                               {free, free, 1.6, report.Fail},
		"a power cap":                           {free, capped, 1.6, report.Inconclusive},
		"no more than it can cost":              {free, hot, 3, report.Fail},
		"a lower clock":                         {free, &baseline.GPU{ClockMHz: 1200}, 1.6, report.Inconclusive},
		"other work":                            {free, &baseline.GPU{OtherWork: 0.5}, 1.6, report.Inconclusive},
		"not what the baseline had too":         {hot, hot, 1.6, report.Fail},
		"no cap that the baseline may have had": {nil, capped, 1.6, report.Fail},
		"heat, whatever the baseline had":       {nil, hot, 1.6, report.Inconclusive},
	} {
		assert.Equal(t, c.want, againstRounds(on(c.before, 1), on(c.now, c.times)).Verdict, name)
		assert.Equal(t, report.Fail, inTurns(on(c.before, 1), on(c.now, c.times)).Verdict, name)
	}
}

func TestAStallThatMetAnotherModelExcusesNothing(t *testing.T) {
	rounds := func(rare float64, stall time.Duration) (rounds []metrics.LoadRound) {
		pool := metrics.NewLoad(defaults())
		for round := range 10 {
			for i := range 200 {
				sent, ttft := float64(2000*(200*round+i)), 100.0
				if i%20 == 0 {
					ttft *= rare
				}
				rec := answer(ttft, 700, 1200)
				for _, stamp := range []*clients.Stamp{&rec.Ready, &rec.Sent, &rec.Ended, &rec.FinishedAt, &rec.Outputs[0], &rec.Outputs[1], &rec.Outputs[2]} {
					if *stamp != 0 {
						*stamp = stamp.Add(stats.FromMillis(sent))
					}
				}
				rec.OwnModel, rec.Model = true, fmt.Sprint("m", min(i%20, 1))
				if pool.Add(&rec); i == 5 && stall > 0 {
					pool.Stalled(host.Stalls{{From: rec.Sent, To: rec.Sent.Add(stall)}})
				}
			}
			rounds = append(rounds, pool.EndRound(200))
		}
		return rounds
	}
	d := againstRounds(rounds(1, 0), rounds(1.3, 250*time.Millisecond))
	assert.Equal(t, report.Fail, d.Verdict)
	assert.Contains(t, fmt.Sprint(d.Warnings), "only these are clearly slower: m0")
}
