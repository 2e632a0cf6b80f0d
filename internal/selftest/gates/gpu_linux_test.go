package gates_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/fidelity/report"
)

// oldDriver is an nvidia-smi that knows the reasons for throttling by their old name. GPU_STATE has the cells after a GPU's name.
const oldDriver = `#!/bin/sh
case "$*" in *clocks_event*) echo 'Field "clocks_event_reasons.active" is not a valid field to query.'; exit 2;; esac
while echo "2026/07/14 08:12:53.353, 0, GPU-a, NVIDIA A100, $GPU_STATE"; do
	case "$*" in *-lms*) sleep 0.02;; *) exit;; esac
done
`

func TestAGPUThatWasSlowerExplainsASlowdown(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte(oldDriver), 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	delayed := func(delay time.Duration) string {
		return serve(t, engineAfter(func(http.Header, *http.Request, gjson.Result) int { time.Sleep(delay); return 0 }))
	}
	cfg := config(t, nil)
	cfg.URL, cfg.Warmup, cfg.Serving.Stream = delayed(0), false, new(false)
	record(t, serving, cfg, func(series string, round int) float64 { return 250 * generous(series, round) })

	cfg.URL, cfg.GPU.Source = delayed(700*time.Millisecond), "nvidia-smi"
	t.Setenv("GPU_STATE", "0, 100, 80000, 300, 50, 1400, 0x1")
	o := run(t, serving, cfg, report.Fail)
	assert.InDelta(t, 300 / *o.Totals.OutputTokensPerS, *o.Totals.JoulesPerOutputToken, 1e-9)
	assert.InDelta(t, 100, *o.Metrics["gpu_memory_mib"].Max, 0)

	t.Setenv("GPU_STATE", "95, 100, 80000, [N/A], 90, 700, 0x40")
	o = run(t, serving, cfg, report.Inconclusive)
	assert.Contains(t, o.Reasons[0], "throttled 100% of the time, by heat, against 0%, and other work kept it 95% busy")
	assert.Nil(t, o.Totals.JoulesPerOutputToken)
	assert.Zero(t, o.Metrics["gpu_power_w"].N)

	cfg.GPU.Devices = "1"
	assert.Contains(t, run(t, serving, cfg, report.Fail).Reasons[0], `"1" is not the index or the UUID`)
}
