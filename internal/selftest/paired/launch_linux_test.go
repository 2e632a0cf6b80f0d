package paired_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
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
	const key = "sk-0123456789abcdef"
	for name, c := range map[string]struct{ command, waitS, says, prints string }{
		"ends at once":  {"echo no model on {port}; exit 3", "60", "ended before it was ready", "no model"},
		"never ready":   {"echo loading on {port}; sleep 600", "1", "its output", "loading"},
		"dies in a run": {command("-exits-after 30"), "60", "ended during the run", "CUDA out of memory"},
	} {
		t.Run(name, func(t *testing.T) {
			u := testsupport.NewUser(t)
			res := u.Tare("run", "serving", "--wait_ready_s", c.waitS, "--server.command", "HF_TOKEN="+key+"; echo token $HF_TOKEN; "+c.command)
			assert.Equal(t, 1, res.Status)
			assert.Contains(t, res.Report().Reasons[0], c.says)
			assert.Contains(t, res.Report().Reasons[0], c.prints)
			log := stored(t, u, "server.command.log")
			assert.Contains(t, log, c.prints)
			assert.NotContains(t, res.Output+log+stored(t, u, "report.json")+stored(t, u, "report.md"), key)
		})
	}
}

func TestNoProcessOutlivesTare(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			u := testsupport.NewUser(t)
			pidFile := filepath.Join(u.Dir, "pid")
			cmd := u.Command(testsupport.TareBinary(t), "run", "serving", "--server.command", fmt.Sprintf("sleep 600 & echo $! >%q; wait # {port}", pidFile))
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
