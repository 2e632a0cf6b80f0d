package metrics

import (
	"fmt"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/stats"
)

// Host returns e as a report shows it, or nil where the system gives no evidence.
func Host(e host.Evidence) *report.Host {
	if e.CPU == 0 && e.Stolen == 0 && e.Throttled == 0 && len(e.Stalls) == 0 {
		return nil
	}
	var total, longest time.Duration
	for _, s := range e.Stalls {
		total += s.To.Sub(s.From)
		longest = max(longest, s.To.Sub(s.From))
	}
	return &report.Host{
		StolenMS: stats.Millis(e.Stolen), ThrottledMS: stats.Millis(e.Throttled), HarnessCPUS: e.CPU.Seconds(),
		Stalls: len(e.Stalls), StalledMS: stats.Millis(total), LongestStallMS: stats.Millis(longest),
	}
}

// HostTroubles names what the host did that could have made a run with these totals late.
func HostTroubles(h *report.Host, totals report.Totals) (troubles []string) {
	if h == nil {
		return nil
	}
	if h.ThrottledMS > 0 {
		troubles = append(troubles, fmt.Sprintf("host: a container's CPU quota throttled the run for %.0f ms", h.ThrottledMS))
	}
	if onePercent := totals.DurationS * 10; h.StolenMS > max(onePercent, 20) {
		troubles = append(troubles, fmt.Sprintf("host: the hypervisor stole %.0f ms of CPU time during the run", h.StolenMS))
	}
	return troubles
}
