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

// oneAtATime is for a search, in which some load must still meet the objectives.
func oneAtATime(settings ...string) server {
	return embeddedEngine(append(settings, "engine.slots=1")...)
}

func speechMock(kind string, firstMS, gapMS int) server {
	return func(t *testing.T) []string {
		url, _ := startMock(t, fmt.Sprintf("--%s.server_ttfc_ms=%d", kind, firstMS), fmt.Sprintf("--%s.server_tpoc_ms=%d", kind, gapMS),
			fmt.Sprintf("--%s.num_response_chunks=4", kind))
		return []string{"url=" + url}
	}
}

// A gate has a golden file, a server like the one that it was recorded on, and one far slower
// than a busy host could explain. A stall can only make that slower still.
type gate struct {
	file string
	workload
	equal, slower server
}

var (
	asRecorded = embeddedEngine()
	slowDecode = embeddedEngine("engine.decode_ms=300")
	slowTokens = embeddedEngine("engine.decode_ms=100") // for a workload that was recorded at 5 ms or less
)

func serving(config string) workload { return workload{"TestServing", config} }

var gates = map[string]gate{
	"ttft cold":     {"ttft-cold-tare-mock-a126226d4d16.json", ttftCold, asRecorded, embeddedEngine("engine.prefill_ms=3000")},
	"ttft warm":     {"ttft-warm-tare-mock-c6c87caef4e1.json", workload{"TestTTFT/warm", "ttft"}, asRecorded, slowTokens},
	"long cold":     {"long-cold-dense-tare-mock-dce2d7ac7345.json", workload{"TestLongPrompt/cold", "long"}, asRecorded, embeddedEngine("engine.prefill_ms=600")},
	"long warm":     {"long-warm-dense-tare-mock-abf0a38c1a78.json", workload{"TestLongPrompt/warm", "long"}, asRecorded, slowTokens},
	"closed loop":   {"serving-chat-tare-mock-59eb11a478c7.json", closedLoop, asRecorded, slowDecode},
	"rate":          {"serving-chat-tare-mock-f1367de779d2.json", serving("rate"), asRecorded, slowDecode},
	"sessions":      {"serving-chat-tare-mock-213e848d75ed.json", serving("sessions"), asRecorded, slowDecode},
	"timed":         {"serving-chat-tare-mock-52e2490a0ee0.json", serving("timed"), asRecorded, slowDecode},
	"log":           {"serving-chat-tare-mock-f716aa1f398c.json", serving("log"), asRecorded, slowDecode},
	"trace":         {"serving-chat-tare-mock-6503fc52680a.json", serving("trace"), asRecorded, slowDecode},
	"own":           {"serving-chat-tare-mock-517ce8f48db8.json", agents, asRecorded, slowDecode},
	"completions":   {"serving-completions-tare-mock-4b52ffbcd3b1.json", serving("completions"), asRecorded, slowTokens},
	"responses":     {"serving-responses-tare-mock-c3826ba189bd.json", serving("responses"), asRecorded, slowTokens},
	"messages":      {"serving-messages-tare-mock-8628476b70ea.json", serving("messages"), asRecorded, slowTokens},
	"embeddings":    {"serving-embeddings-tare-mock-de26bd4a5fcf.json", serving("embeddings"), asRecorded, embeddedEngine("engine.prefill_ms=5000")},
	"speech":        {"serving-realtime_tts-tare-mock-c6ad1442ce61.json", serving("speech"), speechMock("tts", 40, 20), speechMock("tts", 800, 300)},
	"transcription": {"serving-stt-tare-mock-14e61ff88120.json", serving("stt"), speechMock("stt", 40, 20), speechMock("stt", 2000, 300)},

	"search by rate": {"search-chat-tare-mock-fb228950d587.json", workload{"TestSearch", "arrivals"}, asRecorded, oneAtATime("engine.decode_ms=40", "search.min=2")},
	// The objective is part of the key, and leaves the recorded engine 30 ms. This one takes four users through any stall.
	"search by users": {"search-chat-tare-mock-22fb58ccadea.json", workload{"TestSearch", "users"}, embeddedEngine("engine.decode_ms=1", "search.max=4"), oneAtATime("engine.decode_ms=20", "search.min=1")},
}

// gates returns the gates for which the release has a golden file.
func (rel release) gates() map[string]gate {
	own := maps.Clone(gates)
	maps.DeleteFunc(own, func(_ string, g gate) bool {
		_, err := os.Stat(rel.stored("baselines", "example", g.file))
		return err != nil
	})
	return own
}

func TestEveryGoldenFileHasACase(t *testing.T) {
	claimed := []string{preflightFile, capacityFile}
	for _, g := range gates {
		claimed = append(claimed, g.file)
	}
	var stored []string
	for _, path := range glob(t, release("*").stored("baselines", "*", "*")) {
		stored = append(stored, filepath.Base(path))
	}
	assert.Empty(t, missing(stored, claimed), "golden files without a case")
	assert.Empty(t, missing(claimed, stored), "cases without a golden file")
}

// A goldenFile is the part of the released format that the tests look at.
type goldenFile struct {
	Runs []struct{ Series map[string][][]float64 }
}

// releasedFile requires that r was held to a file of the release, and returns its path.
func (rel release) releasedFile(t *testing.T, r *report.Report) string {
	t.Helper()
	require.NotNil(t, r.Baseline)
	require.True(t, r.Baseline.Found, "the baseline was not found: %v %v", r.Reasons, r.Notes)
	require.Equal(t, string(rel), r.Baseline.Commit)
	return rel.stored("baselines", "example", filepath.Base(r.Baseline.Path))
}

// releasedSeries returns the names of the series that the release stored for r.
func (rel release) releasedSeries(t *testing.T, r *report.Report) []string {
	t.Helper()
	var file goldenFile
	require.NoError(t, json.Unmarshal([]byte(readText(t, rel.releasedFile(t, r))), &file))
	delete(file.Runs[0].Series, "sure_load") // the margin of a search's result, which has no gate
	return slices.Sorted(maps.Keys(file.Runs[0].Series))
}

// assertFailsEverySeries checks that each stored series has a gate that failed. A busy host can leave the
// upper percentiles of one round in doubt.
func (rel release) assertFailsEverySeries(t *testing.T, result testsupport.Result) {
	t.Helper()
	r := result.Report()
	assert.Equal(t, 1, result.Status)
	assert.Equal(t, report.Fail, r.Verdict, result.Output)
	var failed []string
	for _, g := range r.Gates {
		inDoubt := g.Result == report.Inconclusive && (g.Stat == "p90" || g.Stat == "p99")
		if (g.Result == report.Fail || inDoubt) && g.Baseline != nil {
			failed = append(failed, g.Metric, g.Label())
		}
	}
	assert.Empty(t, missing(rel.releasedSeries(t, r), failed), result.Output)
}

// assertUpdated checks that the run of r was added to the file, which lost nothing.
func (rel release) assertUpdated(t *testing.T, r *report.Report) {
	t.Helper()
	assert.True(t, r.Baseline.Stored)
	updated := readText(t, r.Baseline.Path)
	assertKeeps(t, readText(t, rel.releasedFile(t, r)), updated, ".schema")
	assert.Equal(t, "present", leaves(t, updated)[".runs[1].commit"])
}

// These keep a run from going on to look for rare stalls.
var (
	oneRound  = []string{"ttft.max_rounds=1", "serving.max_rounds=1"}
	fewRounds = []string{"ttft.max_rounds=5", "serving.max_rounds=5"}
)

func (g gate) passes(t *testing.T, u *testsupport.User, settings ...string) *report.Report {
	t.Helper()
	result := g.run(t, u, g.equal(t), wideLimits, fewRounds, settings)
	require.Equal(t, report.Pass, result.Report().Verdict, result.Output)
	assert.Zero(t, result.Status)
	return result.Report()
}

func (g gate) fails(t *testing.T, rel release, u *testsupport.User) {
	t.Helper()
	baselines := filepath.Join(u.Dir, "baselines")
	if g.test == "TestSearch" {
		testsupport.ForgetHosts(t, baselines) // four users cannot fall further than a busy host explains
	}
	before := readText(t, baselines, "example", g.file)
	rel.assertFailsEverySeries(t, g.run(t, u, g.slower(t), oneRound))
	assert.Equal(t, before, readText(t, baselines, "example", g.file), "only an update changes a file")
}

func TestBaselinesAreFound(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		atOnce(t, rel.gates(), func(t *testing.T, g gate) {
			r := g.run(t, rel.newUser(t), g.equal(t), wideLimits, oneRound).Report()
			assert.Equal(t, g.file, filepath.Base(rel.releasedFile(t, r)))
			assert.False(t, r.Aborted, r.Reasons)
		})
	})
}

func TestBaselinesStillGate(t *testing.T) {
	oneForEachRule := []string{"ttft cold", "long cold", "speech", "search by users"}
	eachRelease(t, func(t *testing.T, rel release) {
		atOnce(t, rel.gates(), func(t *testing.T, g gate) {
			if !slices.ContainsFunc(oneForEachRule, func(name string) bool { return gates[name].file == g.file }) {
				testsupport.SkipShort(t)
			}
			g.fails(t, rel, rel.newUser(t))
		})
	})
}

func TestBaselinesTakeAnUpdateAndStillGate(t *testing.T) {
	testsupport.SkipShort(t)
	eachRelease(t, func(t *testing.T, rel release) {
		atOnce(t, rel.gates(), func(t *testing.T, g gate) {
			u := rel.newUser(t)
			rel.assertUpdated(t, g.passes(t, u, "update"))
			g.fails(t, rel, u)
		})
	})
}

// The baselines of the preflight and the capacity fail no run. They give a drift,
// and say what load the machine is certified for.
const (
	preflightFile = "preflight-chat-a1ae222eb275.json"
	capacityFile  = "capacity-chat-13ad4b827f0f.json"
)

func TestPreflightBaselineStillGivesDrift(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		result := preflight.run(t, rel.newUser(t), []string{"update"})
		r := result.Report()
		require.Equal(t, report.Pass, r.Verdict, result.Output)
		assert.Equal(t, preflightFile, filepath.Base(r.Baseline.Path))
		for _, series := range rel.releasedSeries(t, r) {
			assert.NotNil(t, r.Metrics[strings.TrimSuffix(series, " p99")].DriftPct, series)
		}
		rel.assertUpdated(t, r)
	})
}

func TestCapacityBaselineStillGivesDrift(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		result := workload{"TestCapacity/chat", "preflight"}.run(t, rel.newUser(t), []string{"capacity", "update"})
		r := result.Report()
		require.Equal(t, report.Pass, r.Verdict, result.Output)
		assert.Equal(t, capacityFile, filepath.Base(r.Baseline.Path))
		require.NotEmpty(t, r.Gates)
		assert.Equal(t, new(3.0), r.Gates[0].Baseline)
		rel.assertUpdated(t, r)
	})
}

func TestBaselinesStillCertifyALoad(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		u := rel.newUser(t)
		allInFlight := []string{"engine.decode_ms=300", "warmup=false"}
		assert.Contains(t, closedLoop.run(t, u, allInFlight).Output, "certified for 3")

		require.NoError(t, os.Remove(filepath.Join(u.Dir, "baselines", "example", capacityFile)))
		assert.Contains(t, closedLoop.run(t, u, allInFlight).Output, "certified for 2", "by the preflight")
	})
}
