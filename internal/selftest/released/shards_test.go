package released_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// merge pools the stored shards, which measured an engine five times slower than
// that of their baseline.
func merge(u *testsupport.User, flags ...string) testsupport.Result {
	return u.Tare(slices.Concat([]string{"merge", "-o", "tare-report"}, flags, []string{"shards/node0", "shards/node1"})...)
}

// linesByID returns the lines of the requests.jsonl in each of dirs.
func linesByID(t *testing.T, dirs ...string) map[any]string {
	t.Helper()
	lines := map[any]string{}
	for _, dir := range dirs {
		for _, line := range readLines(t, dir, "requests.jsonl") {
			lines[leaves(t, line)[".id"]] = line
		}
	}
	return lines
}

func isNoStamp(path string) bool { return !strings.Contains(path, "_ns") }

func TestShardsMergeWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		u := rel.newUser(t, "shards")
		result := merge(u)
		r := result.Report()
		assert.Equal(t, report.Pass, r.Verdict, "by the shards' own objective:\n%s", result.Output)
		assert.Equal(t, report.Requests{Scheduled: 4, OK: 4}, r.Requests)
		assert.Equal(t, 16, r.Totals.OutputTokens)
		assert.Len(t, r.Shards, 2)
		assert.FileExists(t, filepath.Join(u.OutputDir(), "index.html"))

		merged := linesByID(t, filepath.Join(u.OutputDir(), r.Dir))
		released := linesByID(t, glob(t, rel.stored("shards", "*", "TestServing", "*"))...)
		require.Len(t, released, 4)
		for id, line := range released {
			stamps := slices.DeleteFunc(slices.Collect(maps.Keys(leaves(t, line))), isNoStamp)
			assertKeeps(t, line, merged[id], stamps...) // the merge moves stamps onto one clock
			assert.Empty(t, missing(stamps, slices.Collect(maps.Keys(leaves(t, merged[id])))))
		}
	})
}

func TestShardsAreHeldToAnObjective(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		result := merge(rel.newUser(t, "shards"), "--serving.slo.ttft_ms=50")
		assert.Equal(t, 1, result.Status)
		assert.Equal(t, report.Fail, result.Report().Verdict)
		assert.Contains(t, result.Output, "serving.slo.ttft_ms")
	})
}

func TestShardsAreHeldToTheirBaseline(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		u := rel.newUser(t, "shards")
		rel.assertFailsEverySeries(t, merge(u, "--baseline-dir=baselines"))

		result := merge(u, "--baseline-dir=baselines", "--update", "--ttft.noise_floor_ms=10000", "--serving.throughput_limit_pct=100")
		r := result.Report()
		require.Equal(t, report.Pass, r.Verdict, result.Output)
		assert.True(t, r.Baseline.Stored)
		assertKeeps(t, readText(t, rel.releasedFile(t, r)), readText(t, r.Baseline.Path), ".schema")
	})
}
