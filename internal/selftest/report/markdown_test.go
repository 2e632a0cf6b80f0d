package report_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
)

func markdownOf(t *testing.T, r *report.Report) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, r.WriteMarkdown(&b))
	return b.String()
}

func TestMarkdownSummary(t *testing.T) {
	r := &report.Report{
		Name: "TestTTFT/cold", Verdict: report.Fail, Reasons: []string{"too slow"}, Next: []string{"TARE_RESET=1 go test"},
		Gates: []report.Gate{{Metric: "ttft_ms/256", Stat: "p50", Value: report.Figure(13), Limit: report.Figure(12), Result: report.Fail}},
	}
	assert.Equal(t, "\n### ❌ FAIL `TestTTFT/cold`\n\n"+
		"| Gate | Now | Baseline | Limit | Drift | Verdict |\n| --- | ---: | ---: | ---: | ---: | --- |\n"+
		"| `ttft_ms/256 p50` | 13 | - | 12 | - | ❌ FAIL |\n\n"+
		"**Why**\n\n- `too slow`\n\n**Next**\n\n- `TARE_RESET=1 go test`\n\n", markdownOf(t, r))
}

func TestMarkdownKeepsHostileTextInCodeSpans(t *testing.T) {
	r := newRunMaker().hostile()
	r.Verdict = forged
	got := markdownOf(t, r)

	assert.Contains(t, got, "<script>")
	assert.NotRegexp(t, "[\x1b\r\u202e]", got)
	assert.NotRegexp(t, "forged|evil|[<`\\[\\\\]", regexp.MustCompile("`[^`\n]+`").ReplaceAllString(got, ""))
	for line := range strings.Lines(got) {
		if strings.HasPrefix(line, "|") {
			assert.Equal(t, 7, strings.Count(line, "|"), line)
		}
	}
}

func TestMarkdownStaysShort(t *testing.T) {
	r := unmadeRun()
	r.Reasons = slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 100)
	got := markdownOf(t, r)
	assert.Less(t, len(got), 30_000)
	assert.Contains(t, got, "and 80 more")
}
