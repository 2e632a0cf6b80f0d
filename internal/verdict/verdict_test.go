package verdict_test

import (
	"io"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/verdict"
)

func TestGatesReasonsAndTheSmallestSlowdown(t *testing.T) {
	r, nan := new(report.Report), math.NaN()
	g := report.Gate{Metric: "ttft_ms/256", Stat: "p50", Stage: "at 256 tokens"}
	verdict.Add(r, g, regress.Figure{Outcome: regress.Fail, Value: nan, Base: nan, Limit: nan, Low: nan, High: nan, DetectablePct: nan, Why: "no data"})
	verdict.Conclude(r, regress.Fail, false)
	verdict.Add(r, g, regress.Figure{Value: 102, Base: 100, Limit: 103, Low: 99, High: 101, DetectablePct: 3})
	verdict.Conclude(r, regress.Fail, false)

	assert.Equal(t, []string{"at 256 tokens: ttft_ms/256 p50 is FAIL: no data"}, r.Reasons)
	assert.Nil(t, r.Gates[0].Band)
	assert.Equal(t, new(2.0), r.Gates[1].DriftPct)
	assert.Contains(t, r.Notes[0], "too few samples")
	assert.Contains(t, r.Notes[1], "could have caught is 3.0%")
	require.NoError(t, r.WriteJSON(io.Discard))
}

func TestFailuresComeBeforeDoubts(t *testing.T) {
	r := new(report.Report)
	for i, outcome := range []regress.Outcome{regress.Inconclusive, regress.Fail, regress.Pass, regress.Fail} {
		verdict.Add(r, report.Gate{Metric: "m", Stage: "abcd"[i : i+1]}, regress.Figure{Outcome: outcome})
	}
	assert.Equal(t, []string{"b: m is FAIL: ", "d: m is FAIL: ", "a: m is INCONCLUSIVE: "}, r.Reasons)
}

func TestWhatToDoNext(t *testing.T) {
	for _, c := range []struct {
		outcome regress.Outcome
		paired  bool
		repeats string
		verdict report.Verdict
		next    string
	}{
		{regress.Fail, false, "12", report.Fail, "TARE_RESET=1"},
		{regress.Fail, true, "12", report.Fail, "slower than against"},
		{regress.More, false, "12", report.Inconclusive, "TestPaired"},
		{regress.Inconclusive, true, "12", report.Inconclusive, "TARE_TTFT_REPEATS=48"},
		{regress.Inconclusive, true, "60", report.Inconclusive, "TARE_TTFT_REPEATS=200"},
		{regress.Inconclusive, true, "200", report.Inconclusive, "quieter machine"},
	} {
		r := &report.Report{Workload: map[string]string{"repeats": c.repeats}}
		verdict.Conclude(r, c.outcome, c.paired)
		assert.Equal(t, c.verdict, r.Verdict)
		require.Len(t, r.Next, 1)
		assert.Contains(t, r.Next[0], c.next)
	}
}
