// Package launch starts a shell command, keeps its output, and stops all that it has started.
// That also happens when this process dies, even of a kill.
//
// On Linux "all" is every descendant, whatever group or session it moves to. On other Unix
// systems it is the command's process group, and on Windows its job object. What another
// program starts on the command's behalf, as Docker's daemon does, is out of reach.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/internal/git"
)

// Grace is how long a process gets to end after SIGTERM, before it is killed.
const Grace = 15 * time.Second

// pollEvery is the pause between two looks at processes that are ending.
const pollEvery = 20 * time.Millisecond

// A Group is a running command, with all that it has started.
type Group struct {
	stop, hurry func()

	ended chan struct{}
	exit  Exit // set before ended is closed

	gone chan struct{}
	err  error // set before gone is closed
}

// An Exit says how a command's shell ended.
type Exit struct {
	OK   bool
	Text string // such as "exit status 3"
}

var success = Exit{OK: true, Text: "exit status 0"}

// A Command is a line for the system's shell.
type Command struct {
	Text string
	Dir  string // the tree of a revision to run in; empty for the working folder

	// EndsWithShell says that it is done when its shell is, whatever that leaves running.
	EndsWithShell bool
}

// environ keeps git, within a revision's tree, away from the user's repository.
func (c Command) environ() []string {
	if c.Dir == "" {
		return os.Environ()
	}
	return append(git.Environ(), "PWD="+c.Dir)
}

// Start runs command, and copies all its output to log.
// Call Stop in the end, even if the command has ended.
func Start(command Command, log io.Writer) (*Group, error) { return start(command, log, Grace) }

func start(command Command, log io.Writer, grace time.Duration) (*Group, error) {
	output, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	shell, err := startShell(command, writer, grace)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start a shell: %w", err), output.Close())
	}
	drained := make(chan struct{})
	go func() {
		_, _ = io.Copy(log, output) // an error ends the output too
		close(drained)
	}()
	var overdue atomic.Bool
	stop := func() {
		time.AfterFunc(grace, func() { overdue.Store(true) })
		shell.stop()
	}
	g := &Group{stop: sync.OnceFunc(stop), hurry: shell.hurry, ended: make(chan struct{}), gone: make(chan struct{})}
	go func() {
		g.exit = shell.awaitEnd()
		close(g.ended)
		g.err = shell.awaitGone()
		outlasted := overdue.Load()
		giveUp := time.AfterFunc(2*time.Second, func() { _ = output.Close() }) // a process out of reach may hold it open
		<-drained
		giveUp.Stop()
		_ = output.Close() // it was only read
		if outlasted {
			fmt.Fprintf(log, "\n== it took over %v to stop; a process that takes so long is killed\n", grace)
		}
		close(g.gone)
	}()
	return g, nil
}

// Ended is closed when the shell has failed, or when all processes have ended. A shell
// that succeeds may have left a server running in the background.
func (g *Group) Ended() <-chan struct{} { return g.ended }

// Exit says how the shell ended. Call it after Ended.
func (g *Group) Exit() Exit { return g.exit }

// Stop asks the processes to end, and returns at once. Those that outlast their Grace are killed.
func (g *Group) Stop() { g.stop() }

// Hurry cuts what is left of the Grace to a second. Call it after Stop.
func (g *Group) Hurry() { g.hurry() }

// Wait returns when all processes have gone and their output is in the log, or when ctx ends.
// Its error names any process that could not be stopped.
func (g *Group) Wait(ctx context.Context) error {
	select {
	case <-g.gone:
		return g.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
