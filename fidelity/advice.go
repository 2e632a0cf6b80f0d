package fidelity

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
)

// advice says what to try after a failed gate.
func advice(g report.Gate, w workload) remark.Advice {
	switch {
	case g.Blames == blamesHost:
		return remark.Rerun("run it again when the machine is quieter, or on one with CPUs of its own")
	case g.Metric == clockFault:
		return remark.Rerun("try stamps that do not depend on the wall clock", remark.Setting{Name: "clock", Value: "portable"})
	case g.Metric == unpaired || g.Value == nil:
		return remark.Rerun("see the errors in requests.jsonl, check that the client and any gateway pass on X-Tare-Request-Id, and then")
	case g.Stage == stageWorkers && w.Workers > 0:
		return remark.Rerun("give every stream a worker", remark.Setting{Name: "workers", Value: "0"})
	case w.Via != "" && isDelivery(g):
		return remark.Rerun("turn off the gateway's buffering, compression and rate limits for streams, and then")
	case w.Rate > 0:
		return remark.Rerun("try a lower rate", remark.Setting{Name: "rate", Value: strconv.FormatFloat(w.Rate/2, 'g', -1, 64)})
	}
	return remark.Rerun("try a lighter load, or find the most that this machine can take with TARE_CAPACITY=1",
		remark.Setting{Name: "concurrency", Value: strconv.Itoa(max(w.streams()/2, 1))})
}

// failedGates lists the gates that failed, with their figures.
func failedGates(gates []report.Gate) string {
	var failed []string
	for _, g := range gates {
		if g.Result == report.Fail && g.Value != nil {
			failed = append(failed, fmt.Sprintf("%s %.3g", g.Metric, *g.Value))
		}
	}
	return strings.Join(failed, ", ")
}
