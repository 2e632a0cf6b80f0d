package gates_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestMain(m *testing.M) { testsupport.Main(m) }

var (
	cold    = gates.Check{Kind: report.TTFT}
	warm    = gates.Check{Kind: report.TTFT, Warm: true}
	paired  = gates.Check{Kind: report.Paired}
	serving = gates.Check{Kind: report.Serving}
)

const (
	floor = 300 * time.Millisecond // beyond any stall
	slow  = 400 * time.Millisecond // beyond the floor
)

// config returns small settings for the server h, or for the embedded engine if that
// is nil. With one round, a run has no noise of its own to widen a margin.
func config(t *testing.T, h http.Handler) gates.Config {
	cfg := gates.Defaults()
	if h != nil {
		cfg.URL = serve(t, h)
	}
	cfg.BaselineDir, cfg.Machine, cfg.Revision = t.TempDir(), "here", "abc123"
	cfg.TTFT.PromptLengths, cfg.TTFT.Repeats, cfg.TTFT.MaxRounds, cfg.TTFT.NoiseFloor = []int{100}, 2, 1, floor
	cfg.Long.Profile, cfg.Long.MinPromptTokens = "dense", 2000
	cfg.Serving.NumRequests, cfg.Serving.OutputTokens, cfg.Serving.MaxRounds = 8, 4, 1
	return cfg
}

// An outcome is a run with its text and its requests.jsonl.
type outcome struct {
	*report.Report
	text  string
	lines []metrics.Line
}

// run runs a gate, and requires one of the wanted verdicts.
func run(t *testing.T, c gates.Check, cfg gates.Config, want ...report.Verdict) outcome {
	t.Helper()
	return runIn(t.Context(), t, c, cfg, want...)
}

func runIn(ctx context.Context, t *testing.T, c gates.Check, cfg gates.Config, want ...report.Verdict) outcome {
	t.Helper()
	result := gates.Run(ctx, c, cfg)
	var text, lines bytes.Buffer
	require.NoError(t, result.Report.WriteText(&text))
	require.NoError(t, result.WriteRequests(&lines))
	o := outcome{Report: result.Report, text: text.String()}
	require.NoError(t, metrics.Read(&lines, func(l *metrics.Line) error { o.lines = append(o.lines, *l); return nil }))
	require.Contains(t, want, o.Verdict, o.text)
	return o
}

func joined(texts []string) string { return strings.Join(texts, "\n") }

// record stores a baseline, and then gives round i of each of its series the values
// that value returns, in place of those measured.
func record(t *testing.T, c gates.Check, cfg gates.Config, value func(series string, round int) float64) {
	t.Helper()
	cfg.Update = true
	file := golden(t, run(t, c, cfg, report.Info))
	for name, rounds := range file.Runs[0].Series {
		for i, round := range rounds {
			for j := range round {
				round[j] = value(name, i)
			}
		}
	}
	require.NoError(t, baseline.Store{Dir: cfg.BaselineDir}.Reset(file.Key, file.Prompts, file.Runs[0]))
}

func steady(string, int) float64 { return 1 }

func golden(t *testing.T, o outcome) (file baseline.File) {
	t.Helper()
	data, err := os.ReadFile(o.Baseline.Path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &file))
	return file
}

// contents returns the text of every file under dir, by path.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}

func write(t *testing.T, name, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// atOnce runs subtests side by side, more of them than -parallel allows, since they
// mostly wait.
func atOnce[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	const most = 4
	slots := make(chan struct{}, most)
	for name, c := range cases {
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) { test(t, c) })
		}()
	}
	for range most {
		slots <- struct{}{}
	}
}
