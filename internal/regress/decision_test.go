package regress

import (
	"io"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
)

func TestGatesReasonsAndTheSmallestSlowdown(t *testing.T) {
	nan := math.NaN()
	g := report.Gate{Metric: "ttft_ms/256", Stat: "p50", Stage: "at 256 tokens"}
	noData := Figure{Outcome: Fail, Value: nan, Base: nan, Limit: nan, Low: nan, High: nan, DetectablePct: nan, Why: "no data"}.with(g)
	sound := Figure{Value: 102, Base: 100, Limit: 103, Low: 99, High: 101, DetectablePct: 3}.with(g)
	assert.Contains(t, decide(Fail, []report.Gate{noData}).Notes[0], "too few samples")

	d := decide(Fail, []report.Gate{noData, sound})
	assert.Equal(t, []string{"at 256 tokens: ttft_ms/256 p50 is FAIL: no data"}, d.Reasons)
	assert.Nil(t, d.Gates[0].Band)
	assert.Equal(t, new(2.0), d.Gates[1].DriftPct)
	assert.Contains(t, d.Notes[0], "could have caught is 3.0%")
	require.NoError(t, (&report.Report{Gates: d.Gates}).WriteJSON(io.Discard))
}

func TestFailuresComeBeforeDoubts(t *testing.T) {
	var gates []report.Gate
	for i, outcome := range []Outcome{Inconclusive, Fail, Pass, Fail} {
		gates = append(gates, Figure{Outcome: outcome}.with(report.Gate{Metric: "m", Stage: "abcd"[i : i+1]}))
	}
	assert.Equal(t, []string{"b: m is FAIL: ", "d: m is FAIL: ", "a: m is INCONCLUSIVE: "}, decide(Fail, gates).Reasons)
}

func TestWhatToDoNext(t *testing.T) {
	assert.Equal(t, []remark.Setting{remark.On("reset")}, decideAgainstBaseline(Fail, nil, report.Paired).Advice[0].Set)

	unsettled := decideAgainstBaseline(More, nil, report.Paired)
	assert.Equal(t, report.Inconclusive, unsettled.Verdict)
	assert.True(t, unsettled.Pending)
	assert.Equal(t, "paired", unsettled.Advice[0].Run)

	assert.Equal(t, "48", morePairs(12).Set[0].Value)
	assert.Equal(t, "200", morePairs(60).Set[0].Value)
	assert.Contains(t, morePairs(200).Why, "quieter machine")
}
