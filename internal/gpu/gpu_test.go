package gpu

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/metrics"
)

// inShort gives a sample's watts, memory, share of work, clock and throttled share, with - for what it lacks.
func inShort(s metrics.GPUSample) (text string) {
	for _, v := range []*float64{s.Watts, s.MemoryMiB, s.Busy, s.ClockMHz, s.Throttled} {
		if v == nil {
			text += "- "
		} else {
			text += fmt.Sprintf("%.6g ", *v)
		}
	}
	return text + s.Cause
}

func TestLinesOfNvidiaSMI(t *testing.T) {
	const head = "2026/07/14 08:12:53.353, 0, GPU-a, NVIDIA H100 80GB HBM3, "
	for want, lines := range map[string][]string{
		"631.95 19818 1 1980 0 ":                {head + "100, 19818, 81559, 631.95, 59, 1980, 0x0000000000000000\r\n"},
		"433.78 11125 - - 0 ":                   {head + "[N/A], 11125, 81559, 433.78, 53, 1980, 0x0000000000000000"},
		"- - 0.07 - 0 ":                         {head + "7, [Insufficient Permissions], 81559, [Not Supported], N/A, 210, 0x0000000000000001"},
		"700 1 1 1200 1 heat":                   {head + "with, commas, 100, 1, 2, 700, 90, 1200, 0x0000000000000024"},
		"2 2 1 1 0 ":                            {head + "100, 1, 2, 1, 1, 1, 0x0", head + "0, 1, 2, 1, 1, 1, 0x4"},
		"1 1 1 1 - ":                            {head + "100, 1, 2, 1, 1, 1, [N/A]"},
		"- 30 0.9 1500 1 its power cap":         {head + "90, 10, 2, 300, 1, 1500, 0x4", head + "0, 20, 2, , 1, 210, 0x1"},
		"370 30 0.9 1500 1 a hardware slowdown": {head + "90, 10, 2, 300, 1, 1500, 0x80", head + "0, 20, 2, 70, 1, 210, 0x1"},
	} {
		var r reading
		for _, line := range lines {
			d, ok := newSMI().parse(line)
			require.True(t, ok, line)
			r.devices = append(r.devices, d)
		}
		assert.Equal(t, want, inShort(r.sample(reading{})))
	}
	_, ok := newSMI().parse("Unable to determine the device handle for GPU1: Unknown Error")
	assert.False(t, ok)
}

func TestPagesOfExporters(t *testing.T) {
	for want, page := range map[string]string{
		"500 30 0.8 1400 - ": `# HELP DCGM_FI_DEV_POWER_USAGE Power draw (in W).
			DCGM_FI_DEV_POWER_USAGE{gpu="0",UUID="a",Hostname="n"} 300
			DCGM_FI_DEV_POWER_USAGE{gpu="1",UUID="b",hostname="n"} 200
			DCGM_FI_DEV_FB_USED{gpu="0",UUID="a"} 10
			DCGM_FI_DEV_FB_USED{gpu="1",UUID="b"} 20
			DCGM_FI_DEV_GPU_UTIL{gpu="0",UUID="a"} 80
			DCGM_FI_DEV_SM_CLOCK{gpu="0",UUID="a"} 1400`,
		"300 30 - - 1 heat": `DCGM_FI_DEV_POWER_USAGE{gpu="0",UUID="a",GPU_I_ID="1"} 300
			DCGM_FI_DEV_POWER_USAGE{gpu="0",UUID="a",GPU_I_ID="2"} 300
			DCGM_FI_DEV_FB_USED{gpu="0",UUID="a",GPU_I_ID="1",pod="x"} 10
			DCGM_FI_DEV_FB_USED{gpu="0",UUID="a",GPU_I_ID="1",pod="y"} 10
			DCGM_FI_DEV_FB_USED{gpu="0",UUID="a",GPU_I_ID="2"} 20
			DCGM_FI_DEV_GPU_UTIL{gpu="0",UUID="a"} 2147483634
			DCGM_FI_DEV_CLOCKS_EVENT_REASONS{gpu="0",UUID="a"} 64`,
		"550 12 0.9 2100 - ": `amd_gpu_package_power{gpu_id="0",gpu_partition_id="0"} 550
			amd_gpu_package_power{gpu_id="1",gpu_partition_id="1"} 0
			amd_gpu_used_vram{gpu_id="0",gpu_partition_id="0"} 5
			amd_gpu_used_vram{gpu_id="1",gpu_partition_id="1"} 7
			amd_gpu_gfx_activity{gpu_id="0",gpu_partition_id="0"} 90
			amd_gpu_clock{gpu_id="0",gpu_partition_id="0",clock_type="system"} 2100
			amd_gpu_clock{gpu_id="0",gpu_partition_id="0",clock_type="memory"} 3000`,
	} {
		devices, err := parsePage([]byte(page))
		require.NoError(t, err)
		assert.Equal(t, want, inShort(reading{devices: devices}.sample(reading{})))
	}
	_, err := parsePage([]byte("vllm:num_requests_running 4\n"))
	assert.ErrorContains(t, err, "none of the figures")
}

func TestCountersInEachExportersUnits(t *testing.T) {
	for form, counts := range map[string][4]float64{
		"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION %f\nDCGM_FI_DEV_POWER_VIOLATION %f\n#%f %f":                                       {600e3, 0.5e9},
		"gpu_energy_consumed %f\ngpu_violation_ppt_residency_accumulated %f\ngpu_violation_current_accumulated_counter %f\n#%f": {600e6, 10, 40},
	} {
		at := func(n float64) reading {
			devices, err := parsePage(fmt.Appendf(nil, form, n*counts[0], n*counts[1], n*counts[2], n*counts[3]))
			require.NoError(t, err)
			return reading{clock.Time(1).Add(time.Duration(n) * 2 * time.Second), devices}
		}
		s := at(2).sample(at(1))
		assert.InDelta(t, 600, *s.Joules, 1e-6)
		assert.InDelta(t, 0.25, *s.Throttled, 1e-6)
		assert.Nil(t, at(1).sample(at(2)).Joules, "the counter began anew")
	}
}

// busyUntil is a GPU that is at work until then.
type busyUntil time.Time

func (b busyUntil) first(context.Context) (reading, error) {
	share := 0.0
	if time.Now().Before(time.Time(b)) {
		share = 0.6
	}
	return reading{clock.Now(), []device{{index: "0", values: map[field]float64{busy: share}}}}, nil
}

func (b busyUntil) watch(ctx context.Context, take func(reading)) error {
	r, err := b.first(ctx)
	take(r)
	return err
}

func TestOtherWorkIsWhatOutlastsTheRoundBefore(t *testing.T) {
	for lasts, want := range map[time.Duration]float64{0: 0, 900 * time.Millisecond: 0, time.Hour: 0.6} {
		synctest.Test(t, func(t *testing.T) {
			m := &Monitor{source: busyUntil(time.Now().Add(lasts)), gpus: 1, worked: map[string]bool{}}
			assert.InDelta(t, want, *m.Watch(t.Context())().OtherWork, 0)
		})
	}
}
