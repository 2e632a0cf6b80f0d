//go:build unix

package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// These make any program that links this package a supervisor. In a process of its own it
// outlives a kill of its parent, and every child that it reaps is the command's.
const (
	commandEnv = "_TARE_LAUNCH"
	dirEnv     = "_TARE_LAUNCH_DIR"
	endsEnv    = "_TARE_LAUNCH_ENDS_WITH_SHELL"
	graceEnv   = "_TARE_LAUNCH_GRACE"
)

// orphanGrace takes the place of the grace once the parent has died. Nothing then keeps the
// next run from starting.
const orphanGrace = time.Second

func init() {
	text, isSupervisor := os.LookupEnv(commandEnv)
	if !isSupervisor {
		return
	}
	grace, _ := time.ParseDuration(os.Getenv(graceEnv)) // the parent wrote it
	command := Command{Text: text, Dir: os.Getenv(dirEnv), EndsWithShell: os.Getenv(endsEnv) == "true"}
	_ = errors.Join(os.Unsetenv(commandEnv), os.Unsetenv(dirEnv), os.Unsetenv(endsEnv), os.Unsetenv(graceEnv))
	// These are caught, since the command would inherit their being ignored.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	const outputFD, replyFD = 3, 4
	syscall.CloseOnExec(outputFD)
	syscall.CloseOnExec(replyFD)
	supervise(command, grace, os.NewFile(outputFD, "output"), json.NewEncoder(os.NewFile(replyFD, "replies")))
	syscall.Exit(0) // os.Exit would pause under the race detector
}

// A stopper ends the processes of a command. Its methods are called over and over until those have gone.
type stopper interface {
	// terminate sends each signal that is due, and reports whether any process has time left.
	terminate(now time.Time) (patient bool)
	// kill names the processes that it found.
	kill() []string
}

// supervise replies twice: with the Exit of the command, and then with the processes that are left.
// A reply is lost only if the parent has died.
func supervise(command Command, grace time.Duration, output *os.File, replies *json.Encoder) {
	newStopper := adoptOrphans()
	cmd := exec.Command("/bin/sh", "-c", command.Text)
	cmd.Dir = command.Dir
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		_ = replies.Encode(Exit{Text: err.Error()})
		_ = replies.Encode([]string{})
		return
	}
	var once sync.Once
	replyExit := func(exit Exit) { once.Do(func() { _ = replies.Encode(exit) }) }
	gone := make(chan struct{})
	go func() {
		reap(cmd.Process.Pid, func(exit Exit) {
			if !exit.OK || command.EndsWithShell {
				replyExit(exit)
			}
		})
		close(gone)
	}()

	asked, orphaned := watchLifeline()
	var left []string
	select {
	case <-gone:
	case <-asked:
		left = stopAll(newStopper(cmd.Process.Pid, grace), grace, gone, orphaned)
	}
	replyExit(success)
	_ = replies.Encode(left)
}

// reap returns when there is no child left, and the shell's group is empty.
func reap(shell int, ended func(Exit)) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			break
		}
		switch {
		case pid != shell:
		case status.Signaled():
			ended(Exit{Text: "signal: " + status.Signal().String()})
		case status.ExitStatus() != 0:
			ended(Exit{Text: fmt.Sprint("exit status ", status.ExitStatus())})
		default:
			ended(success)
		}
	}
	for !errors.Is(syscall.Kill(-shell, 0), syscall.ESRCH) {
		time.Sleep(pollEvery)
	}
}

// watchLifeline closes asked when the parent asks for a stop or dies, and orphaned a little after it dies.
func watchLifeline() (asked, orphaned chan struct{}) {
	asked = make(chan struct{})
	orphaned = make(chan struct{})
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1)) // a byte, or the end
		close(asked)
		_, _ = os.Stdin.Read(make([]byte, 1)) // the end
		time.Sleep(orphanGrace)
		close(orphaned)
	}()
	return asked, orphaned
}

// stopAll returns the processes that outlast a kill.
func stopAll(s stopper, grace time.Duration, gone, orphaned <-chan struct{}) (left []string) {
	const mostGraces = 3 // a process may have to wait for another, but new ones must not come without end
	killAll := time.Now().Add(mostGraces * grace)
	for time.Now().Before(killAll) && s.terminate(time.Now()) {
		select {
		case <-gone:
			return nil
		case <-orphaned:
			killAll = time.Now()
		case <-time.After(pollEvery):
		}
	}
	giveUp := time.After(Grace) // a driver may take long to free a GPU
	for {
		left = s.kill()
		select {
		case <-gone:
			return nil
		case <-giveUp:
			return left
		case <-time.After(pollEvery):
		}
	}
}

// A groupStopper signals a process group as a whole. An error of a signal shows in the group's staying.
type groupStopper struct {
	id     int
	grace  time.Duration
	killAt time.Time
}

func newGroupStopper(shell int, grace time.Duration) stopper {
	return &groupStopper{id: shell, grace: grace}
}

func (g *groupStopper) terminate(now time.Time) bool {
	if g.killAt.IsZero() {
		_ = syscall.Kill(-g.id, syscall.SIGTERM)
		_ = syscall.Kill(-g.id, syscall.SIGCONT)
		g.killAt = now.Add(g.grace)
	}
	return now.Before(g.killAt)
}

func (g *groupStopper) kill() []string {
	_ = syscall.Kill(-g.id, syscall.SIGKILL)
	return []string{fmt.Sprint("process group ", g.id)}
}
