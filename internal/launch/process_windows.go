package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A shell runs in a job, whose processes Windows ends when its last handle closes.
type shell struct {
	cmd     *exec.Cmd
	job     windows.Handle
	stopped chan struct{}
	grace   time.Duration
	isTask  bool // as Command.EndsWithShell

	// accounts is a JOBOBJECT_BASIC_ACCOUNTING_INFORMATION. On a stack it could move while Windows fills it.
	accounts struct {
		times                             [4]int64
		pageFaults, total, active, killed uint32
	}
}

func startShell(command Command, output *os.File, grace time.Duration) (*shell, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	cmd := exec.Command("cmd")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /s /c "` + command.Text + `"`}
	cmd.Dir, cmd.Env = command.Dir, command.environ()
	cmd.Stdout, cmd.Stderr = output, output
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, windows.CloseHandle(job))
	}
	var assignErr error
	err = cmd.Process.WithHandle(func(handle uintptr) { assignErr = windows.AssignProcessToJobObject(job, windows.Handle(handle)) })
	if err := errors.Join(err, assignErr); err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), windows.CloseHandle(job))
	}
	return &shell{cmd: cmd, job: job, stopped: make(chan struct{}), grace: grace, isTask: command.EndsWithShell}, nil
}

// stop has no gentler way here. A failure shows in the job's not emptying.
func (s *shell) stop() {
	_ = windows.TerminateJobObject(s.job, 1)
	close(s.stopped)
}

func (s *shell) hurry() {} // there is no grace

func (s *shell) awaitEnd() Exit {
	if err := s.cmd.Wait(); err != nil {
		return Exit{Text: err.Error()}
	}
	if !s.isTask {
		s.awaitEmpty(s.stopped)
	}
	return success
}

func (s *shell) awaitGone() error {
	<-s.stopped // which needs the handle
	giveUp, cancel := context.WithTimeout(context.Background(), s.grace)
	defer cancel()
	left := s.awaitEmpty(giveUp.Done())
	_ = windows.CloseHandle(s.job) // it is open
	if left > 0 {
		return fmt.Errorf("a kill did not end %d processes of the job of process %d", left, s.cmd.Process.Pid)
	}
	return nil
}

// awaitEmpty returns how many processes the job still has.
func (s *shell) awaitEmpty(giveUp <-chan struct{}) uint32 {
	accounts := &s.accounts
	for {
		err := windows.QueryInformationJobObject(s.job, windows.JobObjectBasicAccountingInformation, uintptr(unsafe.Pointer(accounts)), uint32(unsafe.Sizeof(*accounts)), nil)
		if err == nil && accounts.active == 0 {
			return 0
		}
		select {
		case <-giveUp:
			return max(accounts.active, 1)
		case <-time.After(pollEvery):
		}
	}
}
