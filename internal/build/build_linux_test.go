package build

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/launch"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// setUp returns a revision, and gives builds a file $TALLY.
func setUp(t *testing.T) (revision git.Revision, tally func() string) {
	r := testsupport.NewRepo(t, t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("TALLY", filepath.Join(t.TempDir(), "tally"))
	return git.Revision{Repo: git.Repo{Root: r.Dir}, Commit: r.Commit("source", "code")}, func() string {
		data, _ := os.ReadFile(os.Getenv("TALLY")) // there may be none yet
		return string(data)
	}
}

func newLog() *launch.Log { return launch.NewLog("", secret.NewHider(secret.Sources{}.Find())) }

func TestARevisionIsBuiltOnceForEachCommand(t *testing.T) {
	revision, tally := setUp(t)
	const command = `cp source server; echo {revision} >>"$TALLY"; sleep 600 &` // as a compiler's daemon stays
	var builders sync.WaitGroup
	for range 3 {
		builders.Go(func() {
			tree, err := Make(t.Context(), revision, command, newLog())
			assert.NoError(t, err)
			assert.FileExists(t, filepath.Join(tree.Dir, "server"))
		})
	}
	builders.Wait()
	assert.Equal(t, revision.Commit+"\n", tally())
	other, err := Make(t.Context(), revision, "true", newLog())
	require.NoError(t, err)
	assert.NoFileExists(t, filepath.Join(other.Dir, "server"))
}

func TestAFailedBuildIsQuotedAndNotKept(t *testing.T) {
	revision, tally := setUp(t)
	for range 2 {
		tree, err := Make(t.Context(), revision, `echo once >>"$TALLY"; seq 100; echo no such header >&2; exit 2`, newLog())
		assert.Regexp(t, `the build of \w{12} failed \(exit status 2 of server.build\).* 100 ⏎ no such header$`, err)
		assert.NoDirExists(t, tree.Dir)
	}
	assert.Equal(t, "once\n", tally())
}

func TestAnInterruptedBuildLeavesNothing(t *testing.T) {
	revision, tally := setUp(t)
	const command = `test ! -e half || exit; touch half; test -e "$TALLY" || { echo begun >"$TALLY"; sleep 600; }`
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		for tally() == "" {
			time.Sleep(10 * time.Millisecond)
		}
		interrupt()
	}()
	tree, err := Make(ctx, revision, command, newLog())
	require.ErrorIs(t, err, context.Canceled)
	assert.NoDirExists(t, tree.Dir)

	require.NoError(t, os.MkdirAll(filepath.Join(tree.Dir, "half"), 0o777)) // as a kill leaves it
	_, err = Make(t.Context(), revision, command, newLog())
	assert.NoError(t, err)
}

func TestOldTreesArePruned(t *testing.T) {
	revision, _ := setUp(t)
	kept, err := Make(t.Context(), revision, "", newLog())
	require.NoError(t, err)
	plant := func(name string, age time.Duration) string {
		dir := filepath.Join(filepath.Dir(kept.Dir), name)
		require.NoError(t, markWhole(dir, time.Now()))
		require.NoError(t, os.Chtimes(markOf(dir), time.Time{}, time.Now().Add(-age)))
		require.NoError(t, os.WriteFile(lockOf(dir), nil, 0o666))
		return dir
	}
	old, half := plant("old", keptFor+time.Hour), plant("half", 0)
	require.NoError(t, os.Remove(markOf(half)))
	var dirty []string
	for i := range keptDirty + 1 {
		dirty = append(dirty, plant("a-dirty-"+strings.Repeat("0", i), time.Duration(i)*time.Hour))
	}
	_, err = Make(t.Context(), revision, "true", newLog())
	require.NoError(t, err)
	for _, dir := range []string{old, half, dirty[keptDirty]} {
		assert.NoDirExists(t, dir)
	}
	assert.DirExists(t, kept.Dir)
	assert.DirExists(t, dirty[keptDirty-1])
}
