package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/perf/benchfmt"

	"github.com/tarebench/tare/fidelity/report"
)

// A cost is the CPU time that one chunk takes on each side.
type cost struct{ client, server time.Duration }

func (c cost) values() []benchfmt.Value {
	return []benchfmt.Value{{Value: float64(c.client), Unit: "client-ns/chunk"}, {Value: float64(c.server), Unit: "server-ns/chunk"}}
}

func compareCosts(out *benchfmt.Writer, streams []int, count int) {
	dir, err := os.MkdirTemp("", "tare-bench")
	must(err)
	defer os.RemoveAll(dir)
	const module = "github.com/tarebench/tare"
	must(command("go", "build", "-o", dir, module+"/cmd/tare", module+"/internal/selftest/bench/limit").Run())

	for round := range count {
		for _, n := range streams {
			var tare, limit cost
			inTurn(round, func() { tare = costOfTare(dir, n) }, func() { limit = costOfLimit(dir, n) })
			write(out, fmt.Sprintf("Cost/streams=%d/design=tare", n), tare.values())
			write(out, fmt.Sprintf("Cost/streams=%d/design=limit", n), limit.values())
			write(out, fmt.Sprintf("CostOverLimit/streams=%d", n), []benchfmt.Value{
				{Value: float64(tare.client) / float64(limit.client), Unit: "client-ratio"},
				{Value: float64(tare.server) / float64(limit.server), Unit: "server-ratio"},
			})
		}
	}
}

func command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func costOfLimit(dir string, streams int) cost {
	line, err := command(filepath.Join(dir, "limit"), "-c", strconv.Itoa(streams)).Output()
	must(err)
	var client, server float64
	_, err = fmt.Sscanf(string(line), "streams %d: client %f us/chunk, server %f us/chunk", &streams, &client, &server)
	must(err)
	return cost{time.Duration(client * float64(time.Microsecond)), time.Duration(server * float64(time.Microsecond))}
}

// costOfTare divides all the CPU time of both processes, with their start, warm-up and reports, by the measured chunks.
func costOfTare(dir string, streams int) cost {
	mock := command(filepath.Join(dir, "tare"), "mock", "--addr=127.0.0.1:0")
	stdout, err := mock.StdoutPipe()
	must(err)
	must(mock.Start())
	lines := bufio.NewReader(stdout)
	var url string
	_, err = fmt.Fscanf(lines, "mocks: %s\n", &url)
	must(err)

	results, err := os.MkdirTemp(dir, "results")
	must(err)
	run := command(filepath.Join(dir, "tare"), "run", "serving", "--url", url, "--output_dir", results, "--baseline_dir", results,
		"--serving.concurrency", strconv.Itoa(streams), "--serving.num_requests", strconv.Itoa(requestsPerStream*streams), "--serving.output_tokens", "100")
	must(run.Run())
	must(mock.Process.Signal(os.Interrupt))
	_, err = io.Copy(io.Discard, lines)
	must(err)
	must(mock.Wait())

	reports, err := report.ReadAll(results)
	must(err)
	if len(reports) != 1 || reports[0].Requests.Failed > 0 {
		log.Fatalf("the run at %d streams did not give one report without failures", streams)
	}
	perChunk := func(p *os.ProcessState) time.Duration {
		return (p.UserTime() + p.SystemTime()) / time.Duration(reports[0].Totals.Chunks)
	}
	return cost{perChunk(run.ProcessState), perChunk(mock.ProcessState)}
}
