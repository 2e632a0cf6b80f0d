package fidelity

import (
	"cmp"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/mockserver"
)

// A reading is one sample, with the span in which a stall could have caused it.
type reading struct {
	value    time.Duration
	from, to clock.Time
}

// A sink takes the readings of a metric.
type sink func(reading)

// lag is the time from one stamp to another. It is skipped if either is missing.
func (s sink) lag(from, to clock.Time) {
	if from != 0 && to != 0 {
		s(reading{to.Sub(from), from, to})
	}
}

// miss is the distance of a stamp from its deadline.
func (s sink) miss(due, at clock.Time) { s(reading{at.Sub(due).Abs(), min(due, at), max(due, at)}) }

// A formula gives the samples of a metric from timelines, and its gate if it has one.
type formula struct {
	name    string
	paired  bool // it needs the mock's record
	crosses bool // it subtracts one process's stamp from the other's, and so cannot be negative
	read    func(w workload, t timeline, s sink)

	limit   func(workload) time.Duration // nil if it is not gated
	blames  string
	stage   string
	applies func(workload) bool // nil if it always does
}

const (
	harness = "harness"
	mock    = "mock"
)

func dispatchLimit(w workload) time.Duration { return w.DispatchDriftThreshold }
func deliveryLimit(w workload) time.Duration { return w.DeliveryLagThreshold }
func pacingLimit(w workload) time.Duration   { return w.ServerPacingThreshold }
func inputLimit(w workload) time.Duration    { return w.InputPacingThreshold }

func paced(w workload) bool         { return w.Paced }
func severalChunks(w workload) bool { return w.schedule.Chunks > 1 }
func kernelStamps(w workload) bool  { return clock.Named(w.Clock).Tuned() && !w.ownClient }

func at(s mockserver.Stamp) clock.Time { return clock.Time(s) }

// origin returns what a TTFT runs from: when the request was due under a rate, or else when it was sent.
// It is not Record.Origin, which for a transcription is the first audio: the mock stamps the request.
func (t timeline) origin() clock.Time {
	if t.client.OpenLoop {
		return t.client.Ready
	}
	return t.client.Sent
}

// due returns when the mock should have sent chunk i.
func (t timeline) due(w workload, i int) clock.Time {
	return at(cmp.Or(t.mock.Start, t.mock.Received)).Add(w.schedule.Due(i))
}

// formulas lists the gated metrics in the order that a request meets them, and then
// the others. The three stages of ready-to-send come from package metrics.
var formulas = []formula{
	{name: report.MetricReadyToSend, limit: dispatchLimit, blames: harness, stage: "dispatch",
		read: func(_ workload, t timeline, s sink) { s.lag(t.client.Ready, t.client.Sent) }},
	{name: report.MetricRequestDelivery, paired: true, crosses: true, limit: deliveryLimit, blames: harness, stage: "request delivery",
		read: func(_ workload, t timeline, s sink) { s.lag(t.client.Sent, at(t.mock.Received)) }},
	{name: report.MetricInputPacing, applies: paced, limit: inputLimit, blames: harness, stage: "input pacing",
		read: func(_ workload, t timeline, s sink) {
			for _, in := range t.client.Inputs {
				s.miss(in.Due, in.Sent)
			}
		}},
	{name: report.MetricInputDelivery, applies: paced, paired: true, crosses: true, limit: deliveryLimit, blames: harness, stage: "input delivery",
		read: func(_ workload, t timeline, s sink) {
			for j, in := range t.client.Inputs {
				s.lag(in.Sent, at(t.mock.Inputs[j]))
			}
		}},
	// First chunks are too few to move the p99 of all chunks, yet every TTFT is theirs.
	{name: report.MetricFirstChunkDelivery, paired: true, limit: deliveryLimit, blames: harness, stage: "first chunk delivery",
		read: func(_ workload, t timeline, s sink) { s.lag(at(t.mock.Sent[0]), t.client.Outputs[0]) }},
	{name: report.MetricResponseDelivery, paired: true, crosses: true, limit: deliveryLimit, blames: harness, stage: "response delivery",
		read: func(_ workload, t timeline, s sink) {
			for i, arrived := range t.client.Outputs {
				s.lag(at(t.mock.Sent[i]), arrived)
			}
		}},
	{name: report.MetricReadLag, applies: kernelStamps, limit: dispatchLimit, blames: harness, stage: stageReader,
		read: func(_ workload, t timeline, s sink) {
			for i, lag := range t.client.ReadLags[:min(len(t.client.ReadLags), len(t.client.Outputs))] {
				s.lag(t.client.Outputs[i], t.client.Outputs[i].Add(lag))
			}
		}},
	{name: report.MetricMockTTFCError, paired: true, limit: pacingLimit, blames: mock, stage: "first chunk pacing",
		read: func(w workload, t timeline, s sink) { s.miss(t.due(w, 0), at(t.mock.Sent[0])) }},
	{name: report.MetricMockTPOCError, applies: severalChunks, paired: true, limit: pacingLimit, blames: mock, stage: "gap pacing",
		read: func(w workload, t timeline, s sink) {
			for i := 1; i < len(t.mock.Sent); i++ {
				before, sent := at(t.mock.Sent[i-1]), at(t.mock.Sent[i])
				s(reading{(sent.Sub(before) - w.schedule.Gap).Abs(), min(before, t.due(w, i-1)), sent})
			}
		}},
	// Gaps alone would pass a mock that is a little late on each, and far behind at the end.
	{name: report.MetricMockDeadlineError, applies: severalChunks, paired: true, limit: pacingLimit, blames: mock, stage: "deadline pacing",
		read: func(w workload, t timeline, s sink) {
			for i, sent := range t.mock.Sent {
				s.miss(t.due(w, i), at(sent))
			}
		}},

	{name: report.MetricHarnessTTFTShare, paired: true,
		read: func(_ workload, t timeline, s sink) {
			if c := t.client; c.Sent != 0 {
				s(reading{at(t.mock.Received).Sub(t.origin()) + c.Outputs[0].Sub(at(t.mock.Sent[0])), t.origin(), c.Outputs[0]})
			}
		}},
	{name: report.MetricObservedTTFC,
		read: func(_ workload, t timeline, s sink) {
			if t.client.OK() {
				s.lag(t.origin(), t.client.Outputs[0])
			}
		}},
	{name: report.MetricObservedTPOC, applies: severalChunks,
		read: func(_ workload, t timeline, s sink) {
			for i := 1; t.client.OK() && i < len(t.client.Outputs); i++ {
				s.lag(t.client.Outputs[i-1], t.client.Outputs[i])
			}
		}},
}

// each hands s every reading of m.
func (m formula) each(w workload, timelines []timeline, s sink) {
	for _, t := range timelines {
		if t.mock != nil || !m.paired {
			m.read(w, t, s)
		}
	}
}

// The stages that can make a request leave late.
const (
	stageScheduler  = "scheduler"
	stageDispatcher = "dispatcher"
	stageWorkers    = "workers"
	stageClient     = "connect and send"
	stageReader     = "client reader"
)

// slowestStage returns the stage in which the requests that left late spent most.
func slowestStage(timelines []timeline, limit time.Duration) string {
	names := []string{stageScheduler, stageDispatcher, stageWorkers, stageClient}
	spent := make([]time.Duration, len(names))
	for _, t := range timelines {
		c := t.client
		if c.Sent == 0 || c.Sent.Sub(c.Ready) < limit {
			continue
		}
		stamps := []clients.Stamp{c.Ready, cmp.Or(c.Noticed, c.Dispatched), c.Dispatched, c.PickedUp, c.Sent}
		for i := range spent {
			spent[i] += stamps[i+1].Sub(stamps[i])
		}
	}
	worst := 0
	for i := range spent {
		if spent[i] > spent[worst] {
			worst = i
		}
	}
	return names[worst]
}
