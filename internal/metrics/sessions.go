package metrics

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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

	underWay      map[int]*session // in the round, by number
	whole, broken int              // sessions of the rounds before that have a time, and those that have none
	placed, moved int              // sessions with several answers that name their replica, and those that name more than one
}

// A session holds the requests of one, which come in any order.
type session struct {
	requests []stretch
	turns    int  // that it was to have
	spoilt   bool // a request did not succeed, or was outside the steady load
	measured bool // some request was

	replica string
	answers int // that name one
	moved   bool
}

func (ss *sessions) follow(rec *clients.Record) {
	if ss.underWay == nil {
		ss.underWay = map[int]*session{}
	}
	s := cmp.Or(ss.underWay[rec.Session], &session{})
	ss.underWay[rec.Session] = s
	s.turns = max(s.turns, rec.Turns)
	s.spoilt = s.spoilt || !rec.OK() || rec.MeantToLeave || rec.Partial || rec.Rampup || rec.Phase == clients.Drain
	s.measured = s.measured || rec.Measured()
	if !s.spoilt {
		s.requests = append(s.requests, stretch{rec.Origin(), answerEnd(rec)})
	}
	if rec.Group != "" {
		s.answers++
		s.moved = s.moved || s.answers > 1 && rec.Group != s.replica
		s.replica = rec.Group
	}
}

// endRound takes the time of each session that was sent whole, and ended in the measured time.
func (ss *sessions) endRound(to Samples) {
	for _, s := range ss.underWay {
		switch {
		case !s.measured:
			continue
		case s.spoilt || len(s.requests) != s.turns:
			ss.broken++
		default:
			ss.whole++
			to.Add(report.MetricSession, covered(s.requests))
		}
		ss.placed += count(s.answers > 1)
		ss.moved += count(s.moved)
	}
	ss.underWay = nil
}

// covered returns the time in which any of some requests was under way.
func covered(requests []stretch) (total time.Duration) {
	slices.SortFunc(requests, func(a, b stretch) int { return cmp.Compare(a.from, b.from) })
	var until clients.Stamp
	for _, r := range requests {
		total += stretch{max(r.from, until), r.to}.length()
		until = max(until, r.to)
	}
	return total
}

// add returns how many turns will not be sent because of rec.
func (ss *sessions) add(to Samples, rec *clients.Record, streams bool) (unsent int) {
	if rec.Session != 0 {
		ss.follow(rec)
	}
	switch {
	case rec.Rampup:
		ss.addRampup(to, rec)
		return 0
	case rec.Session == 0, !rec.Measured():
		return 0
	}
	ss.hasTurns = ss.hasTurns || rec.Turn > 1
	ss.unfinished -= count(rec.Turn > 1)
	if !rec.OK() && !rec.Cancelled() && rec.Agent == 0 { // an agent's later prompts need no answer
		unsent = max(rec.Turns-rec.Turn, 0)
		ss.unsent += unsent
		return unsent
	}
	ss.unfinished += count(rec.Turn < rec.Turns)
	if !rec.OK() {
		return 0
	}
	ss.plannedInput += rec.PlannedInput
	ss.plannedCached += rec.PlannedCached
	ss.plannedOutput += rec.PlannedOutput

	turn := min(rec.Turn, mostTurns)
	if streams && !rec.MeantToLeave {
		to.Add(report.AtTurn(report.MetricTTFT, turn), TTFT(rec))
	}
	var in inputTokens
	in.add(rec.Usage)
	if _, share := in.figures(1); share != nil {
		name := report.AtTurn(report.TotalCachedFraction, turn)
		to[name] = append(to[name], *share)
	}
	return 0
}

func (ss *sessions) addRampup(to Samples, rec *clients.Record) {
	if !addOutcome(&ss.rampup, rec) {
		return
	}
	to.Add(report.MetricRampupTTFT, TTFT(rec))
	to.Add(report.MetricRampupE2E, e2e(rec))
}

// complete adds to s what there is to say of turns, the ramp and a trace.
func (ss *sessions) complete(s *Summary, cfg config.Serving, inWindow bool) {
	if !ss.hasTurns {
		delete(s.Metrics, report.AtTurn(report.MetricTTFT, 1))
		delete(s.Metrics, report.AtTurn(report.TotalCachedFraction, 1))
		delete(s.Metrics, report.MetricSession)
	} else if ss.whole > 0 && ss.broken > ss.whole/10 {
		s.Notef("%s is of the %d sessions that were sent whole; %d more were not, and long ones are the likeliest to be among those", report.MetricSession, ss.whole, ss.broken)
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
	if ratio := float64(t.InputTokens) / float64(t.TraceInputTokens); ratio > 1.1 {
		s.Warnf("the server counted %.0f%% more input tokens than the trace has, as when its template or a word is longer than a prompt or a block of the trace", 100*(ratio-1))
	}
	s.Notef("the trace has %d input tokens, and the server %s; it has %d output tokens, and %d came", t.TraceInputTokens, counted, t.TraceOutputTokens, t.OutputTokens)
}
