package metrics

import (
	"fmt"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
)

// mostTurns bounds the turns that have metrics of their own. Later ones count with the last.
const mostTurns = 16

// sessions sums up what the labels of records say.
type sessions struct {
	rampup     report.Requests
	hasTurns   bool
	unsent     int // turns after a failed one
	unfinished int // sessions that have had a good turn, and were to have another

	plannedInput, plannedCached, plannedOutput int // of successful requests
}

// add returns how many turns will not be sent because of rec.
func (ss *sessions) add(to Samples, rec *clients.Record) (unsent int) {
	switch {
	case rec.Rampup:
		ss.addRampup(to, rec)
		return 0
	case rec.Session == 0, !rec.Measured():
		return 0
	}
	ss.hasTurns = ss.hasTurns || rec.Turn > 1
	ss.unfinished -= count(rec.Turn > 1)
	if !rec.OK() {
		unsent = max(rec.Turns-rec.Turn, 0)
		ss.unsent += unsent
		return unsent
	}
	ss.unfinished += count(rec.Turn < rec.Turns)
	ss.plannedInput += rec.PlannedInput
	ss.plannedCached += rec.PlannedCached
	ss.plannedOutput += rec.PlannedOutput

	turn := min(rec.Turn, mostTurns)
	to.Add(report.AtTurn(report.MetricTTFT, turn), TTFT(rec))
	var in inputTokens
	in.add(rec.Usage)
	if _, share := in.figures(1); share != nil {
		name := report.AtTurn(report.TotalCachedFraction, turn)
		to[name] = append(to[name], *share)
	}
	return 0
}

func (ss *sessions) addRampup(to Samples, rec *clients.Record) {
	ss.rampup.Scheduled++
	if !rec.OK() {
		addFailure(&ss.rampup, rec)
		return
	}
	ss.rampup.OK++
	to.Add(report.MetricRampupTTFT, TTFT(rec))
	to.Add(report.MetricRampupE2E, e2e(rec))
}

// complete adds to s what there is to say of turns, the ramp and a trace.
func (ss *sessions) complete(s *Summary, cfg config.Serving, inWindow bool) {
	if !ss.hasTurns {
		delete(s.Metrics, report.AtTurn(report.MetricTTFT, 1))
		delete(s.Metrics, report.AtTurn(report.TotalCachedFraction, 1))
	}
	if last := report.AtTurn(report.MetricTTFT, mostTurns); s.Metrics[last].N > 0 {
		s.Notef("%s has all later turns too", last)
	}
	if ss.unsent > 0 {
		s.Warnf("%d turns were not sent, since a failed turn ends its session", ss.unsent)
	}
	if ss.unfinished > 0 && !inWindow {
		s.Notef("%d sessions had turns left when the run ended, which were not sent", ss.unfinished)
	}
	if q := ss.rampup; q.Scheduled > 0 {
		s.Rampup = &q
		s.Notef("the ramp had %d requests, which are only in %s and %s", q.Scheduled, report.MetricRampupTTFT, report.MetricRampupE2E)
		for _, f := range q.Failures {
			s.Warnf("%d requests of the ramp failed, such as with %s", f.Count, f.Example)
		}
	}
	if cfg.TraceFile != "" && ss.plannedInput > 0 {
		ss.compareWithTrace(s)
	}
}

func (ss *sessions) compareWithTrace(s *Summary) {
	t := &s.Totals
	t.TraceInputTokens, t.TraceOutputTokens = ss.plannedInput, ss.plannedOutput
	t.TraceCachedFraction = new(float64(ss.plannedCached) / float64(ss.plannedInput))
	reached, counted := "does not say what it reached", "does not count"
	if t.CachedFraction != nil {
		reached = fmt.Sprintf("reached %.1f%%", 100**t.CachedFraction)
	}
	if t.InputTokens > 0 {
		counted = fmt.Sprintf("counted %d", t.InputTokens)
	}
	s.Notef("the trace allows a cache hit rate of %.1f%%, and the server %s", 100**t.TraceCachedFraction, reached)
	s.Notef("the trace has %d input tokens, and the server %s; it has %d output tokens, and %d came", t.TraceInputTokens, counted, t.TraceOutputTokens, t.OutputTokens)
}
