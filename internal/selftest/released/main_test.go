// Package released_test holds the present build to what each release promised: its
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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// A release is the commit that names a folder of testdata/released.
type release string

const (
	first  release = "5bf6e62"
	second release = "8e2cbc0"
)

var releases = []release{first, second}

func TestMain(m *testing.M) { testsupport.Main(m) }

// eachRelease runs test for every release, beside the package's other tests.
func eachRelease(t *testing.T, test func(*testing.T, release)) {
	t.Parallel()
	cases := map[string]release{}
	for _, rel := range releases {
		cases[string(rel)] = rel
	}
	atOnce(t, cases, test)
}

func TestEveryRecordedReleaseIsTested(t *testing.T) {
	var recorded []release
	for _, path := range glob(t, release("*").stored("api.txt")) {
		recorded = append(recorded, release(filepath.Base(filepath.Dir(path))))
	}
	assert.ElementsMatch(t, recorded, releases)
}

// stored returns the path of something that the release wrote.
func (rel release) stored(elem ...string) string {
	return filepath.Join(testsupport.Path("testdata", "released", string(rel)), filepath.Join(elem...))
}

// newUser returns a user of the release, whose folder has copies of its inputs, of its
// baselines, and of the other folders named.
func (rel release) newUser(t *testing.T, folders ...string) *testsupport.User {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the stored runs have the tuned clock, which only Linux has")
	}
	u := testsupport.NewUser(t)
	copyDir(t, testsupport.Path("testdata", "released", "inputs"), filepath.Join(u.Dir, "inputs"))
	for _, dir := range append(folders, "baselines") {
		copyDir(t, rel.stored(dir), filepath.Join(u.Dir, dir))
	}
	return u
}

// A workload is a test and the file of settings that the release ran it with.
type workload struct{ test, config string }

var (
	ttftCold   = workload{"TestTTFT/cold", "ttft"}
	closedLoop = workload{"TestServing", "closed"}
	preflight  = workload{"TestPreflight/chat", "preflight"}
	agents     = workload{"TestAgents", "closed"} // of the program in ownProgram
)

const ownProgram = "./testdata/released/program/own"

// wideLimits are beyond any stall. Limits are no part of a gate's key.
var wideLimits = []string{"ttft.noise_floor_ms=10000", "serving.throughput_limit_pct=100"}

// run runs w with the present build.
func (w workload) run(t *testing.T, u *testsupport.User, settings ...[]string) testsupport.Result {
	t.Helper()
	own := []string{"config=inputs/" + w.config + ".yaml", "baseline_dir=baselines", "machine=example", "revision=present"}
	cmd := u.TestCommand(w.test, append(own, slices.Concat(settings...)...)...)
	if w == agents {
		cmd = u.Command(testsupport.TestBinary(t, ownProgram), cmd.Args[1:]...)
	}
	return u.Run(cmd)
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
