// Package git reads a user's repository with the git command, and copies revisions out of it. It
// changes nothing there: no file, index, branch or setting.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/secret"
)

// A Repo is a repository with a working tree.
type Repo struct{ Root string }

// Open returns the repository that holds a folder.
func Open(ctx context.Context, dir string) (Repo, error) {
	root, err := Repo{dir}.output(ctx, "rev-parse", "--show-toplevel")
	return Repo{root}, err
}

// Environ returns the environment, less what a hook or git bisect run sets to point git at the user's repository.
func Environ() []string {
	local := []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(local, name)
	})
}

func (r Repo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = r.Root
	cmd.Env = append(Environ(), "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0") // or git status would rewrite the index
	return cmd
}

// run returns what cmd prints. Its error has git's own words.
func run(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err == nil {
		return string(out), nil
	}
	words := strings.Join(strings.Fields(stderr.String()), " ")
	words = secret.NewHider(secret.Sources{Commands: []string{words}}.Find()).Hide(words) // a remote's URL may hold a token
	return "", fmt.Errorf("git: %s", escape.Cut(cmp.Or(words, err.Error()), 600))
}

// output is run, without the last line break.
func (r Repo) output(ctx context.Context, args ...string) (string, error) {
	out, err := run(r.command(ctx, args...))
	return strings.TrimSuffix(out, "\n"), err
}

// records splits what git prints under -z.
func records(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// Resolve returns the full hash of the commit that git knows by a name. A...B is the merge base, and either may be left
// out for HEAD. A branch that only origin has, as in a CI job's checkout, is found there.
func (r Repo) Resolve(ctx context.Context, name string) (string, error) {
	left, right, isBase := strings.Cut(name, "...")
	if !isBase {
		return r.resolveOne(ctx, name)
	}
	a, errA := r.resolveOne(ctx, cmp.Or(left, "HEAD"))
	b, errB := r.resolveOne(ctx, cmp.Or(right, "HEAD"))
	if err := cmp.Or(errA, errB); err != nil {
		return "", err
	}
	base, err := r.output(ctx, "merge-base", a, b)
	if err != nil {
		return "", r.lacks(ctx, fmt.Sprintf("%q and %q have no commit in common", cmp.Or(left, "HEAD"), cmp.Or(right, "HEAD")))
	}
	return base, nil
}

func (r Repo) resolveOne(ctx context.Context, name string) (string, error) {
	if strings.Contains(name, "..") || strings.HasPrefix(name, "^") {
		return "", fmt.Errorf("%q is a range, and one commit is wanted: main is a branch's newest, and main... where HEAD left it", name)
	}
	for _, spelling := range []string{name, "refs/remotes/origin/" + name} {
		hash, err := r.output(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", spelling+"^{commit}")
		if err == nil {
			return hash, nil
		}
		if strings.HasPrefix(name, "HEAD") { // origin's HEAD is another commit
			break
		}
	}
	return "", r.lacks(ctx, fmt.Sprintf("git knows no commit %q in %s", name, r.Root))
}

// lacks returns an error that something is not in the history, with advice if that is cut short.
func (r Repo) lacks(ctx context.Context, what string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if shallow, _ := r.output(ctx, "rev-parse", "--is-shallow-repository"); shallow == "true" {
		what += "; this is a shallow clone: run git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*', or give actions/checkout fetch-depth: 0"
	}
	return errors.New(what)
}

// Files returns the content of each file under a folder at a commit, by its path from the root.
func (r Repo) Files(ctx context.Context, commit, dir string, wanted func(path string) bool) (map[string]string, error) {
	list, err := r.output(ctx, "--literal-pathspecs", "ls-tree", "-r", "-z", "--name-only", commit, "--", dir)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, path := range records(list) {
		if !wanted(path) {
			continue
		}
		files[path], err = run(r.command(ctx, "cat-file", "blob", commit+":"+path))
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
