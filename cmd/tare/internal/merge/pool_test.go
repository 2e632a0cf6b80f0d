package merge_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
)

const ms = time.Millisecond

func TestMergedPercentilesAreThoseOfThePooledSamples(t *testing.T) {
	for seed := range uint64(40) {
		random, pooled := rand.New(rand.NewPCG(seed, 0)), map[string][]time.Duration{}
		f := fleet{count: 2 + random.IntN(5), requests: 20 + random.IntN(150), tokens: 8}
		f.answer = func(shard int) (waits []time.Duration) {
			if random.IntN(10) == 0 {
				return nil
			}
			// Each shard has a scale of its own, so no average of percentiles would do.
			var e2e time.Duration
			for range 1 + random.IntN(8) {
				wait := 10 + time.Duration(random.ExpFloat64()*float64(ms<<(2*shard)))
				waits, e2e = append(waits, wait), e2e+wait
			}
			pooled["ttft_ms"], pooled["e2e_ms"] = append(pooled["ttft_ms"], waits[0]), append(pooled["e2e_ms"], e2e)
			pooled["itl_ms"] = append(pooled["itl_ms"], waits[1:]...)
			return waits
		}
		f.edit = func(r *report.Report) { r.Shards[0].BeganAt = startAt.Add(time.Duration(random.Int64N(1e10) - 5e9)) }
		r := mustMerge(t, f, nil)

		require.Equal(t, f.requests, r.Requests.Scheduled)
		require.Equal(t, len(pooled["ttft_ms"]), r.Requests.OK)
		for metric, samples := range pooled {
			slices.Sort(samples)
			require.Equal(t, len(samples), r.Metrics[metric].N)
			for stat, p := range map[string]int{"p50": 50, "p90": 90, "p99": 99, "max": 100} {
				want := samples[(len(samples)*p+99)/100-1]
				require.Equal(t, float64(want)/1e6, *r.Metrics[metric].Stat(stat), "seed %d: %s %s", seed, metric, stat)
			}
		}
	}
}

func TestShardsShareOneTimeBase(t *testing.T) {
	run, r, err := merged(t, steady(3, 30*ms).write(t), nil)
	require.NoError(t, err)
	assert.InDelta(t, 0.250, r.Totals.DurationS, 1e-9) // 20 gaps of 10 ms, and an answer of 50
	assert.InDelta(t, 100, *r.Totals.RatePerS, 1e-9)
	assert.Equal(t, 5, r.Totals.PeakConcurrency)
	assert.Empty(t, r.Warnings)

	var file bytes.Buffer
	require.NoError(t, run.Files()[0].Write(&file))
	ids := map[int]bool{}
	require.NoError(t, metrics.Read(&file, func(l *metrics.Line) error {
		ids[l.ID] = true
		due := clients.Stamp(r.Shards[l.ID%3].BeganNS).Add(time.Duration(l.ID) * 10 * ms)
		assert.InDelta(t, 0, l.Ready.Sub(due), 1)
		assert.Equal(t, *record(l.ID, l.Ready, []time.Duration{30 * ms, 10 * ms, 10 * ms}), l.Record)
		return nil
	}))
	assert.Len(t, ids, 21)
}

func TestALateShardStretchesTheRunAndIsNamed(t *testing.T) {
	f := steady(3, 30*ms)
	f.edit = func(r *report.Report) {
		if r.Warnings = []string{"not certified"}; r.Shards[0].Index == 2 {
			r.Shards[0].BeganAt, r.Warnings = startAt.Add(time.Second), []string{"shard 2 was late"}
		}
	}
	r := mustMerge(t, f, nil)
	assert.InDelta(t, 1.250, r.Totals.DurationS, 1e-9)
	assert.Equal(t, 30.0, *r.Metrics["ttft_ms"].Max)
	require.Len(t, r.Warnings, 3)
	assert.Equal(t, []string{"shards 0-1: not certified", "shard 2 was late"}, r.Warnings[:2])
	assert.Contains(t, r.Warnings[2], "did not have the whole load at once")
}

func TestObjectivesComeFromTheShardsUnlessGiven(t *testing.T) {
	const slo = "serving.slo.ttft_ms"
	f := steady(2, 30*ms)
	f.edit = func(r *report.Report) { r.Settings[slo], r.Settings["update"] = "20", "true" }
	assert.Equal(t, report.Fail, mustMerge(t, f, nil).Verdict)
	r := mustMerge(t, f, map[string]string{slo: "40"})
	assert.Equal(t, report.Pass, r.Verdict)
	assert.Equal(t, "40", r.Settings[slo])
	assert.False(t, r.Baseline.Stored, "only the merge's own update counts")

	f.edit = inShard(1, f.edit)
	_, _, err := merged(t, f.write(t), nil)
	assert.ErrorContains(t, err, `and "20" in shard 1 of 2`)
	assert.Equal(t, report.Info, mustMerge(t, f, map[string]string{slo: "0"}).Verdict)
}

// recordMerged stores so many merged runs, and calls each after every one.
func recordMerged(t *testing.T, runs int, each func(dir string, stored int)) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for i := range runs {
		f := steady(2, 100*ms+time.Duration(i%2)*ms/2)
		f.edit = func(r *report.Report) { r.Shards[0].BeganAt = startAt.Add(time.Duration(i) * time.Hour) }
		update := map[string]string{"baseline_dir": dir, "update": "true"}
		r := mustMerge(t, f, update)
		require.True(t, r.Baseline.Stored, r.Reasons)
		assert.False(t, mustMerge(t, f, update).Baseline.Stored, "a run counts once, however often it is merged")
		each(dir, i+1)
	}
	return dir
}

func TestAMergedBaselineFailsNoRunUntilItHasFiveRounds(t *testing.T) {
	dir := recordMerged(t, 5, func(dir string, stored int) {
		r := mustMerge(t, steady(2, 1000*ms), map[string]string{"baseline_dir": dir})
		assert.Equal(t, stored == 5, r.Verdict == report.Fail, "%d rounds: %v", stored, r.Reasons)
		assert.Equal(t, stored < 5, strings.Contains(strings.Join(r.Warnings, ""), "cannot fail a run until it has 5"))
	})
	for ttft, want := range map[time.Duration]report.Verdict{104 * ms: report.Pass, 150 * ms: report.Fail} {
		r := mustMerge(t, steady(2, ttft), map[string]string{"baseline_dir": dir})
		assert.Equal(t, want, r.Verdict, "%v: %v", ttft, r.Reasons)
	}
}

func TestShardsThatDidNotBeginTogether(t *testing.T) {
	dir := recordMerged(t, 5, func(string, int) {})
	held := map[string]string{"baseline_dir": dir}
	for name, tc := range map[string]struct {
		ttft, late time.Duration
		given      map[string]string
		want       report.Verdict
	}{
		"hardly late":                {100 * ms, ms, held, report.Pass},
		"is not less throughput":     {100 * ms, 50 * ms, held, report.Inconclusive},
		"excuses no slowdown":        {200 * ms, 50 * ms, held, report.Fail},
		"meets no objective":         {100 * ms, time.Second, map[string]string{"serving.slo.ttft_ms": "150"}, report.Inconclusive},
		"can miss one":               {100 * ms, time.Second, map[string]string{"serving.slo.ttft_ms": "50"}, report.Fail},
		"is no baseline":             {100 * ms, 50 * ms, map[string]string{"update": "true"}, report.Inconclusive},
		"still needs a baseline":     {100 * ms, time.Second, map[string]string{"require_baseline": "true"}, report.Fail},
		"with nothing to be held to": {100 * ms, time.Second, nil, report.Info},
	} {
		f := steady(2, tc.ttft)
		f.edit = inShard(1, func(r *report.Report) { r.Shards[0].BeganAt = startAt.Add(tc.late) })
		r := mustMerge(t, f, tc.given)
		assert.Equal(t, tc.want, r.Verdict, "%s: %v", name, r.Reasons)
		assert.False(t, r.Baseline.Stored, name)
		if tc.want == report.Inconclusive {
			assert.Contains(t, r.Reasons[0], "shard 1 began "+tc.late.String()+" after shard 0", name)
		}
	}
}

func TestTargetStandsForUnlikeMachinesAndTheHost(t *testing.T) {
	f := steady(3, 30*ms)
	f.edit = inShard(1, func(r *report.Report) { r.Shards[0].Machine = "arm" })
	assert.Equal(t, "arm+box", mustMerge(t, f, nil).Machine)
	r := mustMerge(t, f, map[string]string{"target": "prod"})
	assert.Equal(t, "prod", r.Machine)
	assert.NotContains(t, r.Workload, "host")
}

func BenchmarkTenMillionChunks(b *testing.B) {
	random, waits := rand.New(rand.NewPCG(1, 0)), make([]time.Duration, 100)
	dirs := fleet{count: 2, requests: 100_000, tokens: len(waits), answer: func(int) []time.Duration {
		for i := range waits {
			waits[i] = 19*ms + time.Duration(random.Int64N(2e6))
		}
		return waits
	}}.write(b)
	for b.Loop() {
		run, _, err := merged(b, dirs, nil)
		require.NoError(b, err)
		require.NoError(b, run.Files()[0].Write(io.Discard))
	}
}
