package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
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
