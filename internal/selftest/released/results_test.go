package released_test

import (
	"bytes"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

var storedRuns = map[release]int{first: 6, second: 14}

var fourRuns = []string{"-test.count=4"}

func (rel release) storedReports(t *testing.T) []*report.Report {
	t.Helper()
	runs, err := report.ReadAll(rel.stored("results"))
	require.NoError(t, err)
	require.Len(t, runs, storedRuns[rel])
	return runs
}

// resultFolders returns each output folder of the release.
func (rel release) resultFolders(t *testing.T) []string {
	folders := append(glob(t, rel.stored("shards", "*")), rel.stored("results"))
	if rel != first {
		folders = append(folders, glob(t, rel.stored("failures", "*"))...)
	}
	return folders
}

func TestResultsOpenWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		for _, folder := range rel.resultFolders(t) {
			runs, err := report.ReadAll(folder)
			require.NoError(t, err)
			assert.Len(t, runs, len(glob(t, filepath.Join(folder, "*", "*", "report.json"))), folder)
			for _, r := range runs {
				var again, text bytes.Buffer
				require.NoError(t, r.WriteJSON(&again))
				assertKeeps(t, readText(t, folder, r.Dir, "report.json"), again.String(), ".schema")
				require.NoError(t, r.WriteText(&text))
				assert.Contains(t, text.String(), r.Name+": "+string(r.Verdict))
				assert.NoError(t, r.WriteMarkdown(io.Discard))
			}
			assert.NoError(t, report.WritePage(io.Discard, runs), folder)
		}
	})
}

// The releases wrote a report's cause, stage, subtest and swept values only in words.

func TestFailuresGetTheirCauseAndStage(t *testing.T) {
	type failure struct {
		cause report.AbortCause
		stage string
	}
	want := map[string]failure{
		"prefill":             {stage: report.StagePrefill},
		"decode":              {stage: report.StageDecode},
		"exited-before-ready": {cause: report.AbortServerExited},
		"exited-in-run":       {cause: report.AbortServerExited},
		"unreachable":         {cause: report.AbortServerFailed},
		"time-limit":          {cause: report.AbortTimeLimit},
		"missing-file":        {cause: report.AbortSetup},
		"interrupted":         {cause: report.AbortInterrupted},
	}
	got := map[string]failure{}
	for _, folder := range glob(t, second.stored("failures", "*")) {
		runs, err := report.ReadAll(folder)
		require.NoError(t, err)
		require.Len(t, runs, 1)
		got[filepath.Base(folder)] = failure{runs[0].AbortCause, runs[0].Stage}
	}
	assert.Equal(t, want, got)
}

func TestResultsGetTheirSubtestAndSweep(t *testing.T) {
	subtests := map[string]string{
		"TestTTFT/cold": "cold", "TestTTFT/warm": "warm", "TestLongPrompt/cold": "cold", "TestPaired/cold": "cold",
		"TestPreflight/chat": "chat", "TestCapacity/chat": "chat",
	}
	sweeps := map[string][]report.Swept{
		"TestServing/serving.concurrency=1": {{Setting: "serving.concurrency", Value: "1"}},
		"TestServing/serving.concurrency=2": {{Setting: "serving.concurrency", Value: "2"}},
	}
	eachRelease(t, func(t *testing.T, rel release) {
		for _, r := range rel.storedReports(t) {
			assert.Equal(t, subtests[r.Name], r.Subtest, r.Name)
			assert.Equal(t, sweeps[r.Name], r.Sweep, r.Name)
			assert.Empty(t, r.AbortCause, r.Name)
		}
	})
}

func TestResultFolderTakesARunAndGetsAPage(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		u := rel.newUser(t, "results")
		result := closedLoop.run(t, u, wideLimits, oneRound, []string{"output_dir=results"})
		require.Zero(t, result.Status, result.Output)

		runs, err := report.ReadAll(filepath.Join(u.Dir, "results"))
		require.NoError(t, err)
		assert.Len(t, runs, storedRuns[rel]+1)
		page := readText(t, u.Dir, "results", "index.html")
		for _, r := range runs {
			assert.True(t, strings.Contains(page, r.Name), "the page lacks %s", r.Name)
		}
		assert.True(t, strings.Contains(page, string(rel)), "the page lacks the release's runs")
		bench := readLines(t, u.Dir, "results", "bench.txt")
		assert.Empty(t, missing(readLines(t, rel.stored("results", "bench.txt")), bench))
	})
}

func TestResultsCompareWithThemselves(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		result := rel.newUser(t, "results").Tare("compare", "results", rel.stored("results"))
		assert.Zero(t, result.Status, result.Output)
		assert.Contains(t, result.Output, "TestServing: 4 runs before, 4 after")
	})
}

func TestResultsCompareWithFreshRuns(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		u := rel.newUser(t, "results")
		closedLoop.run(t, u, wideLimits, oneRound, fourRuns)
		ttftCold.run(t, u, wideLimits, oneRound)
		preflight.run(t, u)
		result := u.Tare("compare", "results", "tare-report")
		assert.Contains(t, []int{0, 1}, result.Status, "noise may be a regression, but never a refusal:\n%s", result.Output)
		assert.Contains(t, result.Output, "TestServing: 4 runs before, 4 after")
	})
}

func TestResultsShowARegressionInFreshRuns(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		testsupport.SkipShort(t)
		u := rel.newUser(t, "results")
		closedLoop.run(t, u, fourRuns, []string{"engine.decode_ms=150", "serving.max_rounds=1"})
		result := u.Tare("compare", "results", "tare-report")
		assert.Equal(t, 1, result.Status)
		assert.Regexp(t, `TestServing \w+_ms p50: `, result.Output)
	})
}

var index = regexp.MustCompile(`\[\d+\]`)

// fieldsIn returns the paths of the fields in the files of one run, without indexes.
func fieldsIn(t *testing.T, dir string) []string {
	t.Helper()
	lines := "[" + strings.Join(readLines(t, dir, "requests.jsonl"), ",") + "]"
	var fields []string
	for file, text := range map[string]string{"report.json": readText(t, dir, "report.json"), "requests.jsonl": lines} {
		for path := range leaves(t, text) {
			fields = append(fields, file+index.ReplaceAllString(path, ""))
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// byChance matches the fields that only some runs of one workload have.
var byChance = regexp.MustCompile(`^report\.json\.(warnings|notes|next|gates\.detectable_pct|gates\.detail)$`)

func TestFreshRunsHaveTheReleasedFields(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		released := map[string]string{}
		for _, r := range rel.storedReports(t) {
			released[r.Name] = rel.stored("results", r.Dir)
		}
		u := rel.newUser(t, "results")
		for _, w := range []workload{closedLoop, ttftCold, preflight} {
			dir := filepath.Join(u.OutputDir(), w.run(t, u, wideLimits, oneRound).Report().Dir)
			want := slices.DeleteFunc(fieldsIn(t, released[w.test]), byChance.MatchString)
			assert.Empty(t, missing(want, fieldsIn(t, dir)), w.test)
			assert.FileExists(t, filepath.Join(dir, "report.txt"))
		}
	})
}
