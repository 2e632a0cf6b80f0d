package metrics

import (
	"maps"
	"slices"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
)

// oddities counts what was resent, skipped or assumed in requests that need not have failed.
type oddities struct {
	resent, dropped int
	skippedEvents   int
	blank           int

	unknownFinishes map[string]int

	rateAssumed, assumedRate int
}

// maxFinishReasons bounds what a server can make tare keep.
const maxFinishReasons = 8

func (o *oddities) add(rec *clients.Record) {
	o.addResend(rec)
	o.skippedEvents += rec.SkippedEvents
	if !rec.OK() {
		return
	}
	o.blank += count(rec.Blank)
	if rec.RateAssumed {
		o.rateAssumed++
		o.assumedRate = rec.SampleRate
	}
	if rec.UnknownFinish() {
		o.addFinish(rec.FinishReason)
	}
}

func (o *oddities) addResend(rec *clients.Record) {
	o.resent += count(rec.Resent)
	o.dropped += count(rec.Dropped)
}

func (o *oddities) addFinish(reason string) {
	if o.unknownFinishes == nil {
		o.unknownFinishes = map[string]int{}
	}
	if o.unknownFinishes[reason] == 0 && len(o.unknownFinishes) >= maxFinishReasons {
		reason = "others"
	}
	o.unknownFinishes[reason]++
}

// count is 1 for true.
func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (o *oddities) remarks(q report.Requests) (remarks remark.List) {
	if stale := o.resent - o.dropped; stale > 0 {
		remarks.Notef("%d requests found their connection already closed by the server, and went on a new one", stale)
	}
	if o.dropped > 0 {
		remarks.Warnf("the server dropped %d requests with no answer, on connections that were not stale; each was resent once", o.dropped)
	}
	if o.skippedEvents > 0 {
		remarks.Warnf("%d events were not JSON, and were skipped: any output in them is not in the figures", o.skippedEvents)
	}
	if o.blank > 0 {
		remarks.Warnf("%d of %d answers were blank, with nothing but white space: is the model sound?", o.blank, q.OK)
	}
	for _, reason := range slices.Sorted(maps.Keys(o.unknownFinishes)) {
		remarks.Warnf("%d of %d answers ended with the finish reason %q, which tare does not know as a good end; they count as successes", o.unknownFinishes[reason], q.OK, reason)
	}
	if o.rateAssumed > 0 {
		remarks.Notef("%d answers stated no sample rate, so %d Hz is assumed for real_time_factor and underruns", o.rateAssumed, o.assumedRate)
	}
	return remarks
}
