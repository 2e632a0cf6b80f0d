package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
)

// pairedRun has a time per token of 10 ms on the reference.
func pairedRun(verdict report.Verdict, pct float64) *report.Report {
	return &report.Report{
		Name: "TestPairedServing", Check: report.PairedServing, Verdict: verdict, Commit: "new", ReferenceCommit: "old", Reasons: []string{"why"},
		Workload: map[string]string{"pathway": "chat", "input": "varied 1, lognormal(40,10)", "output_tokens": "16", "rate": "5/s, poisson", "concurrency": "0"},
		Gates: []report.Gate{{Metric: "tpot_ms", Stat: "p50", Unit: "ratio", Result: verdict, Value: new(1 + pct/100), DriftPct: &pct, LowPct: new(pct - 2), HighPct: new(pct + 2),
			Sides: &report.Sides{Candidate: 10 + pct/10, Reference: 10, Unit: "ms"}}},
	}
}

func commentOf(t *testing.T, runs ...*report.Report) string {
	var b strings.Builder
	require.NoError(t, report.WriteComment(&b, runs))
	return b.String()
}

func TestACommentOpensWithTheWorstResult(t *testing.T) {
	slower, unbuilt := pairedRun(report.Fail, 20), pairedRun(report.Fail, 0)
	slower.Stage = report.StageDecode
	unbuilt.Gates, unbuilt.Aborted, unbuilt.AbortCause = nil, true, report.AbortReference
	runs := []*report.Report{pairedRun(report.Pass, 1), pairedRun(report.Pass, 80), pairedRun(report.Inconclusive, 11), unbuilt, slower}
	for i, want := range []string{
		"✅ **`new` shows no slowdown from `old`** beyond its limits",
		"✅ **`new` is slower than `old`, within its limits**",
		"⚠️ **It is not known whether `new` is slower than `old`**",
		"❌ **The reference, `old`, could not be measured**",
		"❌ **`new` is slower than `old` in `decode`**, on `chat, lognormal(40,10) in, 16 out, 5/s, poisson` (`TestPairedServing`): " +
			"`tpot_ms p50 is 12.0 ms, against 10.0 ms` (+20.0%). All checks: 2 FAIL, 1 INCONCLUSIVE, 2 PASS.\n",
	} {
		comment := commentOf(t, runs[:i+1]...)
		assert.True(t, strings.HasPrefix(comment, want), comment)
	}
	open, _, _ := strings.Cut(commentOf(t, runs...), "<details>")
	assert.Contains(t, open, "| 10.0 ms | 18.0 ms | +80.0% |", "a figure that moved, though it passes")
	assert.NotContains(t, open, "+1.0%")
}

func TestACommentFitsAndItsTextStaysText(t *testing.T) {
	r := pairedRun(report.Fail, 20)
	r.Name, r.Commit, r.ReferenceCommit, r.Stage, r.Workload["model"], r.Next = forged, forged, forged, forged, forged, []string{forged}
	var runs []*report.Report
	for range 500 {
		runs = append(runs, r)
	}
	comment := commentOf(t, runs...)
	assert.Less(t, len(comment), 65_000)
	assert.True(t, strings.HasSuffix(comment, "</details>\n\n"+report.CommentMarker+"\n"))
	for i, part := range strings.Split(comment, "`") {
		assert.True(t, i%2 == 1 && !strings.Contains(part, "\n") || !strings.Contains(part, "forged"), part)
	}
}

func TestBenchHasTheCommitAndTheWorkload(t *testing.T) {
	r := pairedRun(report.Pass, 1)
	r.Commit = "new\nBenchmarkForged 1 1 ns/op"
	var b strings.Builder
	require.NoError(t, r.WriteBenchWithConfig(&b))
	assert.Regexp(t, `\ncommit: new\\nBenchmarkForged.*\nworkload: chat, .*poisson \(\w{6}\)\n\nBenchmarkPairedServing 1 1.01 `, b.String())
}
