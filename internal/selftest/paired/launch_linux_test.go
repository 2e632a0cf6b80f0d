package paired_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/launch"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestACommandServesAnyGate(t *testing.T) {
	cfg := small(t)
	cfg.Server.Command, cfg.TTFT.NoiseFloor, cfg.Serving.ThroughputLimitPct = command(""), 300*ms, 100
	for _, c := range []gates.Check{{Kind: report.TTFT}, {Kind: report.Serving}} {
		cfg.Update = true
		run(t, c, cfg, report.Info)
		cfg.Update = false
		assert.True(t, run(t, c, cfg, report.Pass).Baseline.Found, "the port is not in the key")
	}
}

func TestServersThatShareAGPUTakeTurns(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	gpu := "-gpu " + listener.Addr().String()
	cfg := small(t)
	cfg.TTFT.PromptLengths, cfg.TTFT.Repeats = []int{100}, 2
	cfg.Server.Command, cfg.Server.AgainstCommand = command(gpu+" -overhead 300ms"), command(gpu+" -overhead 20ms")
	for _, check := range []report.Check{report.Paired, report.PairedServing} {
		r := run(t, gates.Check{Kind: check}, cfg, report.Fail)
		assert.Contains(t, r.Reasons[0], "pairs of launches")
	}
	cfg.Server.OneAtATime = false
	assert.Contains(t, run(t, gates.Check{Kind: report.Paired}, cfg, report.Fail).Reasons[0], "address already in use")
}

func TestAServerThatFailsIsQuotedAndItsLogKept(t *testing.T) {
	const key, inherited = "given-in-the-command", "inherited-by-tare"
	for name, c := range map[string]struct {
		command, waitS, prints string
		cause                  report.AbortCause
	}{
		"ends at once":  {"echo no model on {port}; exit 3", "60", "no model", report.AbortServerExited},
		"never ready":   {"echo loading on {port}; sleep 600", "1", "loading", report.AbortServerFailed},
		"dies in a run": {command("-exits-after 30"), "60", "CUDA out of memory", report.AbortServerExited},
	} {
		t.Run(name, func(t *testing.T) {
			u := testsupport.NewUser(t)
			u.Env = append(u.Env, "HF_TOKEN="+inherited)
			res := u.Tare("run", "serving", "--wait_ready_s", c.waitS, "--server.command", `env "API_KEY=`+key+`" printenv API_KEY HF_TOKEN; `+c.command)
			assert.Equal(t, 1, res.Status)
			assert.Equal(t, c.cause, res.Report().AbortCause)
			assert.Contains(t, res.Report().Reasons[0], c.prints)
			log := stored(t, u, "server.command.log")
			assert.Contains(t, log, c.prints)
			shown := res.Output + log + stored(t, u, "report.json") + stored(t, u, "report.md") + stored(t, u, "index.html")
			assert.NotContains(t, shown, key)
			assert.NotContains(t, shown, inherited)
		})
	}
}

func TestNoProcessOutlivesTare(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			u := testsupport.NewUser(t)
			pidFile := filepath.Join(u.Dir, "pid")
			cmd := u.Command(testsupport.TareBinary(t), "run", "serving", "--server.command", fmt.Sprintf("setsid sleep 600 & echo $! >%q # {port}", pidFile))
			wait := u.Start(cmd)
			var pid string
			require.Eventually(t, func() bool {
				data, _ := os.ReadFile(pidFile) // it may not be there yet
				pid = strings.TrimSpace(string(data))
				return pid != ""
			}, time.Minute, 20*ms)
			require.NoError(t, cmd.Process.Signal(signal))
			assert.NotZero(t, wait().Status)
			assert.Eventually(t, func() bool {
				stat, err := os.ReadFile("/proc/" + pid + "/stat")
				return err != nil || strings.Contains(string(stat), ") Z ")
			}, time.Minute, 20*ms)
		})
	}
}

func TestResultsAreOnDiskWhileAServerIsSlowToStop(t *testing.T) {
	slow := command("-slow-to-stop")
	for name, c := range map[string]struct {
		inGoTest              bool
		check, command, until string // the signal comes when the log has until
	}{
		"loading":            {false, "serving", slow + " -loading 1h", "loading"},
		"loading in go test": {true, "TestServing", slow + " -loading 1h", "loading"},
		"between launches":   {false, "paired-serving", slow, "stopping"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := testsupport.NewUser(t)
			u.Env = append(u.Env, "TARE_SERVER_COMMAND="+c.command, "TARE_SERVER_AGAINST_COMMAND="+slow, "TARE_SERVING_NUM_REQUESTS=2", "TARE_SERVING_OUTPUT_TOKENS=2")
			cmd := u.Command(testsupport.TareBinary(t), "run", c.check)
			if c.inGoTest {
				cmd = u.TestCommand(c.check)
			}
			output, err := os.Create(filepath.Join(u.Dir, "output"))
			require.NoError(t, err)
			defer output.Close()
			cmd.Stdout, cmd.Stderr = output, output
			require.NoError(t, cmd.Start())
			log := awaitText(t, filepath.Join(u.OutputDir(), "*", "*", "server.command.log"), c.until)
			pid, err := strconv.Atoi(regexp.MustCompile(`process (\d+)`).FindStringSubmatch(log)[1])
			require.NoError(t, err)

			require.NoError(t, cmd.Process.Signal(syscall.SIGTERM)) // twice, as timeout does
			time.Sleep(5 * ms)
			require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
			awaitText(t, output.Name(), "the report is written")
			runs, err := report.ReadAll(u.OutputDir())
			require.NoError(t, err)
			require.Len(t, runs, 1)
			assert.Equal(t, report.AbortInterrupted, runs[0].AbortCause)
			assert.NoError(t, syscall.Kill(pid, 0), "the server has its grace")

			require.NoError(t, cmd.Process.Signal(os.Interrupt))
			assert.EqualError(t, cmd.Wait(), "exit status 130")
			assert.Eventually(t, func() bool { return syscall.Kill(pid, 0) != nil }, time.Minute, 20*ms)
		})
	}
}

func TestATimeLimitCutsTheGraceShort(t *testing.T) {
	t.Parallel()
	cfg := small(t)
	cfg.Server.Command = command("-slow-to-stop -loading 1h")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	began := time.Now()
	r := gates.Run(ctx, gates.Check{Kind: report.Serving}, cfg).Report
	assert.Less(t, time.Since(began), launch.Grace)
	assert.Equal(t, report.AbortTimeLimit, r.AbortCause)
	assert.Contains(t, r.Reasons[0], "was not ready yet")
}

func TestASecretOfTheCommandIsHiddenInTheServersAnswers(t *testing.T) {
	t.Parallel()
	cfg := small(t)
	cfg.Server.Command = `env "UPSTREAM_KEY=open-sesame-99" ` + command("-leaks UPSTREAM_KEY")
	r := run(t, gates.Check{Kind: report.TTFT}, cfg, report.Fail)
	assert.Contains(t, r.Reasons[0], "no luck with [hidden]")
}

// awaitText returns the file that pattern matches, once it has some text.
func awaitText(t *testing.T, pattern, text string) (whole string) {
	t.Helper()
	require.Eventually(t, func() bool {
		paths, _ := filepath.Glob(pattern) // it is sound
		for _, path := range paths {
			data, _ := os.ReadFile(path) // it is read again
			whole = string(data)
		}
		return strings.Contains(whole, text)
	}, time.Minute, 20*ms, text)
	return whole
}

func TestAServerOutOfReachFailsTheCheck(t *testing.T) {
	for name, rest := range map[string]string{"the command ends": "", "the command stays": "; sleep 600"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The test stands for Docker's daemon, which starts a server when it is asked to.
			dir, address := t.TempDir(), testsupport.FreeAddress(t)
			cfg := small(t)
			cfg.URL = "http://" + address
			cfg.Server.Command = fmt.Sprintf("cd %q; echo start >asked; until test -e started; do sleep 0.1; done", dir) + rest
			result := make(chan gates.Result)
			go func() { result <- gates.Run(t.Context(), gates.Check{Kind: report.Serving}, cfg) }()
			awaitText(t, filepath.Join(dir, "asked"), "start")
			listener, err := net.Listen("tcp", address)
			require.NoError(t, err)
			defer listener.Close()
			if rest != "" {
				go func() { _ = http.Serve(listener, script{}.handler()) }() // until the listener closes
			}
			require.NoError(t, os.WriteFile(filepath.Join(dir, "started"), nil, 0o600))

			r := (<-result).Report
			assert.Equal(t, report.AbortNotStopped, r.AbortCause, r.Reasons)
			assert.Contains(t, r.Reasons[0], address)
			assert.Equal(t, report.AbortSetup, run(t, gates.Check{Kind: report.Serving}, cfg, report.Fail).AbortCause, "the port is taken")
		})
	}
}
