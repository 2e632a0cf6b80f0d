package build

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tarebench/tare/internal/git"
)

const (
	keptFor   = 30 * 24 * time.Hour // since a tree was last used
	keptDirty = 8                   // trees with uncommitted changes, of which each edit makes one
)

// place returns the folder for a revision of one repository, as one command builds it.
func place(revision git.Revision, command string) (string, error) {
	cache, err := os.UserCacheDir()
	if err == nil {
		cache = filepath.Join(cache, "tare", "builds")
		err = os.MkdirAll(cache, 0o700)
	}
	if err == nil { // a CI job may have its cache within the repository
		err = os.WriteFile(filepath.Join(cache, ".gitignore"), []byte("*\n"), 0o666)
	}
	if err != nil {
		return "", fmt.Errorf("there is no folder to keep builds in: %w", err)
	}
	digest := sha256.Sum256([]byte(revision.Repo.Root + "\x00" + command))
	return filepath.Join(cache, fmt.Sprintf("%s-%.4x", revision.Label(), digest)), nil
}

func lockOf(dir string) string { return dir + ".lock" }

// markOf returns the file that only a whole tree has. It holds when the build began and ended, and its own time is that of the tree's last use.
func markOf(dir string) string { return filepath.Join(dir, ".git", "tare-built") }

func markWhole(dir string, began time.Time) error {
	if err := os.MkdirAll(filepath.Dir(markOf(dir)), 0o777); err != nil { // a build may clear its folder
		return err
	}
	return os.WriteFile(markOf(dir), fmt.Appendln(nil, began.UnixNano(), time.Now().UnixNano()), 0o666)
}

// ABuildWrote reports whether a file was last written while t's command built t, or another kept revision of its repository.
func (t Tree) ABuildWrote(path string) bool {
	const tick = 10 * time.Millisecond // by which a file's time lags
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	entries, _ := os.ReadDir(filepath.Dir(t.Dir)) // t is there
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		if !strings.HasSuffix(entry.Name(), t.Dir[strings.LastIndex(t.Dir, "-"):]) {
			return false
		}
		var began, ended int64
		mark, _ := os.ReadFile(markOf(filepath.Join(filepath.Dir(t.Dir), entry.Name()))) // only a whole tree has one
		_, err := fmt.Sscan(string(mark), &began, &ended)
		return err == nil && began <= info.ModTime().Add(tick).UnixNano() && info.ModTime().UnixNano() <= ended
	})
}

// markUsed reports whether there is a whole tree.
func markUsed(dir string) bool { return os.Chtimes(markOf(dir), time.Time{}, time.Now()) == nil }

// prune removes the trees beside one that are half made, or no longer in use. What it cannot remove stays for the next time.
func prune(beside string) {
	type tree struct {
		dir  string
		used time.Time // zero if it is half made
	}
	var trees []tree
	entries, _ := os.ReadDir(filepath.Dir(beside))
	for _, entry := range entries {
		name, isLock := strings.CutSuffix(entry.Name(), lockOf(""))
		if dir := filepath.Join(filepath.Dir(beside), name); isLock && dir != beside {
			trees = append(trees, tree{dir, lastUse(dir)})
		}
	}
	slices.SortFunc(trees, func(a, b tree) int { return b.used.Compare(a.used) })
	dirty := 0
	for _, t := range trees {
		isDirty := strings.Contains(filepath.Base(t.dir), git.Dirty)
		if isDirty {
			dirty++
		}
		if time.Since(t.used) > keptFor || isDirty && dirty > keptDirty {
			remove(t.dir, t.used)
		}
	}
}

func lastUse(dir string) time.Time {
	info, err := os.Stat(markOf(dir))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// remove spares a tree that is being built, or has been used since.
func remove(dir string, used time.Time) {
	lock := flock.New(lockOf(dir))
	defer lock.Close()
	if locked, _ := lock.TryLock(); !locked || !lastUse(dir).Equal(used) {
		return
	}
	_ = os.Remove(markOf(dir)) // first, so that what is left never passes for whole
	if os.RemoveAll(dir) == nil {
		_ = os.Remove(lockOf(dir))
	}
}
