package metrics

import (
	"cmp"
	"fmt"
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

	unknownFinishes kinds

	otherModels    kinds // answers, by their model and the one that it stood in for
	unknownOutputs kinds // answers, by the member whose text was taken for output
	unknownLabels  kinds // and by the one whose text was not

	refuted, refutedTokens, seenTokens int // answers whose count of tokens was not used, with the sums of that and of the one that was
	whole                              int // answers with no delta

	rateAssumed, assumedRate int
}

// kinds counts by names that a server gives.
type kinds map[string]int

func (k *kinds) add(name string) {
	const most = 8 // bounds what a server can make tare keep
	if *k == nil {
		*k = kinds{}
	}
	if (*k)[name] == 0 && len(*k) >= most {
		name = "others"
	}
	(*k)[name]++
}

func (k kinds) sorted(yield func(name string, n int) bool) {
	for _, name := range slices.Sorted(maps.Keys(k)) {
		if !yield(name, k[name]) {
			return
		}
	}
}

func (a *anomalies) add(rec *clients.Record) {
	a.addResend(rec)
	a.skippedEvents += rec.SkippedEvents
	if rec.UnknownChunks > 0 {
		a.unknownOutputs.add(rec.Unknown)
	} else if rec.Unknown != "" {
		a.unknownLabels.add(rec.Unknown)
	}
	if !rec.OK() {
		return
	}
	if rec.InPlaceOf != "" {
		a.otherModels.add(fmt.Sprintf("%q, and the first of the run from %q", cmp.Or(rec.AnsweredBy, rec.Model), rec.InPlaceOf))
	}
	if rec.Refuted != nil {
		a.refuted++
		a.refutedTokens += *rec.Refuted
		a.seenTokens += rec.OutputTokens()
	}
	a.whole += count(isWhole(rec))
	a.blank += count(rec.Blank)
	if rec.RateAssumed {
		a.rateAssumed++
		a.assumedRate = rec.SampleRate
	}
	if rec.UnknownFinish() {
		a.unknownFinishes.add(rec.FinishReason)
	}
}

func (a *anomalies) addResend(rec *clients.Record) {
	a.resent += count(rec.Resent)
	a.dropped += count(rec.Dropped)
}

// changesOfModel says which answers came from another model than the first did, among so many.
func (a *anomalies) changesOfModel(answers int) (changes []string) {
	for models, n := range a.otherModels.sorted {
		changes = append(changes, fmt.Sprintf("the model changed: %d of %d answers came from %s", n, answers, models))
	}
	return changes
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
	for reason, n := range a.unknownFinishes.sorted {
		remarks.Warnf("%d of %d answers ended with the finish reason %q, which tare does not know as a good end; they count as successes", n, q.OK, reason)
	}
	remarks.Doubts = a.changesOfModel(q.OK)
	for name, n := range a.unknownOutputs.sorted {
		remarks.Warnf("%d answers had text under %q, which tare does not know, and counts as output", n, name)
	}
	for name, n := range a.unknownLabels.sorted {
		remarks.Warnf("%d answers had text under %q, which tare does not know, and takes for a label: if it is output, the first token came sooner than is shown", n, name)
	}
	if a.refuted > 0 {
		remarks.Warnf("the server's count of the output is too low for the chunks or the reasoning of %d of %d answers: it states %d tokens for them, and the figures use the %d that they show",
			a.refuted, q.OK, a.refutedTokens, a.seenTokens)
	}
	if a.whole > 0 {
		remarks.Notef("%d of %d answers came whole, with no deltas: their first token is timed when all of it came, and they have no time per token", a.whole, q.OK)
	}
	if a.rateAssumed > 0 {
		remarks.Notef("%d answers stated no sample rate, so %d Hz is assumed for real_time_factor and underruns", a.rateAssumed, a.assumedRate)
	}
	return remarks
}
