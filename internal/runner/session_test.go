package runner

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/settings"
)

func TestASweepReadsItsFolderAtItsEndAndOnceAMinute(t *testing.T) {
	t.Setenv(host.LockEnv, filepath.Join(t.TempDir(), "lock"))
	t.Setenv("GITHUB_STEP_SUMMARY", "")
	cfg := settings.Defaults[settings.Gates]()
	cfg.OutputDir = t.TempDir()
	cfg.Revision = "r"
	cfg.Clock = "portable"
	cfg.Sweep = "serving.rate=1,2,3,4,5"
	jobs, err := Jobs(cfg, nil, func(string, settings.Gates) Job {
		return Job{Check: report.Serving, Measure: func(_ context.Context, run *Run) error {
			time.Sleep(25 * time.Second)
			run.Decision.Verdict = report.Pass
			return nil
		}}
	})
	require.NoError(t, err)
	listed := func() int {
		data, _ := os.ReadFile(filepath.Join(cfg.OutputDir, "results.csv")) // there may be none yet
		return strings.Count(string(data), "TestServing/")
	}
	synctest.Test(t, func(t *testing.T) {
		var s Session
		var counts []int
		for _, job := range append(jobs, jobs[0]) {
			_, err := s.Run(t.Context(), job, FrontEnd{Name: job.NameUnder("TestServing"), Output: io.Discard, Progress: LogProgress(io.Discard, false)})
			require.NoError(t, err)
			counts = append(counts, listed())
		}
		assert.Equal(t, []int{0, 0, 0, 4, 5, 5}, counts)
		require.NoError(t, s.Flush())
		assert.Equal(t, 6, listed(), "a sweep that was cut short")
	})
}

func TestALogGetsProgressEverMoreSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		stop := LogProgress(&log, false)("", new(progress.Meter))
		time.Sleep(12 * time.Minute)
		stop()
		assert.Equal(t, "5s 20s 1m20s 5m20s 10m20s ", strings.ReplaceAll(log.String(), ": starting\n", " "))
	})
}
