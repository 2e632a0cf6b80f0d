package gates_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// The floor keeps this machine's own noise from counting as slow, and the faults are far beyond it.
var quickLoad = []string{
	"run", "serving", "--serving.num_requests=8", "--serving.output_tokens=50", "--ttft.noise_floor_ms=300", "--serving.throughput_limit_pct=100",
	"--limits=ttft_ms.p90=300ms,ttft_ms.p99=300ms,itl_ms=300ms,e2e_ms=10s,tpot_ms=10s",
}

func withBaseline(t *testing.T, work ...string) (u *testsupport.User, with func(...string) []string) {
	t.Parallel()
	u = testsupport.NewUser(t)
	with = func(flags ...string) []string { return slices.Concat(quickLoad, work, flags) }
	require.True(t, u.Tare(with("--update", "--serving.max_rounds=20")...).Report().Baseline.Stored)
	return u, with
}

func TestPlantedStallsAndFreezesFailWithTheirRequests(t *testing.T) {
	for gate, flags := range map[string][]string{
		report.TotalSlowFraction:    {"--engine.stall_every=10", "--engine.stall_ms=1000"},
		report.TotalLongGapFraction: {"--engine.freeze_every_s=1.1", "--engine.freeze_ms=1000"},
	} {
		t.Run(gate, func(t *testing.T) {
			testsupport.SkipShort(t)
			var work []string
			if gate == report.TotalLongGapFraction { // an answer must outlast a period, or a freeze may only delay its start
				work = []string{"--serving.output_tokens=1200"}
			}
			u, with := withBaseline(t, work...)
			res := u.Tare(with(flags...)...)
			r := res.Report()
			require.Equal(t, 1, res.Status, res.Output)
			assert.Contains(t, strings.Join(r.Reasons, "\n"), "tail: "+gate+" is FAIL")

			slowest := r.Slowest[0]
			assert.Greater(t, max(slowest.TTFT, slowest.LongestGap), 700.0)
			assert.True(t, slices.ContainsFunc(res.Lines(r), func(l metrics.Line) bool { return l.RequestID == slowest.RequestID && l.SentAt.Equal(slowest.SentAt) }))
			assert.Contains(t, res.Output, slowest.RequestID)
			for _, form := range []string{"index.html", filepath.Join(r.Dir, "report.md"), filepath.Join(r.Dir, "report.txt")} {
				text, err := os.ReadFile(filepath.Join(u.OutputDir(), form))
				require.NoError(t, err)
				assert.Contains(t, string(text), slowest.RequestID, form)
			}
		})
	}
}

func TestStallsOfTaresOwnProcessAreNotTheServers(t *testing.T) {
	testsupport.SkipShort(t)
	u, with := withBaseline(t)
	cmd := u.Command(testsupport.TareBinary(t), with("--serving.max_rounds=12")...)
	wait, done := u.Start(cmd), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(100 * time.Millisecond):
				_ = cmd.Process.Signal(syscall.SIGSTOP) // it may have ended
				time.Sleep(time.Second)
				_ = cmd.Process.Signal(syscall.SIGCONT)
			}
		}
	}()
	res := wait()
	close(done)
	assert.NotEqual(t, report.Fail, res.Report().Verdict, res.Output)
	assert.Contains(t, res.Output, "tare's own host stalled for")
}
