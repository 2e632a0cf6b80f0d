package program_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
)

func TestOwnBaseline(t *testing.T) {
	store := baseline.Store{Dir: t.TempDir()}
	key := baseline.Key{
		Machine: baseline.ThisMachine(), Check: "own", Host: baseline.HostOf("http://127.0.0.1:8000"),
		Model: "tiny", Workload: map[string]string{"size": "1"},
	}
	_, err := store.Load(key)
	var missing *baseline.MissingError
	require.ErrorAs(t, err, &missing)
	assert.Equal(t, store.Path(key), missing.Path)

	prompts := map[string]baseline.Prompt{"short": {Words: 3, Tokens: 4}}
	run := baseline.Run{RecordedAt: time.Now(), Commit: "abc123", Series: map[string][][]float64{"ms": {{1, 2}}}}
	require.NoError(t, store.Reset(key, prompts, run))
	run.RecordedAt = run.RecordedAt.Add(time.Hour)
	require.NoError(t, store.Add(key, prompts, run))
	improved, err := store.Improve(key, func(string, [][][]float64) [][]float64 { return nil })
	require.NoError(t, err)
	assert.Empty(t, improved)

	files, err := store.List(key.Machine, key.Check)
	require.NoError(t, err)
	require.Len(t, files, 1)
	assert.Equal(t, prompts, files[0].Prompts)
	assert.Equal(t, [][][]float64{{{1, 2}}, {{1, 2}}}, files[0].History("ms"))
}

func TestOwnReport(t *testing.T) {
	metric := report.Summarize([]float64{1, 2, 3})
	gate := report.Gate{
		Metric: "ttft_ms", Stat: "p50", Unit: "ms", Value: metric.Stat("p50"), Limit: report.Figure(5),
		Result: report.Pass, Band: &report.Band{Low: 1, High: 3},
	}
	assert.Equal(t, "ttft_ms p50", gate.Label())
	r := &report.Report{
		Schema: report.Schema, Name: "TestOwn", Check: report.Serving, Verdict: report.Pass, Time: time.Now(),
		Requests: report.Requests{Scheduled: 4, OK: 3, Failed: 1, Failures: []report.Failure{{Cause: "timeout", Count: 1}}},
		Metrics:  map[string]report.Metric{"ttft_ms": metric},
		Totals:   report.Totals{DurationS: 1, OutputTokens: 9},
		Gates:    []report.Gate{gate},
		Rounds:   []report.Round{{Label: "round 1", Figures: map[string]float64{"ttft_ms p50": 2}}},
		Timeline: &report.Timeline{Metric: "ttft_ms", Points: []report.Moment{{AtS: 0.5, P50: 2, Max: 3}}},
		Baseline: &report.Baseline{Path: "own.json"},
		Host:     &report.Host{Stalls: 1},
	}
	page := func(w io.Writer) error { return report.WritePage(w, []*report.Report{r}) }
	for _, write := range []func(io.Writer) error{r.WriteText, r.WriteMarkdown, r.WriteBench, page} {
		var out bytes.Buffer
		require.NoError(t, write(&out))
		assert.Contains(t, out.String(), "Own")
	}

	var data bytes.Buffer
	require.NoError(t, r.WriteJSON(&data))
	path := filepath.Join(t.TempDir(), "report.json")
	require.NoError(t, os.WriteFile(path, data.Bytes(), 0o600))
	read, err := report.Read(path)
	require.NoError(t, err)
	assert.Equal(t, r.Gates, read.Gates)
}
