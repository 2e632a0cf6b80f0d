package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Revision is a commit, with any uncommitted changes of a working tree.
type Revision struct {
	Repo   Repo
	Commit string // a full hash
	Digest string // of the changes; empty if there are none

	Changed []string // their paths; nil where only the digest is known
	LeftOut []string // untracked paths that are no part of it: other repositories, and very large files

	changes []change // deletions first
}

// A change is a path of the working tree that differs from its commit.
type change struct {
	path      string
	deleted   bool
	submodule string // the commit that it has checked out, if it is one
	sum       string // of a file's mode and content
	held      *file  // nil if it must be read again
}

// Dirty follows the hash of a revision with uncommitted changes.
const Dirty = "-dirty"

// mostUntracked is a size that no source file has, and that a model's weights do.
const mostUntracked = 100 << 20

// Short returns as much of a hash as reports show.
func Short(hash string) string { return hash[:min(len(hash), 12)] }

// Label returns the name that reports and baselines have for v, such as 0123456789ab or 0123456789ab-dirty-01234567.
func (v Revision) Label() string { return Short(v.Commit) + v.Mark() }

// Mark returns what uncommitted changes add to a label, if v has any.
func (v Revision) Mark() string {
	if v.Digest == "" {
		return ""
	}
	return Dirty + "-" + v.Digest
}

// CommitOf returns a label without the mark of uncommitted changes.
func CommitOf(label string) string { return dirtyMark.ReplaceAllString(label, "") }

var (
	isHash    = regexp.MustCompile(`^[0-9a-fA-F]{7,64}$`)
	dirtyMark = regexp.MustCompile(Dirty + `(?:-([0-9a-f]{8}))?$`)
	tagLike   = regexp.MustCompile(`^[\w./+-]+$`)
)

// lastingName returns what git calls the commit of a label, if that is a hash or a tag. A branch has moved on since.
func lastingName(label string) string {
	name := CommitOf(label)
	if isHash.MatchString(name) {
		return name
	}
	return "refs/tags/" + tagLike.FindString(name)
}

// Find is the inverse of Label. It also takes a longer hash, or a tag.
func (r Repo) Find(ctx context.Context, label string) (Revision, error) {
	v := Revision{Repo: r}
	if mark := dirtyMark.FindStringSubmatch(label); mark != nil {
		v.Digest = cmp.Or(mark[1], "unknown")
	}
	var err error
	v.Commit, err = r.output(ctx, "rev-parse", "--quiet", "--verify", lastingName(label)+"^{commit}")
	if err != nil {
		return v, r.lacks(ctx, fmt.Sprintf("%q is no hash or tag of a commit in %s", label, r.Root))
	}
	return v, nil
}

// A Filter says whether a path is tare's own, such as a report, and so no change to the server. It gets an absolute path.
type Filter func(path string, tracked bool) bool

// Head returns the label of HEAD, marked if a tracked file has changed.
func (r Repo) Head(ctx context.Context, own Filter) (string, error) {
	commit, err := r.resolveOne(ctx, "HEAD")
	if err != nil {
		return "", err
	}
	entries, err := r.status(ctx, own, "--untracked-files=no")
	if len(entries) > 0 {
		return Short(commit) + Dirty, err
	}
	return Short(commit), err
}

// An entry is a line of git status.
type entry struct{ state, path string }

func (r Repo) status(ctx context.Context, own Filter, flags ...string) (entries []entry, err error) {
	out, err := r.output(ctx, append([]string{"status", "--porcelain", "-z", "--no-renames"}, flags...)...)
	for _, line := range records(out) {
		if e := (entry{line[:2], line[3:]}); !own(filepath.Join(r.Root, e.path), e.state != "??") {
			entries = append(entries, e)
		}
	}
	return entries, err
}

// IsPristine reports whether the working tree holds its commit and nothing else, not even an ignored file.
func (r Repo) IsPristine(ctx context.Context) bool {
	out, err := r.output(ctx, "status", "--porcelain", "--ignored")
	return err == nil && out == ""
}

// WorkingTree returns HEAD with all that is changed, staged or untracked, in submodules too if that is asked for.
// Ignored files are no part of it.
func (r Repo) WorkingTree(ctx context.Context, own Filter, withSubmodules bool) (Revision, error) {
	v := snapshot{Revision: Revision{Repo: r}, own: own, ignoredSubmodules: "all"}
	if withSubmodules {
		v.ignoredSubmodules = "none"
	}
	var err error
	v.Commit, err = r.resolveOne(ctx, "HEAD")
	if err == nil {
		err = v.addChanges(ctx, "")
	}
	if err != nil || len(v.changes) == 0 {
		return v.Revision, err
	}
	digest := sha256.New()
	for _, c := range slices.SortedStableFunc(slices.Values(v.changes), func(a, b change) int { return cmp.Compare(a.path, b.path) }) {
		fmt.Fprintln(digest, c.path, c.deleted, c.submodule, c.sum) // in an order that staging does not change
		v.Changed = append(v.Changed, c.path)
	}
	v.Digest = fmt.Sprintf("%.4x", digest.Sum(nil))
	return v.Revision, nil
}

// A snapshot is a Revision that is being read from the working tree.
type snapshot struct {
	Revision
	own               Filter
	ignoredSubmodules string // as git status takes it
	heldBytes         int
}

// mostHeld bounds the changed files that are kept in memory, so that they may change again before they are built.
const mostHeld = 64 << 20

// addChanges adds those of the repository at a path: the root, or a submodule.
func (v *snapshot) addChanges(ctx context.Context, within string) error {
	entries, err := v.Repo.sub(within).status(ctx, v.own, "--untracked-files=all", "--ignore-submodules="+v.ignoredSubmodules)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if strings.Contains(e.state, "D") {
			v.changes = append(v.changes, change{path: path.Join(within, e.path), deleted: true})
		}
	}
	for _, e := range entries {
		if strings.HasSuffix(e.state, "D") || e.state == "D " {
			continue
		}
		if err := v.addChange(ctx, path.Join(within, e.path), e.state == "??"); err != nil {
			return err
		}
	}
	return nil
}

func (v *snapshot) addChange(ctx context.Context, name string, untracked bool) error {
	info, err := os.Lstat(filepath.Join(v.Repo.Root, name))
	c := change{path: name}
	switch {
	case err != nil:
		return err
	case untracked && (info.IsDir() || info.Size() > mostUntracked):
		v.LeftOut = append(v.LeftOut, name)
		return nil
	case info.IsDir() && !v.Repo.sub(name).isCheckedOut():
		return fmt.Errorf("the submodule %s has a change, and is not checked out: run git submodule update --init", name)
	case info.IsDir():
		c.submodule, err = v.Repo.sub(name).resolveOne(ctx, "HEAD")
		v.changes = append(v.changes, c)
		return cmp.Or(err, v.addChanges(ctx, name))
	}
	file, err := v.Repo.readFile(name)
	c.sum = file.sum()
	if v.heldBytes+len(file.content) <= mostHeld {
		v.heldBytes += len(file.content)
		c.held = &file
	}
	v.changes = append(v.changes, c)
	return err
}

func (r Repo) sub(path string) Repo { return Repo{filepath.Join(r.Root, path)} }

func (r Repo) isCheckedOut() bool {
	_, err := os.Stat(filepath.Join(r.Root, ".git"))
	return err == nil
}

// A file is one of the working tree, as git would keep it.
type file struct {
	mode    fs.FileMode
	content []byte // of a link, its target
}

func (r Repo) readFile(name string) (f file, err error) {
	name = filepath.Join(r.Root, name)
	info, err := os.Lstat(name)
	if err != nil {
		return f, err
	}
	f.mode = info.Mode()
	if f.mode&fs.ModeSymlink != 0 {
		target, err := os.Readlink(name)
		f.content = []byte(target)
		return f, err
	}
	f.content, err = os.ReadFile(name)
	return f, err
}

func (f file) sum() string { return fmt.Sprintf("%v %x", f.mode, sha256.Sum256(f.content)) }
