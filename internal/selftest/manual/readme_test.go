package manual_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/mockserver"
)

var statusLine = regexp.MustCompile(`(?m)^status of the command: (\d+)$`)

// readmeCommands returns the README's shell commands in order, without their comments.
func readmeCommands(t *testing.T) (commands []string) {
	for line := range strings.Lines(strings.Join(blocks(read(t, "README.md"), "sh"), "")) {
		command, _, _ := strings.Cut(line, " # ")
		commands = append(commands, strings.TrimSpace(command))
	}
	require.Greater(t, len(commands), 2)
	return commands
}

// The second command runs this test, which therefore cannot run it.
func TestTheSecondCommandOfTheREADMERunsTheTests(t *testing.T) {
	assert.Equal(t, "go tool gotestsum -- -short ./...", readmeCommands(t)[1])
}

// freshClone returns a user in a copy of the working tree, with only Go's folder and the system's on PATH.
func freshClone(t *testing.T) *testsupport.User {
	git := testsupport.Need(t, "git")
	u := testsupport.NewUser(t)
	listed, err := exec.Command(git, "-C", testsupport.Path(), "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	require.NoError(t, err)
	for name := range strings.SplitSeq(strings.TrimSuffix(string(listed), "\x00"), "\x00") {
		data, err := os.ReadFile(testsupport.Path(name))
		if os.IsNotExist(err) { // deleted, but not yet committed
			continue
		}
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(u.Dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(u.Dir, name), data, 0o644))
	}
	output(t, u, git, "init", "--quiet")
	output(t, u, git, "add", ".")
	u.Env = append(u.Env, "PATH="+filepath.Join(output(t, u, "go", "env", "GOROOT"), "bin")+":/usr/bin:/bin")
	return u
}

func output(t *testing.T, u *testsupport.User, program string, args ...string) string {
	t.Helper()
	out, err := u.Command(program, args...).Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

func TestTheREADMEInAFreshClone(t *testing.T) {
	u := freshClone(t)
	commands := readmeCommands(t)

	status := output(t, u, "git", "status", "--porcelain")
	first := u.Run(u.Command("sh", "-c", commands[0]))
	require.Zero(t, first.Status, first.Output)
	assert.Equal(t, report.Pass, first.Report().Verdict)
	assert.Equal(t, status, output(t, u, "git", "status", "--porcelain"), "the first command leaves the clone clean")

	engine, err := mockserver.Listen(mockserver.Config{Engine: &mockserver.Engine{
		Prefill: 20 * time.Millisecond, Decode: time.Millisecond, Slots: 8, ContextTokens: 16384,
	}})
	require.NoError(t, err)
	defer engine.Close()
	var script strings.Builder
	for _, command := range commands[2:] {
		command = strings.ReplaceAll(command, "http://127.0.0.1:8000", engine.URL)
		require.NotContains(t, strings.ReplaceAll(command, engine.URL, ""), "://", "load goes only to the test's own server")
		fmt.Fprintf(&script, "%s\necho \"status of the command: $?\"\n", command)
	}
	// Runs are short, and no stall can reach the limits under load.
	u.Env = slices.Concat(u.Env, slowdownBeyondStalls, []string{
		"TARE_SERVING_OUTPUT_TOKENS=8", "TARE_SERVING_LATENCY_LIMIT_PCT=1000", "TARE_SERVING_THROUGHPUT_LIMIT_PCT=100",
		"TARE_SEARCH_STEP_S=1", "TARE_SEARCH_MAX=10", "TARE_TTFT_MAX_ROUNDS=7", "TARE_SERVING_MAX_ROUNDS=7",
	})
	rest := u.Run(u.Command("sh", "-c", script.String()))

	assert.Equal(t, []string{"0", "0", "0", "1", "0", "0", "0", "0"}, captures(statusLine, rest.Output), rest.Output)
	require.Len(t, rest.Reports, 13, rest.Output)
	assert.Equal(t, []report.Verdict{report.Info, report.Pass, report.Fail}, verdicts(rest.Reports[:3]), rest.Output)
	assert.Equal(t, report.StagePrefill, rest.Reports[2].Stage)
	for _, r := range rest.Reports[6:12] {
		assert.True(t, r.Baseline.Found, "%s is compared with the baseline of the server", r.Name)
	}
	assert.NotNil(t, rest.Reports[12].Totals.MaxRatePerS, rest.Output)
}
