package released_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// A server returns the settings that select it.
type server func(t *testing.T) []string

func embeddedEngine(settings ...string) server {
	return func(*testing.T) []string { return settings }
}

func speechMock(firstMS, gapMS int) server {
	return func(t *testing.T) []string {
		url, _ := startMock(t, fmt.Sprint("--tts.server_ttfc_ms=", firstMS), fmt.Sprint("--tts.server_tpoc_ms=", gapMS),
			"--tts.num_response_chunks=4")
		return []string{"url=" + url}
	}
}

// A gate has a stored baseline, a server like the one that it was recorded on, and a
// far slower one. A stall can only make that slower still.
type gate struct {
	workload
	equal, slower server
}

var gates = map[string]gate{
	"ttft cold":   {ttftCold, embeddedEngine(), embeddedEngine("engine.prefill_ms=3000")},
	"ttft warm":   {workload{"TestTTFT/warm", "ttft"}, embeddedEngine(), embeddedEngine("engine.decode_ms=60")},
	"long cold":   {workload{"TestLongPrompt/cold", "long"}, embeddedEngine(), embeddedEngine("engine.prefill_ms=600")},
	"long warm":   {workload{"TestLongPrompt/warm", "long"}, embeddedEngine(), embeddedEngine("engine.decode_ms=60")},
	"closed loop": {closedLoop, embeddedEngine(), embeddedEngine("engine.decode_ms=300")},
	"rate":        {workload{"TestServing", "rate"}, embeddedEngine(), embeddedEngine("engine.decode_ms=300")},
	"speech":      {workload{"TestServing", "speech"}, speechMock(40, 20), speechMock(600, 300)},
}

// A goldenFile is the part of the released format that the tests look at.
type goldenFile struct {
	Runs []struct{ Series map[string][][]float64 }
}

// releasedFile requires that r was held to a file of the release, and returns its path.
func releasedFile(t *testing.T, r *report.Report) string {
	t.Helper()
	require.NotNil(t, r.Baseline)
	require.True(t, r.Baseline.Found, "the baseline was not found: %v %v", r.Reasons, r.Notes)
	require.Equal(t, release, r.Baseline.Commit)
	return stored("baselines", "example", filepath.Base(r.Baseline.Path))
}

// releasedSeries returns the names of the series that the release stored for r.
func releasedSeries(t *testing.T, r *report.Report) []string {
	t.Helper()
	var file goldenFile
	require.NoError(t, json.Unmarshal([]byte(readText(t, releasedFile(t, r))), &file))
	return slices.Sorted(maps.Keys(file.Runs[0].Series))
}

// assertFailsEverySeries checks that each stored series has a gate that failed.
func assertFailsEverySeries(t *testing.T, result testsupport.Result) {
	t.Helper()
	r := result.Report()
	assert.Equal(t, 1, result.Status)
	assert.Equal(t, report.Fail, r.Verdict, result.Output)
	var failed []string
	for _, g := range r.Gates {
		if g.Result == report.Fail && g.Baseline != nil {
			failed = append(failed, g.Metric, g.Label())
		}
	}
	assert.Empty(t, missing(releasedSeries(t, r), failed), result.Output)
}

// assertUpdated checks that the run of r was added to the file, which lost nothing.
func assertUpdated(t *testing.T, r *report.Report) {
	t.Helper()
	assert.True(t, r.Baseline.Stored)
	updated := readText(t, r.Baseline.Path)
	assertKeeps(t, readText(t, releasedFile(t, r)), updated, ".schema")
	assert.Equal(t, "present", leaves(t, updated)[".runs[1].commit"])
}

func (g gate) passes(t *testing.T, u *testsupport.User, settings ...string) *report.Report {
	t.Helper()
	result := g.run(u, g.equal(t), wideLimits, settings)
	require.Equal(t, report.Pass, result.Report().Verdict, result.Output)
	assert.Zero(t, result.Status)
	return result.Report()
}

// fails takes one round, so that the run has no noise of its own to widen a margin.
func (g gate) fails(t *testing.T, u *testsupport.User) {
	t.Helper()
	assertFailsEverySeries(t, g.run(u, g.slower(t), []string{"ttft.max_rounds=1", "serving.max_rounds=1"}))
}

func TestBaselinesStillGate(t *testing.T) {
	t.Parallel()
	atOnce(t, gates, func(t *testing.T, g gate) {
		u := newUser(t)
		r := g.passes(t, u)
		g.fails(t, u)
		assert.Equal(t, readText(t, releasedFile(t, r)), readText(t, r.Baseline.Path), "only an update changes a file")
	})
}

func TestBaselinesTakeAnUpdateAndStillGate(t *testing.T) {
	t.Parallel()
	atOnce(t, gates, func(t *testing.T, g gate) {
		u := newUser(t)
		assertUpdated(t, g.passes(t, u, "update"))
		g.fails(t, u)
	})
}

// The baselines of the preflight and the capacity fail no run. They give a drift,
// and say what load the machine is certified for.

func TestPreflightBaselineStillGivesDrift(t *testing.T) {
	t.Parallel()
	result := preflight.run(newUser(t), []string{"update"})
	r := result.Report()
	require.Equal(t, report.Pass, r.Verdict, result.Output)
	for _, series := range releasedSeries(t, r) {
		assert.NotNil(t, r.Metrics[strings.TrimSuffix(series, " p99")].DriftPct, series)
	}
	assertUpdated(t, r)
}

func TestCapacityBaselineStillGivesDrift(t *testing.T) {
	t.Parallel()
	result := workload{"TestCapacity/chat", "preflight"}.run(newUser(t), []string{"capacity", "update"})
	r := result.Report()
	require.Equal(t, report.Pass, r.Verdict, result.Output)
	require.NotEmpty(t, r.Gates)
	assert.Equal(t, new(3.0), r.Gates[0].Baseline)
	assertUpdated(t, r)
}

func TestBaselinesStillCertifyALoad(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	allInFlight := []string{"engine.decode_ms=300", "warmup=false"}
	assert.Contains(t, closedLoop.run(u, allInFlight).Output, "certified for 3")

	capacity := glob(t, filepath.Join(u.Dir, "baselines", "example", "capacity-*"))
	require.NoError(t, os.Remove(capacity[0]))
	assert.Contains(t, closedLoop.run(u, allInFlight).Output, "certified for 2", "by the preflight")
}
