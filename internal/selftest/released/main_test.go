// Package released_test holds the present build to what a release promised: its
// API, flags and routes keep working, and what it stored opens and goes on gating.
//
// The tests use only public packages and the binaries, so that they outlive any
// change to internal ones. testdata/released/README.md describes their data.
package released_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

const release = "5bf6e62"

func TestMain(m *testing.M) { testsupport.Main(m) }

// stored returns the path of something that the release wrote.
func stored(elem ...string) string {
	return filepath.Join(testsupport.Path("testdata", "released", release), filepath.Join(elem...))
}

// newUser returns a user of the release, whose folder has copies of its inputs,
// baselines, results and shards.
func newUser(t *testing.T) *testsupport.User {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the stored runs have the tuned clock, which only Linux has")
	}
	u := testsupport.NewUser(t)
	copyDir(t, testsupport.Path("testdata", "released", "inputs"), filepath.Join(u.Dir, "inputs"))
	for _, dir := range []string{"baselines", "results", "shards"} {
		copyDir(t, stored(dir), filepath.Join(u.Dir, dir))
	}
	return u
}

// A workload is a test and the file of settings that the release ran it with.
type workload struct{ test, config string }

var (
	ttftCold   = workload{"TestTTFT/cold", "ttft"}
	closedLoop = workload{"TestServing", "closed"}
	preflight  = workload{"TestPreflight/chat", "preflight"}
)

// wideLimits are beyond any stall. Limits are no part of a gate's key.
var wideLimits = []string{"ttft.noise_floor_ms=10000", "serving.throughput_limit_pct=100"}

// run runs w with the present build.
func (w workload) run(u *testsupport.User, settings ...[]string) testsupport.Result {
	own := []string{"config=inputs/" + w.config + ".yaml", "baseline_dir=baselines", "machine=example", "revision=present"}
	return u.Test(w.test, append(own, slices.Concat(settings...)...)...)
}

// atOnce runs subtests side by side, more of them than -parallel allows, since they
// mostly wait.
func atOnce[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var running sync.WaitGroup
	for name, c := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	running.Wait()
}

func copyDir(t *testing.T, from, to string) {
	t.Helper()
	require.NoError(t, os.CopyFS(to, os.DirFS(from)))
}

func readText(t *testing.T, elem ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elem...))
	require.NoError(t, err)
	return string(data)
}

func readLines(t *testing.T, elem ...string) []string {
	t.Helper()
	text := strings.TrimSpace(readText(t, elem...))
	require.NotEmpty(t, text)
	return strings.Split(text, "\n")
}

// missing returns the items of want that got lacks.
func missing(want, got []string) []string {
	return slices.DeleteFunc(slices.Clone(want), func(item string) bool { return slices.Contains(got, item) })
}

func writeText(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

// glob requires that pattern matches something.
func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths, pattern)
	return paths
}
