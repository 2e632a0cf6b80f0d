package metrics

import (
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
)

// leavers holds the requests whose answers ended before their clients were to leave. Once some client has left,
// these are the quickest of their kind, and would make the latencies too low. Their work still counts.
type leavers struct {
	waiting       []clients.Record // to learn whether any client leaves
	untimed, good int
}

func (l *Load) settleLeavers() {
	for i := range l.leavers.waiting {
		rec := &l.leavers.waiting[i]
		if l.requests.Cancelled == 0 {
			l.addLatencies(rec)
			continue
		}
		request := l.servedOf(rec)
		l.windows.outside = append(l.windows.outside, request)
		l.leavers.untimed++
		l.leavers.good += count(request.good)
	}
	l.leavers.waiting = nil
}

// cancelRemarks says where far fewer or far more clients left than the figures can bear.
func (l *Load) cancelRemarks(q report.Requests) (remarks remark.List) {
	switch meant := l.cfg.Serving.CancelFraction * float64(q.Scheduled); {
	case q.Cancelled > 0 && q.OK+q.Failed == l.leavers.untimed:
		remarks.Doubtf("every client left, or was about to, so the run has no latency: lower serving.cancel_fraction")
	case float64(q.Cancelled) < 0.8*meant-2:
		remarks.Warnf("about %.0f clients were to leave, and %d did: the other answers ended within serving.cancel_after_s", meant, q.Cancelled)
	}
	if n := l.leavers.untimed; n > 0 {
		remarks.Notef("%d answers ended before their clients left: they count in the throughput, and in no latency, since they are the quickest of their kind", n)
	}
	return remarks
}
