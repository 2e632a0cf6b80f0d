// Package testsupport lets tare's own tests use tare as a user does: through the
// test binary of package fidelity, and the tare command.
package testsupport

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
)

// A User has a working folder outside any module, so that the default output and
// baseline folders are their own.
type User struct {
	Dir string
	Env []string // for every command, after a clean environment

	t *testing.T
}

// NewUser returns a User with an empty folder.
func NewUser(t *testing.T) *User {
	dir := t.TempDir()
	return &User{Dir: dir, Env: []string{host.LockEnv + "=" + filepath.Join(t.TempDir(), "lock")}, t: t}
}

const commandLimit = 9 * time.Minute

// Command returns a command in u's folder, which is killed if it outlives the test.
func (u *User) Command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.t.Context(), commandLimit)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = u.Dir, append(CleanEnv(), u.Env...), 5*time.Second
	return cmd
}

// TestCommand returns the command that runs the tests that match pattern. Each
// setting is written name=value, or name alone for one that is on or off.
func (u *User) TestCommand(pattern string, settings ...string) *exec.Cmd {
	args := []string{"-test.v", "-test.timeout=8m", "-test.run=" + pattern}
	for _, s := range settings {
		if !strings.HasPrefix(s, "-") {
			s = "-tare." + s
		}
		args = append(args, s)
	}
	return u.Command(FidelityBinary(u.t), args...)
}

// A Result is how a command ended.
type Result struct {
	Status  int
	Output  string           // standard output and error
	Reports []*report.Report // those that it added to the default output folder, oldest first

	user *User
}

// Test runs TestCommand to its end.
func (u *User) Test(pattern string, settings ...string) Result {
	u.t.Helper()
	return u.Run(u.TestCommand(pattern, settings...))
}

// Tare runs the tare command to its end.
func (u *User) Tare(args ...string) Result {
	u.t.Helper()
	return u.Run(u.Command(TareBinary(u.t), args...))
}

// Run runs cmd to its end.
func (u *User) Run(cmd *exec.Cmd) Result {
	u.t.Helper()
	return u.Start(cmd)()
}

// Start starts cmd, and returns the function that waits for it.
func (u *User) Start(cmd *exec.Cmd) (wait func() Result) {
	u.t.Helper()
	before, _ := report.ReadAll(u.OutputDir()) // there may be no folder yet
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	require.NoError(u.t, cmd.Start())
	return func() Result {
		u.t.Helper()
		if err := cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
			require.NoError(u.t, err, out.String())
		}
		after, _ := report.ReadAll(u.OutputDir()) // as above
		added := slices.DeleteFunc(after, func(r *report.Report) bool {
			return slices.ContainsFunc(before, func(old *report.Report) bool { return old.Dir == r.Dir })
		})
		return Result{Status: cmd.ProcessState.ExitCode(), Output: out.String(), Reports: added, user: u}
	}
}

// OutputDir returns u's default output folder.
func (u *User) OutputDir() string { return filepath.Join(u.Dir, "tare-report") }

// Report returns the run's only report.
func (r Result) Report() *report.Report {
	r.user.t.Helper()
	require.Len(r.user.t, r.Reports, 1, r.Output)
	return r.Reports[0]
}

// Lines returns the requests.jsonl that goes with one of the run's reports.
func (r Result) Lines(of *report.Report) (lines []metrics.Line) {
	r.user.t.Helper()
	f, err := os.Open(filepath.Join(r.user.OutputDir(), of.Dir, "requests.jsonl"))
	require.NoError(r.user.t, err)
	defer f.Close()
	require.NoError(r.user.t, metrics.Read(f, func(l *metrics.Line) error { lines = append(lines, *l); return nil }))
	return lines
}
