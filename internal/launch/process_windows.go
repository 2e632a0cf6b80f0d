package launch

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// system holds a job, whose processes Windows ends when its last handle closes.
type system struct{ job windows.Handle }

func start(command string, output *os.File) (*exec.Cmd, *system, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, nil, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	cmd := exec.Command("cmd")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /s /c "` + command + `"`}
	cmd.Stdout, cmd.Stderr = output, output
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, nil, errors.Join(err, windows.CloseHandle(job))
	}
	var assignErr error
	err = cmd.Process.WithHandle(func(handle uintptr) { assignErr = windows.AssignProcessToJobObject(job, windows.Handle(handle)) })
	if err := errors.Join(err, assignErr); err != nil {
		return nil, nil, errors.Join(err, cmd.Process.Kill(), windows.CloseHandle(job))
	}
	return cmd, &system{job}, nil
}

// interrupt has no gentler way here.
func (s *system) interrupt() { _ = windows.TerminateJobObject(s.job, 1) }

func (s *system) kill() { _ = windows.CloseHandle(s.job) }
