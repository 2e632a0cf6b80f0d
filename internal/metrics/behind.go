package metrics

import (
	"slices"

	"github.com/tarebench/tare/internal/remark"
)

// backlog warns if the server fell behind the rate of the latest round.
func (l *Load) backlog() remark.List {
	if l.cfg.Serving.Rate <= 0 || l.IsStep {
		return remark.List{}
	}
	succeeded := float64(l.requests.OK) / float64(l.requests.Scheduled)
	firstTurns := slices.DeleteFunc(slices.Clone(l.served[l.lastRound:]), func(r served) bool { return r.later })
	return backlogRemarks(firstTurns, l.cfg.Serving.Rate*l.Share*succeeded)
}
