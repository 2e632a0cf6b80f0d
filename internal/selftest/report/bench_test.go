package report_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/perf/benchfmt"

	"github.com/tarebench/tare/fidelity/report"
)

func benchOf(t *testing.T, runs ...*report.Report) string {
	t.Helper()
	var b strings.Builder
	for _, r := range runs {
		require.NoError(t, r.WriteBench(&b))
	}
	return b.String()
}

func TestBenchMetricsKeepLengthsAndTurnsApart(t *testing.T) {
	r := &report.Report{Name: "TestServing", Check: report.Serving, Metrics: map[string]report.Metric{
		"ttft_ms": report.Summarize([]float64{10}), "ttft_ms/turn2": report.Summarize([]float64{20}),
		"ttft_ms/256": report.Summarize([]float64{30}), "ttft_ms/1024": {},
	}}
	assert.Equal(t, map[string]float64{
		"ttft-p50-sec": 0.01, "ttft-p99-sec": 0.01, "turn2-ttft-p50-sec": 0.02, "turn2-ttft-p90-sec": 0.02,
		"256-ttft-p50-sec": 0.03, "256-ttft-p90-sec": 0.03,
	}, r.BenchMetrics())
	assert.Contains(t, benchOf(t, r), "BenchmarkServing/turn=2 1 0.02 ttft-p50-sec")
	assert.Empty(t, benchOf(t, unmadeRun()))
}

func TestBenchNames(t *testing.T) {
	for name, want := range map[string]string{
		"TestServing/model=llama-3":  "BenchmarkServing/model=llama_3 1 ",
		"TestServing/serving.rate=5": "BenchmarkServing/serving.rate=5 1 ",
		"my test":                    "BenchmarkMy_test 1 ",
		"Test":                       "BenchmarkTest 1 ",
	} {
		r := newRunMaker().serving()
		r.Name = name
		assert.Contains(t, benchOf(t, r), "\n"+want)
	}
}

func TestBenchKeepsHostileTextInNames(t *testing.T) {
	text := benchOf(t, newRunMaker().hostile())
	assert.NotRegexp(t, "[<>\x1b\r:]", text)
	results := 0
	for in := benchfmt.NewReader(strings.NewReader(text), "bench.txt"); in.Scan(); {
		switch record := in.Result().(type) {
		case *benchfmt.SyntaxError:
			t.Error(record)
		case *benchfmt.Result:
			results++
			assert.Empty(t, record.Config)
			assert.Len(t, record.Values, 2)
		}
	}
	assert.Equal(t, 4, results, "one for each length")
}

func TestBenchstatShowsAPlantedRise(t *testing.T) {
	if exec.Command("go", "tool", "-n", "benchstat").Run() != nil {
		t.Skip("needs the go command, and a module that has benchstat as a tool")
	}
	m, args := newRunMaker(), []string{"tool", "benchstat"}
	for _, slow := range []float64{1, 1.3} {
		var text string
		for range 6 {
			text += benchOf(t, m.preflight(), m.ttft(slow), m.serving(), unmadeRun())
		}
		path := filepath.Join(t.TempDir(), "bench.txt")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		args = append(args, path)
	}
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	assert.Empty(t, stderr.String())
	assert.Regexp(t, `TTFT/cold/length=1024 +102\.\dm ± +\d% +133\.\dm ± +\d% +\+(29|30)\.\d\d% \(p=0\.002 n=6\)`, string(out))
	assert.Regexp(t, `Serving +1\.250k`, string(out))
}
