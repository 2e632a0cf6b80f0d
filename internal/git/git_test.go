package git_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func newRepo(t *testing.T) (testsupport.Repo, git.Repo) {
	r := testsupport.NewRepo(t, t.TempDir())
	return r, git.Repo{Root: r.Dir}
}

func nothing(string, bool) bool { return false }

// contents returns the files under a folder, with or without those of git.
func contents(t *testing.T, dir string, withGit bool) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		name := filepath.ToSlash(strings.TrimPrefix(path, dir+string(filepath.Separator)))
		if err == nil && !d.IsDir() && (withGit || !strings.Contains("/"+name+"/", "/.git/") && d.Name() != ".gitmodules") {
			data, _ := os.ReadFile(path) // a link may lead nowhere
			files[name] = string(data)
		}
		return err
	}))
	return files
}

func checkout(t *testing.T, v git.Revision) map[string]string {
	t.Helper()
	before, dir := contents(t, v.Repo.Root, true), filepath.Join(t.TempDir(), "tree")
	require.NoError(t, v.Checkout(t.Context(), dir))
	assert.Equal(t, before, contents(t, v.Repo.Root, true), "the user's repository is as it was")
	return contents(t, dir, false)
}

func TestResolve(t *testing.T) {
	r, repo := newRepo(t)
	base := r.Commit("a", "1")
	r.Git("tag", "-a", "-m", "one", "v1")
	r.Commit("a", "2")
	newest := r.Commit("a", "3")
	r.Git("switch", "-c", "work", base)
	work := r.Commit("b", "1")
	for name, want := range map[string]string{"main": newest, "main...": base, "...main": base, "work...main": base, "v1": base, "HEAD": work, "main~2": base} {
		got, err := repo.Resolve(t.Context(), name)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
	for name, want := range map[string]string{"mian": `no commit "mian"`, "main..work": "is a range", "--all": "no commit", "mian...": `no commit "mian"`} {
		_, err := repo.Resolve(t.Context(), name)
		assert.ErrorContains(t, err, want, name)
	}

	got, err := git.Repo{Root: r.Clone().Dir}.Resolve(t.Context(), "main...")
	require.NoError(t, err)
	assert.Equal(t, base, got, "a clone has main only as origin's")
	shallow := git.Repo{Root: r.Clone("--depth=1", "--no-single-branch").Dir}
	for _, name := range []string{"main...", "HEAD^1", "main~1"} {
		_, err := shallow.Resolve(t.Context(), name)
		assert.ErrorContains(t, err, "shallow clone: run git fetch --unshallow", name)
	}
	assert.Equal(t, map[string]string{"a": "1", "b": "1"}, checkout(t, git.Revision{Repo: shallow, Commit: work}))
}

func TestTheWorkingTreeIsCopiedAsItIs(t *testing.T) {
	r, repo := newRepo(t)
	for _, name := range []string{".gitignore", "kept", "edited", "deleted", "renamed", "dir/file", "file"} {
		r.Commit(name, "ignored\n")
	}
	clean, err := repo.WorkingTree(t.Context(), nothing, true)
	require.NoError(t, err)
	assert.Equal(t, r.Git("rev-parse", "--short=12", "HEAD"), clean.Label())

	r.Write("edited", "now")
	r.Git("mv", "renamed", "new name")
	for _, name := range []string{"deleted", "dir", "file"} {
		require.NoError(t, os.RemoveAll(filepath.Join(r.Dir, name)))
	}
	for _, name := range []string{"dir", "file/within", "ignored", "un tracked/é", "own"} {
		r.Write(name, "new")
	}
	own := func(path string, _ bool) bool { return filepath.Base(path) == "own" }
	dirty, err := repo.WorkingTree(t.Context(), own, true)
	require.NoError(t, err)
	assert.Regexp(t, "^"+clean.Label()+"-dirty-[0-9a-f]{8}$", dirty.Label())
	want := contents(t, r.Dir, false)
	delete(want, "ignored")
	delete(want, "own")
	assert.Equal(t, want, checkout(t, dirty))

	r.Git("add", "--all")
	staged, err := repo.WorkingTree(t.Context(), own, true)
	require.NoError(t, err)
	assert.Equal(t, dirty.Label(), staged.Label())
	assert.Equal(t, want, checkout(t, staged))

	r.Write("edited", "again")
	assert.Equal(t, want, checkout(t, dirty), "as it was when the run began")
	found, err := repo.Find(t.Context(), dirty.Label())
	require.NoError(t, err)
	assert.Equal(t, dirty.Label(), found.Label())
	assert.ErrorContains(t, found.Checkout(t.Context(), t.TempDir()), "it had uncommitted changes", "its commit alone is other code")
	_, err = repo.Find(t.Context(), "main")
	assert.ErrorContains(t, err, "no hash or tag", "a branch has moved on")
}

func TestSubmodules(t *testing.T) {
	inner, _ := newRepo(t)
	inner.Commit("deep", "1")
	library, _ := newRepo(t)
	library.Git("submodule", "add", inner.Dir, "inner")
	library.Commit("kernel", "old")
	r, repo := newRepo(t)
	r.Git("submodule", "add", library.Dir, "third party/lib")
	r.Git("submodule", "update", "--init", "--recursive")
	old := r.Commit("server", "1")
	library.Commit("kernel", "new")
	r.Git("submodule", "update", "--remote")
	want := map[string]string{"server": "1", "third party/lib/kernel": "old", "third party/lib/inner/deep": "1"}
	assert.Equal(t, want, checkout(t, git.Revision{Repo: repo, Commit: old}))

	unfetched := r.Clone()
	err := git.Revision{Repo: git.Repo{Root: unfetched.Dir}, Commit: old}.Checkout(t.Context(), filepath.Join(t.TempDir(), "tree"))
	assert.ErrorContains(t, err, "the submodule third party/lib lacks the commit", "git's own guard on local paths stands")
	unfetched.Git("config", "protocol.file.allow", "always")
	assert.Equal(t, want, checkout(t, git.Revision{Repo: git.Repo{Root: unfetched.Dir}, Commit: old}))

	r.Write("third party/lib/inner/deep", "edited")
	working, err := repo.WorkingTree(t.Context(), nothing, true)
	require.NoError(t, err)
	assert.Equal(t, contents(t, r.Dir, false), checkout(t, working))
	recorded, err := repo.WorkingTree(t.Context(), nothing, false)
	require.NoError(t, err)
	assert.Equal(t, want, checkout(t, recorded))
}

func TestATreeIsARepositoryWithTheTags(t *testing.T) {
	r, repo := newRepo(t)
	r.Commit("a", "1")
	r.Git("tag", "-a", "-m", "one", "v1")
	commit, dir := r.Commit("a", "2"), filepath.Join(t.TempDir(), "tree")
	t.Setenv("GIT_INDEX_FILE", filepath.Join(r.Dir, ".git", "index")) // as in a hook
	require.NoError(t, git.Revision{Repo: repo, Commit: commit}.Checkout(t.Context(), dir))
	require.NoError(t, os.Unsetenv("GIT_INDEX_FILE"))
	assert.Equal(t, "v1-1-g"+commit[:7], r.Git("-C", dir, "describe", "--dirty"))
}

func TestPathAndPlaces(t *testing.T) {
	r, repo := newRepo(t)
	first := r.Commit("a", "1")
	r.Git("switch", "-c", "work")
	onBranch := r.Commit("b", "1")
	r.Git("switch", "main")
	second := r.Commit("a", "2")
	r.Git("merge", "work", "-m", "Merge")
	merge := r.Git("rev-parse", "HEAD")
	for from, want := range map[string][]string{first: {first, second, merge}, onBranch: {onBranch, merge}} {
		path, err := repo.Path(t.Context(), from, merge)
		require.NoError(t, err)
		var hashes []string
		for _, c := range path {
			hashes = append(hashes, c.Hash)
		}
		assert.Equal(t, want, hashes)
		assert.Equal(t, git.Commit{Hash: merge, Subject: "Merge", Parents: []string{second, onBranch}}, path[len(path)-1])
	}
	r.Git("revert", "--no-edit", second)
	reverted, err := repo.Path(t.Context(), merge, r.Git("rev-parse", "HEAD"))
	require.NoError(t, err)
	assert.Equal(t, []string{second}, reverted[1].Reverts)
	_, err = repo.Path(t.Context(), merge, first)
	assert.ErrorContains(t, err, "is not an ancestor")

	places, err := repo.Places(t.Context(), []string{merge[:12] + "-dirty", "night 1\nHEAD", "", "0123456789ab", first[:12]})
	require.NoError(t, err)
	assert.Equal(t, map[string]int{first[:12]: 1, merge[:12] + "-dirty": 4}, places)
}
