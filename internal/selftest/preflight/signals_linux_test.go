package preflight_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func mockAnswers(addr, path, part string) func() bool {
	return func() bool {
		resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + addr + path)
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		var body strings.Builder
		return resp.Write(&body) == nil && strings.Contains(body.String(), part)
	}
}

// underWay starts a run in a process group of its own, and returns once its tenth request has reached the mock.
func underWay(t *testing.T, pattern string, settings ...string) (cmd *exec.Cmd, addr string, wait func() testsupport.Result) {
	u, addr := testsupport.NewUser(t), testsupport.FreeAddress(t)
	cmd = u.TestCommand(pattern, quick(append([]string{"warmup=false", "mock_addr=" + addr}, settings...)...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	wait = u.Start(cmd)
	require.Eventually(t, mockAnswers(addr, "/preflight/records", `"10":`), time.Minute, 10*time.Millisecond)
	return cmd, addr, wait
}

func TestCtrlCWritesWhatWasMeasured(t *testing.T) {
	cmd, addr, wait := underWay(t, "TestPreflight/chat|TestServing", "num_sessions=5000", "update")
	require.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)) // as a terminal does, to the mock too
	run := wait()
	r := run.Report()
	assert.Equal(t, report.Fail, r.Verdict)
	assert.Contains(t, r.Reasons[0], "interrupted")
	assert.NotContains(t, run.Output, "lost ids", "requests that were never sent are not lost")
	assert.True(t, r.Aborted)
	bench, _ := os.ReadFile(filepath.Join(cmd.Dir, "tare-report", "bench.txt")) // it need not exist
	assert.Empty(t, bench)
	assert.Positive(t, r.Requests.Pairing.Paired)
	assert.NotEmpty(t, run.Lines(r))
	assert.False(t, r.Baseline.Stored)
	assert.Contains(t, run.Output, "--- SKIP: TestServing")
	assert.False(t, mockAnswers(addr, "/health", "ok")())
}

func TestAKillLeavesNoMock(t *testing.T) {
	cmd, addr, wait := underWay(t, chat, "num_sessions=5000")
	require.NoError(t, cmd.Process.Signal(os.Kill))
	wait()
	assert.Eventually(t, func() bool { return !mockAnswers(addr, "/health", "ok")() }, 30*time.Second, 10*time.Millisecond)
}

func TestAStallOfTheHostVoidsAnAttemptAndIsShown(t *testing.T) {
	// The freeze outlasts the wide limits, and most of the run's chunks fall due in it.
	cmd, _, wait := underWay(t, chat, "concurrency=12", "num_sessions=12", "rampup_seconds=0", "text.server_ttfc_ms=2000", "server_pacing_threshold_ms=1000")
	require.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGSTOP))
	time.Sleep(4 * time.Second)
	require.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGCONT))
	r := wait().Report()
	require.Len(t, r.Rounds, 2, r.Reasons)
	assert.Equal(t, report.ServerAtCapacity, r.Rounds[0].Verdict)
	assert.Contains(t, r.Rounds[0].Note, "voided by stalls of the host: server_ttfc_abs_error_ms")
	assert.Equal(t, report.Pass, r.Verdict)
}
