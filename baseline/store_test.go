package baseline

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/tarebench/tare/internal/settings"
)

func testKey() Key {
	return Key{Machine: "box", Check: "ttft-cold", Model: "org/name:tag", Workload: map[string]string{"ttft.repeats": "12"}}
}

func testRun(commit string) Run {
	return Run{RecordedAt: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Commit: commit, Series: map[string][][]float64{"ttft_ms/256": {{10.5, 11}, {12}}}}
}

// filled returns a store that has one run, "first", under testKey.
func filled(t *testing.T) Store {
	s := Store{t.TempDir()}
	require.NoError(t, s.Add(testKey(), nil, testRun("first")))
	return s
}

func commits(t *testing.T, s Store) (names []string) {
	f, err := s.Load(testKey())
	require.NoError(t, err)
	for _, run := range f.Runs {
		names = append(names, run.Commit)
	}
	return names
}

func content(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func edit(t *testing.T, s Store, from, to string) string {
	text := content(t, s.Path(testKey()))
	require.Contains(t, text, from)
	text = strings.ReplaceAll(text, from, to)
	require.NoError(t, os.WriteFile(s.Path(testKey()), []byte(text), 0o600))
	return text
}

func filesIn(t *testing.T, s Store) (paths []string) {
	require.NoError(t, filepath.WalkDir(s.Dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestAddKeepsTheAnchorAndTheNewest(t *testing.T) {
	s := filled(t)
	for i := range 6 {
		require.NoError(t, s.Add(testKey(), map[string]Prompt{"256": {Words: 100 + i}}, testRun(fmt.Sprint(i))))
	}
	assert.Equal(t, []string{"first", "2", "3", "4", "5"}, commits(t, s))
	f, err := s.Load(testKey())
	require.NoError(t, err)
	assert.Equal(t, map[string]Prompt{"256": {Words: 100}}, f.Prompts)

	require.NoError(t, s.Reset(testKey(), nil, testRun("afresh")))
	assert.Equal(t, []string{"afresh"}, commits(t, s))
	assert.Equal(t, []string{s.Path(testKey())}, filesIn(t, s))
}

func TestFileIsMadeForADiff(t *testing.T) {
	s, run := Store{t.TempDir()}, testRun("[\n1]")
	run.Series["x"] = [][]float64{{1.23456, 1e-9, 0}, {1e300}}
	require.NoError(t, s.Add(testKey(), nil, run))
	assert.Contains(t, content(t, s.Path(testKey())), "\"x\": [\n          [1.235, 0.001, 0],\n          [1e+300]\n")
	assert.Equal(t, []string{"[\n1]"}, commits(t, s))
	assert.Equal(t, 1.23456, run.Series["x"][0][0], "the caller's run is not changed")
}

func TestAnUnusableRunIsNotStored(t *testing.T) {
	s := filled(t)
	for _, rounds := range [][][]float64{nil, {{}}, {{-1}}, {{math.NaN()}}, {{math.Inf(1)}}} {
		require.ErrorContains(t, s.Reset(testKey(), nil, Run{Series: map[string][][]float64{"x": rounds}}), `the series "x"`)
	}
	require.ErrorContains(t, s.Add(testKey(), nil, Run{}), "no series")
	assert.Equal(t, []string{"first"}, commits(t, s))
}

func TestMissingNamesWhatDiffers(t *testing.T) {
	s := Store{filepath.Join(t.TempDir(), "none")}
	differences := func(k Key) []string {
		_, err := s.Load(k)
		var missing *MissingError
		require.ErrorAs(t, err, &missing)
		assert.Equal(t, s.Path(k), missing.Path)
		return missing.Differences
	}
	assert.Empty(t, differences(testKey()))
	assert.NoDirExists(t, s.Dir)

	require.NoError(t, s.Add(testKey(), nil, testRun("near")))
	require.NoError(t, s.Add(Key{Machine: "a", Check: "ttft-cold", Model: "far"}, nil, testRun("far")))
	k := testKey()
	k.Machine, k.Host, k.Workload["ttft.repeats"] = "other", "gpu1", "6"
	assert.Equal(t, []string{
		"machine is box in the baseline and other now",
		"host is unset in the baseline and gpu1 now",
		"ttft.repeats is 12 in the baseline and 6 now",
	}, differences(k))
	k.Check = "ttft"
	assert.Empty(t, differences(k))
}

func TestOnlyResetReplacesOtherDefinitions(t *testing.T) {
	s := filled(t)
	text := edit(t, s, `"percentiles": "`, `"percentiles": "old `)
	_, err := s.Load(testKey())
	var missing *MissingError
	require.ErrorAs(t, err, &missing)
	assert.ErrorContains(t, err, "the percentile rule is")

	require.ErrorContains(t, s.Add(testKey(), nil, testRun("x")), "TARE_RESET=1")
	assert.Equal(t, text, content(t, s.Path(testKey())))
	require.NoError(t, s.Reset(testKey(), nil, testRun("x")))
	assert.Equal(t, []string{"x"}, commits(t, s))
}

func TestABadFileIsNamedAndLeft(t *testing.T) {
	whole := content(t, filled(t).Path(testKey()))
	_, runs, _ := strings.Cut(whole, `"runs": `)
	for _, tc := range []struct{ from, to, want string }{
		{whole, "", "the file is empty"},
		{`"definitions": `, `"definitions": 9`, "a newer tare wrote it"},
		{`  "runs"`, `"prompts": {"empty": {}}, "runs"`, "has no words"},
		{whole, whole[:len(whole)/2], "not valid JSON on line"},
		{whole, whole + whole, "not valid JSON on line"},
		{whole, "{}", "no schema number"},
		{whole, "null", "no schema number"},
		{whole, "\x00\x00\x00\x00", "not a text file"},
		{whole, `{"schema": 99, "runs": 7}`, "a newer tare wrote it"},
		{runs, "[]}", "no runs"},
		{`  "runs"`, "<<<<<<< HEAD\n  \"runs\"", "a merge conflict is marked on line 16"},
		{"[12]", "[]", "an empty round"},
		{"[12]", "[-12]", "negative"},
		{"[12]", "[null]", "has a null"},
		{"[12]", `["12"]`, "damaged"},
		{`"series": {`, `"series": {"x": [],`, `"x" is empty`},
		{`"series": {`, `"series": {"ttft_ms/256": [[1]],`, "appears twice"},
		{`"commit"`, `"comit"`, "unknown field"},
		{`"12"`, `"13"`, "does not belong to this file name"},
	} {
		s := filled(t)
		text := edit(t, s, tc.from, tc.to)
		_, loadErr := s.Load(testKey())
		_, listErr := s.List("box", "ttft-cold")
		for _, err := range []error{loadErr, listErr, s.Add(testKey(), nil, testRun("x")), s.Reset(testKey(), nil, testRun("x"))} {
			assert.ErrorContains(t, err, tc.want)
			assert.ErrorContains(t, err, s.Path(testKey()))
			assert.ErrorContains(t, err, "delete it")
			assert.NotErrorAs(t, err, new(*MissingError))
		}
		assert.Equal(t, text, content(t, s.Path(testKey())))
	}
}

func TestCRLFAndBOMReadTheSame(t *testing.T) {
	s := filled(t)
	want, err := s.Load(testKey())
	require.NoError(t, err)
	edit(t, s, "{\n  \"summary", "\uFEFF{\n  \"summary")
	edit(t, s, "\n", "\r\n")
	got, err := s.Load(testKey())
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestList(t *testing.T) {
	s := filled(t)
	for _, k := range []Key{{Machine: "box", Check: "ttft-cold"}, {Machine: "box", Check: "ttft-cold-x"}, {Machine: "Box", Check: "ttft-cold"}} {
		require.NoError(t, s.Add(k, nil, testRun("x")))
	}
	files, err := s.List("box", "ttft-cold")
	require.NoError(t, err)
	assert.Len(t, files, 2)
	files, err = s.List("unknown", "ttft-cold")
	require.NoError(t, err)
	assert.Empty(t, files)
}

// Users have committed files of format 1, so every release must find this one
// by its key and read all of it. Never regenerate it.
func TestOpensFormat1(t *testing.T) {
	want := File{
		Schema: 1, Definitions: 1, Percentiles: "nearest-rank",
		Key: Key{"linux-amd64-example-4cpu-16gb", "ttft-cold", "llm.example.com", "org/name:tag",
			map[string]string{"ttft.prompt_lengths": "256,1024", "ttft.repeats": "3"}},
		Prompts: map[string]Prompt{"ttft_ms/256": {190, 256}, "ttft_ms/1024": {790, 1023}},
		Runs: []Run{
			{RecordedAt: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Commit: "1111111", Series: map[string][][]float64{
				"ttft_ms/256": {{10.5, 11, 10.125}, {10.75, 10.5, 12}}, "ttft_ms/1024": {{40, 41.5, 40.001}, {42, 40, 41}}}},
			{RecordedAt: time.Date(2026, 2, 3, 4, 5, 6, 0, time.UTC), Commit: "2222222", Series: map[string][][]float64{
				"ttft_ms/256": {{10.25, 10.5, 11}}, "ttft_ms/1024": {{40.5, 41, 39.75}}}},
		},
	}
	s := Store{filepath.Join("..", "testdata", "golden")}
	got, err := s.read(s.Path(want.Key))
	require.NoError(t, err)
	assert.Equal(t, want, *got)
}
