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
