package report_test

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
)

var (
	rewrite   = flag.Bool("rewrite", false, "write the golden outputs anew")
	seeds     = flag.Int("seeds", 40, "histories of each kind")
	firstSeed = flag.Int("first-seed", 0, "to score a change on histories that did not shape it")
)

func releasedRuns(t *testing.T, folders ...string) (runs []*report.Report) {
	t.Helper()
	for _, folder := range folders {
		found, err := report.ReadAll(filepath.Join("..", "..", "..", "testdata", "released", "8e2cbc0", folder))
		require.NoError(t, err)
		require.NotEmpty(t, found, folder)
		runs = append(runs, found[len(found)-1])
	}
	return runs
}

// drawing matches what the golden page leaves out: its style sheet, and the inside of its plots.
var drawing = regexp.MustCompile(`(?s)<style>.*?</style>|<svg.*?</svg>`)

func TestEachFormHasItsGoldenOutput(t *testing.T) {
	sweep := releasedRuns(t, "results/TestServing-serving.concurrency=2", "results/TestServing-serving.concurrency=1")
	runs := releasedRuns(t, "results/TestPreflight-chat", "results/TestCapacity-chat", "results/TestSearch", "results/TestPaired-cold",
		"failures/prefill", "failures/interrupted", "results/TestServing-serving.concurrency=1")
	each := func(write func(*report.Report, io.Writer) error) string {
		var b strings.Builder
		for _, r := range runs {
			require.NoError(t, write(r, &b))
		}
		return b.String()
	}
	var summary strings.Builder
	require.NoError(t, report.Terminal{}.WriteSummary(&summary, runs))

	for name, got := range map[string]string{
		"brief.txt":   each(func(r *report.Report, w io.Writer) error { return report.Terminal{}.Write(w, r) }),
		"report.txt":  each((*report.Report).WriteText),
		"report.md":   each((*report.Report).WriteMarkdown),
		"bench.txt":   each((*report.Report).WriteBench),
		"summary.txt": summary.String(),
		"sweep.txt":   report.SweepTable(sweep) + report.SweepTable(releasedRuns(t, "results/TestTTFT-warm", "results/TestTTFT-cold")),
		"index.html":  drawing.ReplaceAllString(pageOf(t, append(releasedRuns(t, "failures/prefill"), sweep...)...), ""),
	} {
		path := filepath.Join("testdata", name+".golden")
		if *rewrite {
			require.NoError(t, os.WriteFile(path, []byte(got), 0o600))
		}
		want, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, strings.ReplaceAll(string(want), "\r\n", "\n"), got, "if the change to %s is meant: go test ./internal/selftest/report -rewrite", name)
	}
}
