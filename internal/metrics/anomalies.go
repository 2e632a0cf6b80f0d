package metrics

import (
	"maps"
	"slices"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
)

// anomalies counts what was resent, skipped or assumed in requests that need not have failed.
type anomalies struct {
	resent, dropped int
	skippedEvents   int
	blank           int

	unknownFinishes map[string]int

	rateAssumed, assumedRate int
}

// maxFinishReasons bounds what a server can make tare keep.
const maxFinishReasons = 8

func (a *anomalies) add(rec *clients.Record) {
	a.addResend(rec)
	a.skippedEvents += rec.SkippedEvents
	if !rec.OK() {
		return
	}
	a.blank += count(rec.Blank)
	if rec.RateAssumed {
		a.rateAssumed++
		a.assumedRate = rec.SampleRate
	}
	if rec.UnknownFinish() {
		a.addFinish(rec.FinishReason)
	}
}

func (a *anomalies) addResend(rec *clients.Record) {
	a.resent += count(rec.Resent)
	a.dropped += count(rec.Dropped)
}

func (a *anomalies) addFinish(reason string) {
	if a.unknownFinishes == nil {
		a.unknownFinishes = map[string]int{}
	}
	if a.unknownFinishes[reason] == 0 && len(a.unknownFinishes) >= maxFinishReasons {
		reason = "others"
	}
	a.unknownFinishes[reason]++
}

// count is 1 for true.
func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (a *anomalies) remarks(q report.Requests) (remarks remark.List) {
	if stale := a.resent - a.dropped; stale > 0 {
		remarks.Notef("%d requests found their connection already closed by the server, and went on a new one", stale)
	}
	if a.dropped > 0 {
		remarks.Warnf("the server dropped %d requests with no answer, on connections that were not stale; each was resent once", a.dropped)
	}
	if a.skippedEvents > 0 {
		remarks.Warnf("%d events were not JSON, and were skipped: any output in them is not in the figures", a.skippedEvents)
	}
	if a.blank > 0 {
		remarks.Warnf("%d of %d answers were blank, with nothing but white space: is the model sound?", a.blank, q.OK)
	}
	for _, reason := range slices.Sorted(maps.Keys(a.unknownFinishes)) {
		remarks.Warnf("%d of %d answers ended with the finish reason %q, which tare does not know as a good end; they count as successes", a.unknownFinishes[reason], q.OK, reason)
	}
	if a.rateAssumed > 0 {
		remarks.Notef("%d answers stated no sample rate, so %d Hz is assumed for real_time_factor and underruns", a.rateAssumed, a.assumedRate)
	}
	return remarks
}
