package fidelity

import (
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/mockserver"
)

// A timeline is one request as both sides saw it.
type timeline struct {
	client *clients.Record
	mock   *mockserver.Record // nil unless the request is paired
}

// join pairs the two books by id. A request is paired only if it succeeded, is
// in each book once, and has as many chunks and segments in both as w says. One whose client
// left must have no chunk that the mock did not send.
func join(w workload, m *Measurement) ([]timeline, report.Pairing) {
	var p report.Pairing
	scheduled := func(id int) bool { return id >= 0 && id < w.NumSessions }
	theirs := make([]*mockserver.Record, w.NumSessions)
	inMock, inClient := make([]int, w.NumSessions), make([]int, w.NumSessions)
	for i := range m.Mock {
		if r := &m.Mock[i]; scheduled(r.ID) {
			theirs[r.ID] = r
			inMock[r.ID] += 1 + r.Repeats
		} else {
			p.Stray++
		}
	}
	for i := range m.Client {
		if id := m.Client[i].ID; scheduled(id) {
			inClient[id]++
		} else {
			p.Stray++
		}
	}
	for id := range w.NumSessions {
		switch {
		case inMock[id] > 1 || inClient[id] > 1:
			p.Repeated++
		case inMock[id] == 0 || inClient[id] == 0:
			p.Lost++
		}
	}

	timelines := make([]timeline, len(m.Client))
	for i := range m.Client {
		c := &m.Client[i]
		timelines[i].client = c
		if !scheduled(c.ID) || inMock[c.ID] != 1 || inClient[c.ID] != 1 {
			continue
		}
		r := theirs[c.ID]
		isWhole := c.OK() && len(c.Outputs) == w.schedule.Chunks && len(r.Sent) == w.schedule.Chunks
		hasLeft := c.Cancelled() && len(c.Outputs) > 0 && len(c.Outputs) <= len(r.Sent)
		if (isWhole || hasLeft) && len(c.Inputs) == w.segments && len(r.Inputs) == w.segments {
			timelines[i].mock = r
			p.Paired++
		} else {
			p.Mismatched++
		}
	}
	return timelines, p
}
