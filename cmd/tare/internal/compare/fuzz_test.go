package compare_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/cmd/tare/internal/compare"
	"github.com/tarebench/tare/fidelity/report"
)

// FuzzReport shows and compares whatever report.Read takes for a report.
func FuzzReport(f *testing.F) {
	released, err := filepath.Glob("../../../../testdata/released/*/results/*/*/report.json")
	require.NoError(f, err)
	require.NotEmpty(f, released)
	for _, path := range released {
		seed, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(seed)
	}
	f.Add([]byte(`{"schema":1,"name":"T","check":"ttft","verdict":"FAIL","aborted":true,"reasons":["a request failed: http 500: no"]}`))
	f.Add([]byte(`{"schema":1,"name":"T","check":"serving","verdict":"PASS","requests":{"ok":1,"failures":[{"count":1}]},` +
		`"metrics":{"ttft_ms":{"n":1,"p50":1,"p99":2,"curve":[1,2]}},"totals":{"output_tokens":1,"chunks":1},` +
		`"gates":[{"metric":"ttft_ms","stat":"p50","value":1,"limit":2,"band":{"low":0,"high":1}}],` +
		`"timeline":{"metric":"ttft_ms","points":[{"at_s":0,"p50":1,"max":1}]},"rounds":[{"figures":{"a":1}}],"shards":[{},{}]}`))
	path := filepath.Join(f.TempDir(), "report.json")

	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(path, data, 0o600))
		r, err := report.Read(path)
		if err != nil {
			return
		}
		// A form may refuse a report, but may not panic.
		for _, write := range []func(io.Writer) error{r.WriteText, r.WriteJSON, r.WriteMarkdown, r.WriteBench} {
			_ = write(io.Discard)
		}
		_ = report.WritePage(io.Discard, []*report.Report{r, r})

		copies := slices.Repeat([]*report.Report{r}, compare.MinRuns)
		others := side{"ttft_ms p50": around(100, 6), "ttft_ms/256 p50": around(100, 6)}.runs(r.Name, r.Check, 0)
		editAll(others, func(other *report.Report) {
			other.Machine, other.Clock, other.Workload = r.Machine, r.Clock, r.Workload
			other.Definitions, other.Percentiles = r.Definitions, r.Percentiles
		})
		compared(t, copies, others)
		compared(t, others, copies)
		res, text := compared(t, copies, copies)
		require.False(t, res.Regressed(), text)
	})
}
