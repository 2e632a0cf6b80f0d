package testsupport

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/gotest"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/settings"
)

// root is taken before any test can change the working folder.
var root = settings.Path(".")

// Path returns a path within the module.
func Path(elem ...string) string { return filepath.Join(append([]string{root}, elem...)...) }

var built struct {
	sync.Mutex
	dir   string
	paths map[string]string
}

// Main runs the tests of a package that builds programs, and then removes those. The tests
// get a lock of their own, since they need no quiet machine.
func Main(m *testing.M) {
	lock := filepath.Join(os.TempDir(), fmt.Sprintf("tare-test-%d.lock", os.Getpid()))
	defer os.Remove(lock)
	_ = os.Setenv(host.LockEnv, lock) // the name is sound
	m.Run()
	if built.dir != "" {
		_ = os.RemoveAll(built.dir)
	}
}

// build runs a go command that makes one program, once in each process.
func build(t testing.TB, name string, args ...string) string {
	t.Helper()
	gotest.NeverCache() // go test does not know that the result depends on that program's source
	built.Lock()
	defer built.Unlock()
	if built.dir == "" {
		dir, err := os.MkdirTemp("", "tare-programs-")
		require.NoError(t, err)
		built.dir, built.paths = dir, map[string]string{}
	}
	if built.paths[name] == "" {
		path := filepath.Join(built.dir, name)
		if runtime.GOOS == "windows" {
			path += ".exe"
		}
		last := len(args) - 1
		cmd := exec.Command("go", append(args[:last:last], "-o", path, args[last])...)
		cmd.Dir = root
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		built.paths[name] = path
	}
	return built.paths[name]
}

// FidelityBinary returns the program that go test -c makes of package fidelity.
func FidelityBinary(t testing.TB) string {
	t.Helper()
	return build(t, "fidelity.test", "test", "-c", "./fidelity")
}

// TareBinary returns the tare command.
func TareBinary(t testing.TB) string {
	t.Helper()
	return build(t, "tare", "build", "./cmd/tare")
}

// Need returns the path of a program that is not part of Go. The test skips under
// -short. Without the program it skips too, unless _TARE_NEED_ALL is set, as it is
// in .ci/run: there a missing program must not pass for a test.
func Need(t testing.TB, program string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short: needs " + program)
	}
	gotest.NeverCache()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("_TARE_NEED_ALL") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)
	return path
}

// ReleasedFidelityBinary is FidelityBinary of the first release, built from the
// repository's history. Like Need, it may skip the test.
func ReleasedFidelityBinary(t testing.TB) string {
	t.Helper()
	const commit = "5bf6e62"
	dir := t.TempDir()
	archive, err := exec.Command(Need(t, "git"), "-C", root, "archive", commit).Output()
	if err != nil && os.Getenv("_TARE_NEED_ALL") == "" {
		t.Skipf("the history has no commit %s: %v", commit, err)
	}
	require.NoError(t, err)
	unpack := exec.Command(Need(t, "tar"), "-x", "-C", dir)
	unpack.Stdin = bytes.NewReader(archive)
	require.NoError(t, unpack.Run())
	return build(t, "released.test", "test", "-C", dir, "-c", "./fidelity")
}
