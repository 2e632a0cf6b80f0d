// Package gotest_test checks tare with the tools around it: go test, gotestsum,
// benchstat and CI.
package gotest_test

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestMain(m *testing.M) { testsupport.Main(m) }

// small is a TTFT gate of one request, by variables, which leave the test cache on.
var small = []string{"TARE_TTFT_PROMPT_LENGTHS=100", "TARE_TTFT_REPEATS=1", "TARE_WARMUP=false"}

// goCommand runs go at the module's root, with u's own output and baselines.
func goCommand(u *testsupport.User, args ...string) *exec.Cmd {
	cmd := u.Command("go", args...)
	cmd.Dir = testsupport.Path()
	cmd.Env = append(cmd.Env, "TARE_OUTPUT_DIR="+u.OutputDir(), "TARE_BASELINE_DIR="+filepath.Join(u.Dir, "baselines"))
	return cmd
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestAMeasurementIsNeverCached(t *testing.T) {
	testsupport.SkipShort(t)
	u := testsupport.NewUser(t)
	u.Env = append(u.Env, small...)
	for range 3 {
		run := u.Run(goCommand(u, "test", "./fidelity", "-run", "TestTTFT/cold"))
		assert.Equal(t, 0, run.Status, run.Output)
		assert.NotContains(t, run.Output, "(cached)")
		assert.Len(t, run.Reports, 1)
	}
}

func TestEveryTestBinaryTakesTheFlags(t *testing.T) {
	u := testsupport.NewUser(t)
	run := u.Run(goCommand(u, "list", "-test", "-f", `{{if eq .Name "main"}}{{.ImportPath}} {{.Deps}}{{end}}`, "./..."))
	require.Equal(t, 0, run.Status, run.Output)
	binaries := 0
	for line := range strings.Lines(run.Output) {
		if name, deps, _ := strings.Cut(line, " "); strings.HasSuffix(name, ".test") {
			binaries++
			assert.True(t, strings.Contains(deps, "tare/internal/settings"), "%s must import internal/settings", name)
		}
	}
	assert.Greater(t, binaries, 10)
}

func TestJUnitAndStepSummary(t *testing.T) {
	testsupport.SkipShort(t)
	u := testsupport.NewUser(t)
	junit, summary := filepath.Join(u.Dir, "junit.xml"), filepath.Join(u.Dir, "summary.md")
	u.Env = append(u.Env, "GITHUB_STEP_SUMMARY="+summary, "TARE_SERVING_NUM_REQUESTS=2", "TARE_SERVING_OUTPUT_TOKENS=3", "TARE_SERVING_SLO_TTFT_MS=0.001")
	run := u.Run(goCommand(u, "tool", "gotestsum", "--junitfile", junit, "--", "./fidelity", "-run", "TestServing"))
	require.Equal(t, 1, run.Status, run.Output)

	var suites struct {
		Cases []struct {
			Name       string `xml:"name,attr"`
			Failure    string `xml:"failure"`
			Properties []struct {
				Name  string `xml:"name,attr"`
				Value string `xml:"value,attr"`
			} `xml:"properties>property"`
		} `xml:"testsuite>testcase"`
	}
	require.NoError(t, xml.Unmarshal([]byte(read(t, junit)), &suites))
	require.Len(t, suites.Cases, 1)
	properties := map[string]string{}
	for _, p := range suites.Cases[0].Properties {
		properties[p.Name] = p.Value
	}
	assert.Equal(t, "FAIL", properties["verdict"])
	assert.Equal(t, fmt.Sprintf("%.6g", *run.Report().Metrics["ttft_ms"].P99), properties["ttft_ms.p99"])
	for _, part := range []string{"ttft_ms p99 is", "want at most 0.001", "go test -v ./fidelity -run 'TestServing$'"} {
		assert.Contains(t, suites.Cases[0].Failure, part, "a failure stands alone")
	}
	assert.Contains(t, read(t, summary), "FAIL")
}

func TestAHostileServerForgesNothing(t *testing.T) {
	const hostile = `\u001b[2J<script>alert(1)</script>\n--- PASS: TestForged (0.00s)\n::error::forged\nBenchmarkForged 1 1 ns/op\n[x](http://forged) | \u0016=== RUN`
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet:
			fmt.Fprint(w, `{"data":[{"id":"`+hostile+`"}]}`)
		case r.ContentLength%2 == 0:
			http.Error(w, `{"error":{"message":"`+hostile+`"}}`, http.StatusInternalServerError)
		default:
			fmt.Fprint(w, "data: {\"choices\":[{\"delta\":{\"content\":\"x\"},\"finish_reason\":\"stop\"}]}\n\n")
		}
	}))
	defer srv.Close()
	u := testsupport.NewUser(t)
	summary, prompts := filepath.Join(u.Dir, "summary.md"), filepath.Join(u.Dir, "prompts.txt")
	require.NoError(t, os.WriteFile(prompts, []byte("odd\neven\n"), 0o600))
	u.Env = append(u.Env, "GITHUB_STEP_SUMMARY="+summary)
	run := u.Test("TestServing", "url="+srv.URL, "warmup=false", "serving.prompts_file="+prompts, "revision=<b>r</b>")
	r := run.Report()
	require.Equal(t, 16, r.Requests.Failed)

	outputs := map[string]string{"terminal": run.Output, "summary.md": read(t, summary)}
	for _, name := range []string{"bench.txt", "index.html", filepath.Join(r.Dir, "report.txt")} {
		outputs[name] = read(t, filepath.Join(u.OutputDir(), name))
	}
	for name, text := range outputs {
		assert.NotRegexp(t, `[\x00-\x08\x0b-\x1f]`, text, name)
		assert.NotRegexp(t, `(?m)^\s*(--- PASS: TestForged|::error|BenchmarkForged)`, text, name)
	}
	assert.Contains(t, outputs["index.html"], "&lt;script&gt;")
	assert.NotContains(t, outputs["index.html"], "<script>alert")
	assert.NotContains(t, outputs["index.html"], "<b>r</b>")
}

func TestBenchstatAndCompareSeeAPlantedRise(t *testing.T) {
	testsupport.SkipShort(t)
	u := testsupport.NewUser(t)
	u.Env = append(u.Env, small...)
	// 200 ms against 600 ms, so that no stall can mix the two sides.
	for range 6 {
		u.Test("TestTTFT/cold", "output_dir=before", "engine.prefill_ms=2000")
		u.Test("TestTTFT/cold", "output_dir=after", "engine.prefill_ms=6000")
	}
	before, after := filepath.Join(u.Dir, "before"), filepath.Join(u.Dir, "after")
	run := u.Run(goCommand(u, "tool", "benchstat", filepath.Join(before, "bench.txt"), filepath.Join(after, "bench.txt")))
	assert.Regexp(t, `ttft-p50-sec(?s:.*)\+\d{3}\.\d+% \(p=0\.00\d n=6\)`, run.Output)

	assert.Equal(t, 1, u.Tare("compare", before, after).Status)
	assert.Equal(t, 0, u.Tare("compare", after, before).Status)
	assert.Equal(t, 2, u.Tare("compare", before).Status)
}

func TestOneMeasurementAtATime(t *testing.T) {
	u := testsupport.NewUser(t)
	u.Env = append(u.Env, small...)
	var waits []func() testsupport.Result
	for range 2 {
		waits = append(waits, u.Start(u.TestCommand("TestTTFT/cold", "engine.prefill_ms=5000")))
	}
	waits[0]()
	run := waits[1]()
	require.Len(t, run.Reports, 2)
	lines := slices.Concat(run.Lines(run.Reports[0]), run.Lines(run.Reports[1]))
	assert.Less(t, lines[0].Ended, lines[1].Sent)
}
