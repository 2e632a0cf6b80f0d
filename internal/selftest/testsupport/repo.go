package testsupport

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// GitEnv keeps git from the user's own settings, and gives it an author.
var GitEnv = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid",
}

// A Repo is a git repository of a test.
type Repo struct {
	Dir string
	t   *testing.T
}

// NewRepo makes one in a folder, on the branch main. Without git the test skips.
func NewRepo(t *testing.T, dir string) Repo {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil && !needAll() {
		t.Skip(err)
	}
	dir, err := filepath.EvalSymlinks(dir)
	require.NoError(t, err)
	r := Repo{dir, t}
	r.Git("init", "--initial-branch=main")
	return r
}

// Git runs git there, and returns what it prints.
func (r Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "protocol.file.allow=always"}, args...)...)
	cmd.Dir, cmd.Env = r.Dir, append(CleanEnv(), GitEnv...)
	out, err := cmd.CombinedOutput()
	require.NoError(r.t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

// Write writes a file, and the folders above it.
func (r Repo) Write(name, content string) {
	r.t.Helper()
	path := filepath.Join(r.Dir, name)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(r.t, os.WriteFile(path, []byte(content), 0o666))
}

// Commit commits one file with a new content, and returns the hash.
func (r Repo) Commit(name, content string) string {
	r.t.Helper()
	r.Write(name, content)
	r.Git("add", name)
	r.Git("commit", "--allow-empty", "-m", "Write "+name)
	return r.Git("rev-parse", "HEAD")
}

// Clone returns a clone of r.
func (r Repo) Clone(flags ...string) Repo {
	r.t.Helper()
	dir, err := filepath.EvalSymlinks(r.t.TempDir())
	require.NoError(r.t, err)
	r.Git(append([]string{"clone", "file://" + r.Dir, dir}, flags...)...)
	return Repo{dir, r.t}
}
