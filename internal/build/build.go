// Package build makes a tree of a revision, runs the user's build command in it, and keeps it for later runs.
package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/launch"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/settings"
)

// A Tree is a revision that is ready to be started.
type Tree struct {
	git.Revision
	Dir string
}

// Fill puts the revision's hash in a command.
func (t Tree) Fill(command string) string {
	return strings.ReplaceAll(command, settings.RevisionMark, t.Commit)
}

// failures holds the error of each tree that could not be made, so that the next check of this process need not wait for it.
// No file does, since its cause may pass.
var failures sync.Map

// Make returns the tree in which command has built a revision, and builds it first unless one is kept. An empty
// command builds nothing. After an error no tree is left.
func Make(ctx context.Context, revision git.Revision, command string, log *launch.Log) (Tree, error) {
	dir, err := place(revision, command)
	if err != nil {
		return Tree{}, err
	}
	tree := Tree{revision, dir}
	if failure, failed := failures.Load(dir); failed {
		return tree, failure.(error)
	}
	lock := flock.New(lockOf(dir))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return tree, cmp.Or(context.Cause(ctx), err)
	}
	if markUsed(dir) {
		return tree, nil
	}

	prune(dir)
	progress.Begin(ctx, "building "+revision.Label(), 0)
	err = tree.checkOut(ctx)
	began := time.Now()
	if err == nil && command != "" {
		err = tree.build(ctx, command, log)
	}
	if err == nil {
		return tree, markWhole(dir, began)
	}
	if ctx.Err() == nil {
		failures.Store(dir, err)
	}
	return tree, errors.Join(err, os.RemoveAll(dir))
}

// checkOut writes to the tree's final place, since a build may put its own path in what it makes.
func (t Tree) checkOut(ctx context.Context) error {
	if err := os.RemoveAll(t.Dir); err != nil { // what a killed run has left
		return err
	}
	if err := t.Checkout(ctx, t.Dir); err != nil {
		return fmt.Errorf("the revision %s cannot be checked out: %w", t.Label(), cmp.Or(context.Cause(ctx), err))
	}
	return nil
}

func (t Tree) build(ctx context.Context, command string, log *launch.Log) error {
	progress.Say(ctx, fmt.Sprintf("building %s in %s", t.Label(), t.Dir))
	log.Begin("build of " + t.Label())
	defer log.End()
	group, err := launch.Start(launch.Command{Text: t.Fill(command), Dir: t.Dir, EndsWithShell: true}, log)
	if err != nil {
		return err
	}
	select {
	case <-group.Ended():
	case <-ctx.Done():
	}
	group.Stop() // a compiler's daemon too, which would disturb the measurement
	defer context.AfterFunc(ctx, group.Hurry)()
	err = group.Wait(context.WithoutCancel(ctx))
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%w; the build of %s was not done, and is not kept", context.Cause(ctx), t.Label())
	case !group.Exit().OK:
		return fmt.Errorf("the build of %s failed (%s of server.build)%s", t.Label(), group.Exit().Text, log.Ending())
	}
	return err
}
