package testsupport

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/testcache"
)

// Main runs a package's tests apart from what the process inherited: the variables that CleanEnv
// drops, and ignored signals. The tests get a lock of their own, since they need no quiet machine.
func Main(m *testing.M) {
	for _, variable := range os.Environ() {
		if changesARun(variable) {
			name, _, _ := strings.Cut(variable, "=")
			_ = os.Unsetenv(name) // the name is sound
		}
	}
	stopPassingOnIgnoredSignals()
	lock := filepath.Join(os.TempDir(), fmt.Sprintf("tare-test-%d.lock", os.Getpid()))
	defer os.Remove(lock)
	_ = os.Setenv(host.LockEnv, lock) // as above
	m.Run()
}

// stopPassingOnIgnoredSignals catches and drops the signals that nohup, or a shell's &, has left
// ignored. A child inherits an ignored signal, but gets the default action for a caught one.
func stopPassingOnIgnoredSignals() {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}

// changesARun reports whether a NAME=value pair would change what tare, or the go command, does.
func changesARun(variable string) bool {
	prefixes := []string{"TARE_", "SLURM_", "JOB_COMPLETION_INDEX=", "GITHUB_STEP_SUMMARY=", "GOFLAGS="}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

// CleanEnv returns the environment without anything that tare reads.
func CleanEnv() []string { return slices.DeleteFunc(os.Environ(), changesARun) }

// needAll reports whether the tests run in .ci/run, where a missing program must not pass for a test.
func needAll() bool { return os.Getenv("_TARE_NEED_ALL") != "" }

// Need returns the path of a program that is not part of Go. The test skips under
// -short. Without the program it skips too, unless _TARE_NEED_ALL is set.
func Need(t testing.TB, program string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short: needs " + program)
	}
	testcache.Never()
	path, err := exec.LookPath(program)
	if err != nil && !needAll() {
		t.Skip(err)
	}
	require.NoError(t, err)
	return path
}

// SkipShort skips a test that takes too much time or CPU for -short. CI runs it.
func SkipShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short: takes long")
	}
}
