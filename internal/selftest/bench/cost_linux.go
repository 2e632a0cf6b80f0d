package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/perf/benchfmt"
)

// A cost is the CPU time that one chunk takes on each side.
type cost struct{ client, server time.Duration }

func (c cost) values() []benchfmt.Value {
	return []benchfmt.Value{{Value: float64(c.client), Unit: "client-ns/chunk"}, {Value: float64(c.server), Unit: "server-ns/chunk"}}
}

// compareCosts takes the limit before tare's pathways in one round, and after them in the next.
func (w workshop) compareCosts(out *benchfmt.Writer, streams []int, pathways []string, count int) {
	for round := range count {
		for _, n := range streams {
			var limit cost
			costs := make([]cost, len(pathways))
			inTurn(round, func() {
				for i, pathway := range pathways {
					costs[i] = w.costOfTare(pathway, n)
				}
			}, func() { limit = w.costOfLimit(n) })
			write(out, fmt.Sprintf("Cost/streams=%d/design=limit", n), limit.values())
			for i, tare := range costs {
				write(out, fmt.Sprintf("Cost/streams=%d/design=tare/pathway=%s", n, pathways[i]), tare.values())
				write(out, fmt.Sprintf("CostOverLimit/streams=%d/pathway=%s", n, pathways[i]), []benchfmt.Value{
					{Value: float64(tare.client) / float64(limit.client), Unit: "client-ratio"},
					{Value: float64(tare.server) / float64(limit.server), Unit: "server-ratio"},
				})
			}
		}
	}
}

func (w workshop) costOfLimit(streams int) cost {
	line, err := command(filepath.Join(w.dir, "limit"), "-c", strconv.Itoa(streams)).Output()
	must(err)
	var client, server float64
	_, err = fmt.Sscanf(string(line), "streams %d: client %f us/chunk, server %f us/chunk", &streams, &client, &server)
	must(err)
	return cost{time.Duration(client * float64(time.Microsecond)), time.Duration(server * float64(time.Microsecond))}
}

// costOfTare divides all the CPU time of both processes, with their start, warm-up and reports, by the measured chunks.
func (w workshop) costOfTare(pathway string, streams int) cost {
	run := w.serve("pathway="+pathway, fmt.Sprint("concurrency=", streams), fmt.Sprint("num_requests=", requestsPerStream*streams))
	chunks := time.Duration(run.Totals.Chunks)
	return cost{cpuOf(run.client) / chunks, cpuOf(run.mock) / chunks}
}
