//go:build unix

package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A shell runs under a supervisor, which is this program started again.
type shell struct {
	supervisor *exec.Cmd
	lifeline   io.WriteCloser // a byte asks for a stop, and its end says that this process has died, or cannot wait
	replyPipe  *os.File
	replies    *json.Decoder
}

func startShell(command Command, output *os.File, grace time.Duration) (*shell, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	replyPipe, replyWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer replyWriter.Close()
	cmd := exec.Command(self)
	cmd.Args = []string{"launch-supervisor"} // so that a kill of this program by its name spares it
	cmd.Env = append(command.environ(), commandEnv+"="+command.Text, dirEnv+"="+command.Dir,
		endsEnv+"="+strconv.FormatBool(command.EndsWithShell), graceEnv+"="+grace.String())
	cmd.ExtraFiles = []*os.File{output, replyWriter} // not standard output, where other packages may print as they start
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, replyPipe.Close())
	}
	return &shell{supervisor: cmd, lifeline: lifeline, replyPipe: replyPipe, replies: json.NewDecoder(replyPipe)}, nil
}

func (s *shell) stop() { _, _ = s.lifeline.Write([]byte{0}) } // it fails once the supervisor has ended

func (s *shell) hurry() { _ = s.lifeline.Close() } // likewise

func (s *shell) awaitEnd() Exit {
	var exit Exit
	if err := s.replies.Decode(&exit); err != nil {
		return Exit{Text: "its supervisor was lost"}
	}
	return exit
}

func (s *shell) awaitGone() error {
	defer s.replyPipe.Close()
	var left []string
	replyErr := s.replies.Decode(&left)
	_ = s.supervisor.Wait() // its state is shown below if it matters
	switch {
	case replyErr != nil:
		return fmt.Errorf("the process that watched over it ended first (%v), so it may still run", s.supervisor.ProcessState)
	case len(left) > 0:
		return fmt.Errorf("a kill did not end %s", strings.Join(left, ", "))
	}
	return nil
}
