package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
)

// folderOfRuns writes n runs of each named test, with a TTFT near ms.
func folderOfRuns(t *testing.T, n int, ms float64, edit func(*report.Report), names ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := range n * len(names) {
		r := &report.Report{
			Schema: report.Schema, Name: names[i/n], Check: report.TTFT, Verdict: report.Info, Machine: "box", Time: time.Unix(int64(i), 0),
			Metrics: map[string]report.Metric{"ttft_ms/256": report.Summarize([]float64{ms + float64(i%3)})},
		}
		edit(r)
		var data bytes.Buffer
		require.NoError(t, r.WriteJSON(&data))
		folder := filepath.Join(dir, fmt.Sprint(i))
		require.NoError(t, os.Mkdir(folder, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(folder, "report.json"), data.Bytes(), 0o600))
	}
	return dir
}

func TestCompareExitStatus(t *testing.T) {
	t.Chdir(t.TempDir())
	same := func(*report.Report) {}
	moveB := func(r *report.Report) {
		if r.Name == "B" {
			r.Machine = "other"
		}
	}
	before, damaged := folderOfRuns(t, 6, 100, same, "A", "B"), folderOfRuns(t, 6, 100, same, "A")
	file := filepath.Join(damaged, "0", "report.json")
	require.NoError(t, os.WriteFile(file, []byte("{"), 0o600))

	for name, tc := range map[string]struct {
		after          string
		status         int
		stdout, stderr string
	}{
		"equal":             {folderOfRuns(t, 6, 100, same, "A", "B"), 0, `\nNo regression\.\n$`, "^$"},
		"30% slower":        {folderOfRuns(t, 6, 130, same, "A"), 1, `\nREGRESSION in 2 figures\.\n$`, "^$"},
		"too few":           {folderOfRuns(t, 2, 130, same, "A"), 0, `\nINCONCLUSIVE: each side needs at least 4 runs`, "^$"},
		"refused":           {folderOfRuns(t, 6, 100, moveB, "A", "B"), 2, `\nREFUSED`, "B: another machine"},
		"refused and worse": {folderOfRuns(t, 6, 130, moveB, "A", "B"), 1, `(?s)B: another machine.*\nREGRESSION`, "^$"},
		"nothing in common": {folderOfRuns(t, 6, 100, same, "C"), 2, "^$", "no test in common: BEFORE has A, B; AFTER has C"},
		"empty":             {t.TempDir(), 2, "^$", "AFTER: no report.json under"},
		"missing":           {filepath.Join(before, "nowhere"), 2, "^$", "AFTER: .*nowhere"},
		"a file":            {file, 2, "^$", "is a file, want an output folder"},
		"damaged":           {damaged, 2, "^$", "report.json is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			status, stdout, stderr := call(t, "compare", before, tc.after)
			assert.Equal(t, tc.status, status)
			assert.Regexp(t, tc.stdout, stdout)
			assert.Regexp(t, tc.stderr, stderr)
		})
	}
}

func TestCompareWritesThePageAndTheSummary(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("GITHUB_STEP_SUMMARY", "summary.md")
	at := func(revision string, prefill float64) func(*report.Report) {
		return func(r *report.Report) {
			r.Commit = revision
			r.Requests = report.Requests{Scheduled: 1, OK: 1}
			r.Stages = []report.Stage{{Name: "prefill", MS: prefill}}
		}
	}
	before, after := folderOfRuns(t, 6, 100, at("old-build", 97), "A"), folderOfRuns(t, 6, 130, at("<b>new", 127), "A")
	read := func(path string) string {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(data)
	}

	status, stdout, _ := call(t, "compare", before, after)
	assert.Equal(t, 1, status)
	assert.Contains(t, stdout, filepath.Join("tare-report", "compare.html"))
	page := read("tare-report/compare.html")
	for _, want := range []string{"<title>tare: 1 FAIL", "old-build", "&lt;b&gt;new", ">97.0<", ">127<", "Trend of medians"} {
		assert.Contains(t, page, want)
	}
	link := regexp.MustCompile(`href="([^"]+)/report.txt"`).FindStringSubmatch(page)[1]
	assert.FileExists(t, filepath.Join("tare-report", link, "report.json"))
	summary := read("summary.md")
	assert.Equal(t, read("tare-report/compare.md"), summary)
	assert.Contains(t, summary, "REGRESSION in 2 figures")
	assert.Contains(t, summary, "| `ttft_ms/256 p50` | 131 ms | 101 ms |")

	status, stdout, stderr := call(t, "compare", before, after, "-o", "summary.md")
	assert.Equal(t, 1, status, "the verdict needs no files")
	assert.Contains(t, stdout, "REGRESSION")
	assert.Contains(t, stderr, "could not both be written")
}

func TestComparePagesOfOtherChecks(t *testing.T) {
	t.Chdir(t.TempDir())
	summaryOf := func(edit func(*report.Report, bool)) string {
		side := func(after bool) string {
			return folderOfRuns(t, 6, 100, func(r *report.Report) { edit(r, after) }, "A")
		}
		call(t, "compare", side(false), side(true))
		data, err := os.ReadFile("tare-report/compare.md")
		require.NoError(t, err)
		return string(data)
	}
	assert.Contains(t, summaryOf(func(r *report.Report, _ bool) { r.Check = report.Paired }), "| Now | Baseline |")
	assert.Regexp(t, "`requests_per_s` . 50 requests/s . 100 requests/s .*FAIL", summaryOf(func(r *report.Report, after bool) {
		r.Check = report.Serving
		r.Requests = report.Requests{Scheduled: 1, OK: 1}
		r.Totals.RequestsPerS = report.Figure(map[bool]float64{false: 100, true: 50}[after])
	}))
}
