package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tarebench/tare/fidelity/report"
)

// A workshop is a folder with the programs that are measured.
type workshop struct {
	dir  string
	tare string
}

// newWorkshop builds tare, unless it is given one.
func newWorkshop(tare string) workshop {
	dir, err := os.MkdirTemp("", "tare-bench")
	must(err)
	const module = "github.com/tarebench/tare"
	must(command("go", "build", "-o", dir, module+"/cmd/tare", module+"/internal/selftest/bench/limit").Run())
	if tare == "" {
		tare = filepath.Join(dir, "tare")
	}
	return workshop{dir, tare}
}

func command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// A served run is one of tare run serving, against a tare mock of its own. Neither is pinned.
type served struct {
	*report.Report
	client, mock *os.ProcessState
}

func cpuOf(p *os.ProcessState) time.Duration { return p.UserTime() + p.SystemTime() }

func (s served) peakBytes() float64 {
	return 1024 * float64(s.client.SysUsage().(*syscall.Rusage).Maxrss)
}

// serve takes settings of the group serving, each as name=value.
func (w workshop) serve(settings ...string) served {
	mock := command(w.tare, "mock", "--addr=127.0.0.1:0")
	stdout, err := mock.StdoutPipe()
	must(err)
	must(mock.Start())
	lines := bufio.NewReader(stdout)
	var url string
	_, err = fmt.Fscanf(lines, "mocks: %s\n", &url)
	must(err)

	results, err := os.MkdirTemp(w.dir, "results")
	must(err)
	defer os.RemoveAll(results)
	args := []string{"run", "serving", "--url", url, "--output_dir", results, "--baseline_dir", results, "--serving.output_tokens=100"}
	for _, s := range settings {
		args = append(args, "--serving."+s)
	}
	run := command(w.tare, args...)
	run.Dir, run.Stderr = w.dir, nil
	if text, err := run.CombinedOutput(); err != nil {
		must(fmt.Errorf("%v: %w\n%s", settings, err, text))
	}
	must(mock.Process.Signal(os.Interrupt))
	_, err = io.Copy(io.Discard, lines)
	must(err)
	must(mock.Wait())

	reports, err := report.ReadAll(results)
	must(err)
	return served{reports[0], run.ProcessState, mock.ProcessState}
}
