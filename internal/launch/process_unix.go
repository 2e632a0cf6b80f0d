//go:build unix

package launch

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// watchdogScript leads the group. Its input is a pipe that only this process writes to, so
// the read returns when this process dies, even of a kill.
const watchdogScript = `trap '' TERM INT HUP; echo ready; read _; kill -TERM 0; sleep 1; kill -KILL 0`

// system holds the group's leader, whose life also keeps the group's id from being reused.
type system struct {
	watchdog *exec.Cmd
	lifeline io.Closer
}

func start(command string, output *os.File) (*exec.Cmd, *system, error) {
	s, err := startWatchdog()
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: s.watchdog.Process.Pid}
	if err := cmd.Start(); err != nil {
		s.kill()
		return nil, nil, err
	}
	return cmd, s, nil
}

func startWatchdog() (*system, error) {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript)
	watchdog.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, inErr := watchdog.StdinPipe()
	ready, outErr := watchdog.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, err
	}
	s := &system{watchdog, lifeline}
	if _, err := ready.Read(make([]byte, 1)); err != nil { // by then it ignores signals
		s.kill()
		return nil, err
	}
	return s, nil
}

// The group has its leader until Wait, so a signal to it cannot fail.
func (s *system) interrupt() { _ = syscall.Kill(-s.watchdog.Process.Pid, syscall.SIGTERM) }

func (s *system) kill() {
	_ = syscall.Kill(-s.watchdog.Process.Pid, syscall.SIGKILL)
	_ = s.watchdog.Wait() // it was killed
	_ = s.lifeline.Close()
}
