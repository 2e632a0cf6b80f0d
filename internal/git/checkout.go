package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Checkout writes v, with its submodules, to a folder that does not exist. That becomes a repository of its own,
// which borrows the user's objects, so that a build can ask git for its version.
func (v Revision) Checkout(ctx context.Context, dir string) error {
	if v.Digest != "" && v.changes == nil {
		return errors.New("it had uncommitted changes, and no build of them is kept")
	}
	if err := v.Repo.checkout(ctx, v.Commit, dir); err != nil {
		return err
	}
	tree, err := os.OpenRoot(dir) // so that no link leads a write out of it
	if err != nil {
		return err
	}
	defer tree.Close()
	for _, c := range v.changes {
		if err := v.apply(ctx, c, tree); err != nil {
			return fmt.Errorf("%s: %w", c.path, err)
		}
	}
	return nil
}

func (v Revision) apply(ctx context.Context, c change, tree *os.Root) error {
	if err := tree.RemoveAll(c.path); err != nil || c.deleted {
		return err
	}
	if err := tree.MkdirAll(filepath.Dir(c.path), 0o777); err != nil {
		return err
	}
	if c.submodule != "" {
		return v.Repo.sub(c.path).checkout(ctx, c.submodule, filepath.Join(tree.Name(), c.path))
	}
	f := c.held
	if f == nil {
		now, err := v.Repo.readFile(c.path)
		if err != nil || now.sum() != c.sum {
			return cmp.Or(err, errors.New("it has changed since the run began; if it is no source, have git ignore it"))
		}
		f = &now
	}
	if f.mode&fs.ModeSymlink != 0 {
		return tree.Symlink(string(f.content), c.path)
	}
	return tree.WriteFile(c.path, f.content, f.mode)
}

func (r Repo) checkout(ctx context.Context, commit, dir string) error {
	if err := r.lend(ctx, commit, dir); err != nil {
		return err
	}
	// The user's repository writes the files, since it has the filters, such as that of LFS, and can fetch what a partial clone lacks.
	cmd := r.command(ctx, "--work-tree", dir, "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false",
		"-c", "core.hooksPath="+os.DevNull, "read-tree", "-u", "--reset", "--no-recurse-submodules", commit)
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+filepath.Join(dir, ".git", "index"))
	if _, err := run(cmd); err != nil {
		return err
	}
	list, err := r.output(ctx, "ls-tree", "-r", "-z", commit)
	for _, line := range records(list) {
		if link, isSubmodule := strings.CutPrefix(line, "160000 commit "); isSubmodule && err == nil {
			hash, path, _ := strings.Cut(link, "\t")
			err = r.checkoutSubmodule(ctx, hash, path, Repo{dir})
		}
	}
	return err
}

// lend makes a repository with no files that has r's objects and tags, and its HEAD at a commit.
func (r Repo) lend(ctx context.Context, commit, dir string) error {
	facts, err := r.output(ctx, "rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return err
	}
	format, from, _ := strings.Cut(facts, "\n")
	tags, err := r.output(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
	if err != nil {
		return err
	}
	if _, err := r.output(ctx, "init", "--quiet", "--template=", "--object-format="+format, dir); err != nil {
		return err
	}
	shallow, _ := os.ReadFile(filepath.Join(from, "shallow")) // a whole clone has none
	for name, text := range map[string]string{"HEAD": commit, "objects/info/alternates": filepath.Join(from, "objects"), "packed-refs": tags, "shallow": string(shallow)} {
		if text != "" {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, ".git", name), []byte(strings.TrimSpace(text)+"\n"), 0o666))
		}
	}
	return err
}

// checkoutSubmodule takes a commit from the user's copy of a submodule, and fetches it only if that lacks it.
func (r Repo) checkoutSubmodule(ctx context.Context, commit, path string, tree Repo) error {
	if r.sub(path).isCheckedOut() {
		if _, err := r.sub(path).output(ctx, "cat-file", "-e", commit); err == nil {
			return r.sub(path).checkout(ctx, commit, filepath.Join(tree.Root, path))
		}
	}
	named, _ := tree.output(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	if !slices.ContainsFunc(records(named), func(pair string) bool { return strings.HasSuffix(pair, "\n"+path) }) {
		return nil // a repository that was added by mistake, which git leaves empty too
	}
	origin, _ := r.output(ctx, "config", "remote.origin.url") // relative URLs start there, or else at the root
	args := []string{"-c", "remote.origin.url=" + cmp.Or(origin, r.Root)}
	own, _ := r.output(ctx, "config", "-z", "--get-regexp", `^(submodule\..*\.(url|update)|(protocol|url|credential)\..*)$`)
	for _, pair := range records(own) {
		args = append(args, "-c", strings.Replace(pair, "\n", "=", 1))
	}
	if _, err := tree.output(ctx, append(args, "--literal-pathspecs", "submodule", "--quiet", "update", "--init", "--recursive", "--", path)...); err != nil {
		return fmt.Errorf("the submodule %s lacks the commit %s here, and it could not be fetched: fetch it there, or set its update to none in git config; %w", path, Short(commit), err)
	}
	return nil
}
