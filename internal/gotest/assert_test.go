package gotest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestMain(m *testing.M) { os.Exit(fidelity.Main(m)) }

const scriptEnv = "_TARE_TEST_SCRIPT"

// TestUsers is a user's test, which the others run in a process of its own. Each word of its script is one step.
func TestUsers(t *testing.T) {
	script := strings.Fields(os.Getenv(scriptEnv))
	if len(script) == 0 {
		t.Skip("other tests run it")
	}
	for _, step := range script {
		cfg := gates.Settings(t)
		cfg.Serving.NumRequests = 2
		cfg.Serving.OutputTokens = 2
		cfg.Serving.SLO.E2E = time.Minute
		switch step {
		case "error":
			t.Error("planted")
			continue
		case "fatal":
			t.Fatal("planted")
		case "panic":
			panic("planted")
		case "miss":
			cfg.Serving.SLO.E2E = time.Nanosecond
		}
		gates.Assert(t, gates.Check{Kind: report.Serving}, cfg)
	}
}

func runScript(u *testsupport.User, script string, flags ...string) testsupport.Result {
	u.Env = append(u.Env, scriptEnv+"="+script)
	self, _ := os.Executable() // a failure to start it will show
	return u.Run(u.Command(self, append(flags, "-test.run=^TestUsers$")...))
}

func read(t *testing.T, elem ...string) string {
	data, err := os.ReadFile(filepath.Join(elem...))
	require.NoError(t, err)
	return string(data)
}

func TestReportsAgreeWithTheTest(t *testing.T) {
	for script, want := range map[string][]report.Verdict{
		"pass":       {report.Pass},
		"pass error": {report.Fail},
		"pass fatal": {report.Fail},
		"error pass": {report.Fail},
		"pass miss":  {report.Pass, report.Fail}, // the second report says why the test failed
	} {
		t.Run(script, func(t *testing.T) {
			u := testsupport.NewUser(t)
			stepSummary := filepath.Join(u.Dir, "step.md")
			u.Env = append(u.Env, "GITHUB_STEP_SUMMARY="+stepSummary)
			res := runScript(u, script)
			require.Len(t, res.Reports, len(want), res.Output)
			_, summary, _ := strings.Cut(res.Output, "Summary\n")
			rows := strings.Split(summary, "\n")[1:]
			for i, r := range res.Reports {
				assert.Equal(t, want[i], r.Verdict)
				assert.Equal(t, string(want[i]), strings.Fields(rows[i])[1], summary)
				assert.Contains(t, read(t, u.OutputDir(), r.Dir, "report.md"), string(want[i])+" `TestUsers`")
				assert.Contains(t, read(t, u.OutputDir(), "results.csv"), "TestUsers,"+string(want[i]))
			}
			assert.Equal(t, len(want), strings.Count(read(t, stepSummary), " `TestUsers`"), "each run is there once")
			assert.Equal(t, res.Status != 0, strings.Contains(read(t, stepSummary), "FAIL `TestUsers`"))
		})
	}
}

func TestAPanicFailsTheReport(t *testing.T) {
	res := runScript(testsupport.NewUser(t), "pass panic")
	assert.Equal(t, report.Fail, res.Report().Verdict, res.Output)
}

func TestTheSummarySaysThatAFileOfSettingsWasNotRead(t *testing.T) {
	u := testsupport.NewUser(t)
	require.NoError(t, os.WriteFile(filepath.Join(u.Dir, "tare.yaml"), []byte("revision: read\n"), 0o600))
	res := runScript(u, "pass pass")
	_, summary, _ := strings.Cut(res.Output, "Summary\n")
	assert.Equal(t, 1, strings.Count(summary, "tare.yaml was not read"), res.Output)
	assert.Contains(t, res.Reports[0].Warnings[0], "tare.yaml was not read")

	res = runScript(u, "pass", "-tare.config=tare.yaml")
	assert.Equal(t, "read", res.Report().Commit)
	assert.NotContains(t, res.Output, "was not read")
}

// TestRows is a user's table-driven test. Each word of its script is a row, as its scenario, a colon, and the value of a variable.
func TestRows(t *testing.T) {
	for i, row := range strings.Fields(os.Getenv(scriptEnv)) {
		t.Run(fmt.Sprint("row", i), func(t *testing.T) {
			parts := strings.Split(row, ":")
			t.Setenv("PLANTED", parts[1])
			cfg := gates.Settings(t)
			cfg.Serving.NumRequests, cfg.Serving.OutputTokens, cfg.Serving.MaxRounds = 2, 2, 1
			cfg.Scenario = parts[0]
			gates.Assert(t, gates.Check{Kind: report.Serving}, cfg)
		})
	}
}

func runRows(u *testsupport.User, script string, flags ...string) testsupport.Result {
	u.Env = append(u.Env, scriptEnv+"="+script)
	self, _ := os.Executable() // a failure to start it will show
	return u.Run(u.Command(self, append(flags, "-test.run=^TestRows$")...))
}

func TestEachRowThatWritesABaselineNeedsAName(t *testing.T) {
	res := runRows(testsupport.NewUser(t), ": : a: b:", "-tare.update")
	require.Len(t, res.Reports, 4, res.Output)
	for i, r := range res.Reports {
		assert.Equal(t, i != 1, r.Baseline.Stored, r.Name)
	}
	assert.Contains(t, res.Reports[1].Reasons[0], "setting scenario")
	assert.Equal(t, "TestRows/row3/b", res.Reports[3].Name)
}

func TestRowsShareALaunchUnlessItsSurroundingsChange(t *testing.T) {
	u := testsupport.NewUser(t)
	command := fmt.Sprintf("echo $PLANTED $$ >>launches; sleep 1; exec %q mock --addr 127.0.0.1:0 --engine-addr 127.0.0.1:{port}", testsupport.TareBinary(t))
	res := runRows(u, "a:x b:x c:y", "-tare.server.command="+command)
	require.Zero(t, res.Status, res.Output)
	launches := strings.Fields(read(t, u.Dir, "launches"))
	require.Len(t, launches, 4)
	assert.Equal(t, []string{"x", "y"}, []string{launches[0], launches[2]})
	assert.NoDirExists(t, "/proc/"+launches[3])
}
