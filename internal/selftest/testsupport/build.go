package testsupport

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/testcache"
)

// root is taken before any test can change the working folder.
var root = settings.Path(".")

// Path returns a path within the module.
func Path(elem ...string) string { return filepath.Join(append([]string{root}, elem...)...) }

// The go command caches compiled packages, but links a program again each time. So linked programs
// are kept in the user's cache folder, which all packages and checkouts share, each in a folder
// named for a hash of its compiled packages. Linking one removes those that are no longer in use.
var programsDir = sync.OnceValue(func() string {
	dir, err := os.UserCacheDir()
	if err != nil || os.MkdirAll(dir, 0o700) != nil {
		dir = os.TempDir()
	}
	return filepath.Join(dir, "tare-test-programs")
})

// keepUnused is longer than any command of a test may take.
const keepUnused = commandLimit + 5*time.Minute

// A program is a command, or the test binary of a package.
type program struct {
	module string // the module's folder
	pkg    string // the package, relative to that
	isTest bool
}

func (p program) name() string {
	name := filepath.Base(p.pkg)
	if p.isTest {
		name += ".test"
	}
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return name
}

// goCommand runs the go command on p's package, and returns its standard output.
func (p program) goCommand(t testing.TB, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("go", slices.Concat(args, []string{"-buildvcs=false", p.pkg})...)
	cmd.Dir = p.module
	cmd.Env = CleanEnv()
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return out
}

var hashes = struct {
	sync.Mutex
	of map[program]string
}{of: map[program]string{}}

// hash compiles p, once in each process, and returns a hash of all that would be linked.
func (p program) hash(t testing.TB) string {
	t.Helper()
	hashes.Lock()
	defer hashes.Unlock()
	if hashes.of[p] == "" {
		ids := p.goCommand(t, "list", "-deps", "-export", fmt.Sprint("-test=", p.isTest), "-f={{.BuildID}}")
		hashes.of[p] = fmt.Sprintf("%.12x", sha256.Sum256(ids))
	}
	return hashes.of[p]
}

// link leaves out debugging tables, which take half of the time.
func (p program) link(t testing.TB, path string) {
	t.Helper()
	verb := []string{"build"}
	if p.isTest {
		verb = []string{"test", "-c", "-vet=off"}
	}
	partial := path + ".partial"
	p.goCommand(t, append(verb, "-ldflags=-w", "-o", partial)...)
	require.NoError(t, os.Rename(partial, path))
}

// path returns where p is, and links it first unless some process has.
func (p program) path(t testing.TB) string {
	t.Helper()
	testcache.Never() // go test does not know that the result depends on that program's source
	dir := filepath.Join(programsDir(), p.hash(t))
	require.NoError(t, os.MkdirAll(programsDir(), 0o700))
	lock := flock.New(filepath.Join(programsDir(), "lock"))
	require.NoError(t, lock.Lock())
	defer lock.Close()

	require.NoError(t, os.MkdirAll(dir, 0o700))
	require.NoError(t, os.Chtimes(dir, time.Time{}, time.Now()))
	path := filepath.Join(dir, p.name())
	if _, err := os.Stat(path); err != nil {
		removeUnused(programsDir())
		p.link(t, path)
	}
	return path
}

// removeUnused removes the folders in dir whose program no test has asked for lately.
func removeUnused(dir string) {
	entries, _ := os.ReadDir(dir) // what stays goes at the next link
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && info.IsDir() && time.Since(info.ModTime()) > keepUnused {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

// TestBinary returns the program that go test -c makes of a package, such as ./fidelity.
func TestBinary(t testing.TB, pkg string) string {
	t.Helper()
	return program{module: root, pkg: pkg, isTest: true}.path(t)
}

// FidelityBinary returns the program that go test -c makes of package fidelity.
func FidelityBinary(t testing.TB) string {
	t.Helper()
	return TestBinary(t, "./fidelity")
}

// TareBinary returns the tare command.
func TareBinary(t testing.TB) string {
	t.Helper()
	return program{module: root, pkg: "./cmd/tare"}.path(t)
}

// ReleasedFidelityBinary is FidelityBinary of the first release, built from the
// repository's history. Like Need, it may skip the test.
func ReleasedFidelityBinary(t testing.TB) string {
	t.Helper()
	const commit = "5bf6e62"
	dir := t.TempDir()
	archive, err := exec.Command(Need(t, "git"), "-C", root, "archive", commit).Output()
	if err != nil && !needAll() {
		t.Skipf("the history has no commit %s: %v", commit, err)
	}
	require.NoError(t, err)
	unpack := exec.Command(Need(t, "tar"), "-x", "-C", dir)
	unpack.Stdin = bytes.NewReader(archive)
	require.NoError(t, unpack.Run())
	return program{module: dir, pkg: "./fidelity", isTest: true}.path(t)
}
