package fidelity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/tell"
)

// advice says what to try after the failed gates of r.
func advice(r *report.Report, w workload) (next []string) {
	lighter := fmt.Sprintf("concurrency=%d", max(w.streams()/2, 1))
	for _, g := range r.Gates {
		if g.Result != report.Fail {
			continue
		}
		var line string
		switch {
		case g.Blames == blamesHost:
			line = tell.Rerun("run it again when the machine is quieter, or on one with CPUs of its own")
		case g.Metric == clockFault:
			line = tell.Rerun("try stamps that do not depend on the wall clock", "clock=portable")
		case g.Metric == unpaired || g.Value == nil:
			line = tell.Rerun("see the errors in requests.jsonl, check that the client and any gateway pass on X-Tare-Request-Id, and then")
		case g.Stage == stageWorkers && w.Workers > 0:
			line = tell.Rerun("give every stream a worker", "workers=0")
		case strings.HasSuffix(g.Stage, "gateway"):
			line = tell.Rerun("turn off the gateway's buffering, compression and rate limits for streams, and then")
		default:
			line = tell.Rerun("try a lighter load, or find the most that this machine can take with TARE_CAPACITY=1", lighter)
		}
		if !slices.Contains(next, line) {
			next = append(next, line)
		}
	}
	return next
}

// failedGates lists the gates of r that failed, with their figures.
func failedGates(r *report.Report) string {
	var failed []string
	for _, g := range r.Gates {
		if g.Result == report.Fail && g.Value != nil {
			failed = append(failed, fmt.Sprintf("%s %.3g", g.Metric, *g.Value))
		}
	}
	return strings.Join(failed, ", ")
}
