// Package launch runs a shell command in a group of processes that ends when this
// process does, however that happens.
package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// stopGrace is how long a group gets to end by itself before it is killed.
const stopGrace = 15 * time.Second

// A Group is a running command, with all that it has started.
type Group struct {
	system *system

	output  *os.File
	drained chan struct{} // closed once no process holds the output open
	exited  chan struct{} // closed once the shell has ended
	status  error         // of the shell

	ended chan struct{}
	stop  func()
}

// Start runs command with the system's shell, and copies all its output to log.
func Start(command string, log io.Writer) (*Group, error) {
	output, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	g := &Group{output: output, drained: make(chan struct{}), exited: make(chan struct{}), ended: make(chan struct{})}
	g.stop = sync.OnceFunc(g.terminate)
	cmd, system, err := start(command, writer)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start a shell: %w", err), output.Close())
	}
	g.system = system
	go func() {
		_, _ = io.Copy(log, output) // an error ends the output too
		close(g.drained)
	}()
	go func() {
		g.status = cmd.Wait()
		close(g.exited)
		if g.status == nil {
			<-g.drained // it may have left the server running in the background
		}
		close(g.ended)
	}()
	return g, nil
}

// Ended is closed when the command has failed, or when all of its processes have ended.
func (g *Group) Ended() <-chan struct{} { return g.ended }

// Status says how the command ended. Call it after Ended.
func (g *Group) Status() string {
	if g.status == nil {
		return "exit status 0"
	}
	return g.status.Error()
}

// Stop asks the group to end, kills what is left after a while, and returns when it is gone.
func (g *Group) Stop() { g.stop() }

func (g *Group) terminate() {
	g.system.interrupt()
	g.awaitEnd(stopGrace)
	g.system.kill()
	g.awaitEnd(5 * time.Second)
	_ = g.output.Close() // a process that has left the group may hold it open
	<-g.drained
}

func (g *Group) awaitEnd(limit time.Duration) {
	giveUp := time.After(limit)
	for _, done := range []<-chan struct{}{g.exited, g.drained} {
		select {
		case <-done:
		case <-giveUp:
			return
		}
	}
}
