package released_test

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
)

const storedRuns = 6

var fourRuns = []string{"-test.count=4"}

func storedReports(t *testing.T) []*report.Report {
	t.Helper()
	runs, err := report.ReadAll(stored("results"))
	require.NoError(t, err)
	require.Len(t, runs, storedRuns)
	return runs
}

func TestResultsOpenWhole(t *testing.T) {
	for _, r := range storedReports(t) {
		var again, text bytes.Buffer
		require.NoError(t, r.WriteJSON(&again))
		assertKeeps(t, readText(t, stored("results", r.Dir, "report.json")), again.String(), ".schema")
		require.NoError(t, r.WriteText(&text))
		assert.Contains(t, text.String(), r.Name+": PASS")
	}
}

func TestResultFolderTakesARunAndGetsAPage(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	result := closedLoop.run(u, wideLimits, []string{"output_dir=results"})
	require.Zero(t, result.Status, result.Output)

	runs, err := report.ReadAll(filepath.Join(u.Dir, "results"))
	require.NoError(t, err)
	assert.Len(t, runs, storedRuns+1)
	page := readText(t, u.Dir, "results", "index.html")
	for _, r := range runs {
		assert.True(t, strings.Contains(page, r.Name), "the page lacks %s", r.Name)
	}
	assert.True(t, strings.Contains(page, release), "the page lacks the release's runs")
	bench := readLines(t, u.Dir, "results", "bench.txt")
	assert.Empty(t, missing(readLines(t, stored("results", "bench.txt")), bench))
}

func TestResultsCompareWithThemselves(t *testing.T) {
	t.Parallel()
	result := newUser(t).Tare("compare", "results", stored("results"))
	assert.Zero(t, result.Status, result.Output)
	assert.Contains(t, result.Output, "TestServing: 4 runs before, 4 after")
}

func TestResultsCompareWithFreshRuns(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	closedLoop.run(u, wideLimits, fourRuns)
	ttftCold.run(u, wideLimits)
	preflight.run(u)
	result := u.Tare("compare", "results", "tare-report")
	assert.Contains(t, []int{0, 1}, result.Status, "noise may be a regression, but never a refusal:\n%s", result.Output)
	assert.Contains(t, result.Output, "TestServing: 4 runs before, 4 after")
}

func TestResultsShowARegressionInFreshRuns(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	closedLoop.run(u, fourRuns, []string{"engine.decode_ms=150", "serving.max_rounds=1"})
	result := u.Tare("compare", "results", "tare-report")
	assert.Equal(t, 1, result.Status)
	assert.Regexp(t, `TestServing \w+_ms p50: `, result.Output)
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
	t.Parallel()
	released := map[string]string{}
	for _, r := range storedReports(t) {
		released[r.Name] = stored("results", r.Dir)
	}
	u := newUser(t)
	for _, w := range []workload{closedLoop, ttftCold, preflight} {
		dir := filepath.Join(u.OutputDir(), w.run(u, wideLimits).Report().Dir)
		want := slices.DeleteFunc(fieldsIn(t, released[w.test]), byChance.MatchString)
		assert.Empty(t, missing(want, fieldsIn(t, dir)), w.test)
		assert.FileExists(t, filepath.Join(dir, "report.txt"))
	}
}
