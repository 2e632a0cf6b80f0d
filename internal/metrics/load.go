package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
)

// A Load pools the samples of a run under load. It takes records one at a time, round after round,
// and keeps none.
type Load struct {
	*Tally
	IsStep bool // of a search, which judges a backlog and a drift itself

	cfg     settings.Gates
	pathway clients.Pathway

	objectives []Objective
	gaps       gaps
	served     []served
	failed     []failure
	windows    windows
	spans      []stretch // the measured time of each round
	server     ServerTimings
	sessions   sessions
	groups     groups
	leavers    leavers
	backoffs   backoffs
	stalls     host.Stalls
	earlier    *earlierLoad // nil unless an earlier release's baseline needs it

	began     roundStart // of the round under way
	lastRound roundStart // of the latest whole one
	unsent    int        // turns after a failed one, in the round under way

	good      int // requests that met every objective
	waited    int // requests that found no free slot
	underruns int

	answerTokens float64 // summed over requests, of one choice
	sized        int     // answers that were asked for a number of tokens
	askedTokens  int     // in those
	offSize      int     // those with more or fewer
	cached       int     // prompts of which a cache served more than half, though they share nothing
	unseen       int     // answers with reasoning that was not streamed
	unseenTokens int     // of that
	uncounted    int     // whole answers whose tokens the server does not state
}

// PathwayOf returns the pathway of a run under load, with the traits that it has in that run.
func PathwayOf(s config.Serving) (clients.Pathway, error) {
	p, err := clients.Find(s.Pathway)
	p.Streams = p.Streams && (s.Streams() || !p.MakesTokens)
	return p, err
}

// NewLoad returns an empty Load.
func NewLoad(cfg settings.Gates) *Load {
	pathway, _ := PathwayOf(cfg.Serving) // the settings have been validated
	l := &Load{Tally: NewTally(), cfg: cfg, pathway: pathway, objectives: objectivesOf(cfg.Serving.SLO)}
	l.Samples.Expect(report.MetricE2E)
	if l.pathway.Streams {
		l.Samples.Expect(report.MetricTTFT, report.MetricTTFC)
	}
	if l.pathway.MakesTokens && l.pathway.Streams {
		l.Samples.Expect(report.MetricTPOT, report.MetricTokensPerSPerUser)
	}
	return l
}

// FirstOutput returns the metric of the time to an answer's first output.
func (l *Load) FirstOutput() string {
	if l.pathway.Streams {
		return report.MetricTTFT
	}
	return report.MetricE2E
}

// Add takes one record. A failed request gives no latency sample and no tokens, and one of a
// ramp, a fill or a drain is kept apart.
func (l *Load) Add(rec *clients.Record) {
	if l.earlier != nil {
		l.earlier.add(rec)
	}
	l.unsent += l.sessions.add(l.Samples, rec, l.pathway.Streams)
	l.backoffs.add(rec)
	if !rec.Measured() {
		l.addOutside(rec)
		return
	}
	l.Tally.Add(rec)
	l.groups.count(rec)
	if rec.OpenLoop {
		l.Samples.Add(report.MetricSlotWait, rec.SlotWait)
		if rec.SlotWait > 0 {
			l.waited++
		}
	}
	if rec.Cancelled() {
		return
	}
	if !rec.OK() {
		l.failed = append(l.failed, failure{cmp.Or(rec.Origin(), rec.Ready, rec.Ended), rec.Cause == CauseRateLimit})
		return
	}
	if l.pathway.MakesTokens {
		l.countText(rec)
	}
	if !rec.MeantToLeave {
		l.addLatencies(rec)
	} else if l.leavers.waiting = append(l.leavers.waiting, *rec); l.requests.Cancelled > 0 {
		l.settleLeavers()
	}
}

func (l *Load) addLatencies(rec *clients.Record) {
	l.apply(loadFormulas, rec)
	for _, g := range l.groups.of(rec) {
		l.addLatenciesTo(g, rec)
	}
	if l.pathway.Streams {
		l.apply(streamFormulas, rec)
		l.gaps.add(rec)
	}
	request := l.servedOf(rec)
	if rec.OwnModel {
		request.model = l.groups.find(figure.OfModel(rec.Model))
	}
	l.served = append(l.served, request)
	l.server.Add(l.Samples, "", rec)
	_, underruns := playback(rec)
	l.underruns += underruns
	l.good += count(request.good)
	if l.pathway.MakesTokens {
		l.apply(textFormulas, rec)
	}
}

func (l *Load) servedOf(rec *clients.Record) served {
	request := servedOf(rec)
	request.round = int32(l.began.rounds + 1)
	request.good = !slices.ContainsFunc(l.objectives, func(o Objective) bool { return !o.isMetBy(rec) })
	return request
}

func (l *Load) apply(formulas map[string]formula, rec *clients.Record) {
	for name, formula := range formulas {
		if v, ok := formula(rec); ok {
			l.Samples[name] = append(l.Samples[name], v)
		}
	}
}

func (l *Load) countText(rec *clients.Record) {
	if rec.Whole && rec.Usage.Completion == nil {
		l.uncounted++
		return
	}
	tokens, u := tokensPerChoice(rec), rec.Usage
	l.answerTokens += tokens
	asked, isPlain := rec.PlannedOutput, rec.Session == 0
	if isPlain {
		asked = l.cfg.Serving.OutputTokens
	}
	if asked > 0 {
		asked = max(asked, l.pathway.MinTokens)
	}
	l.sized += count(asked > 0)
	l.askedTokens += asked
	l.offSize += count(asked > 0 && tokens != float64(asked) && orZero(rec.Refuted) != asked)
	l.cached += count(isPlain && u.Cached != nil && u.Prompt != nil && *u.Cached > max(*u.Prompt/2, 64))
	l.unseen += count(rec.UnseenTokens > 0)
	l.unseenTokens += rec.UnseenTokens
}

// Summary returns what all rounds come to. Call it after EndRound.
func (l *Load) Summary() Summary {
	s := l.Tally.Summary(l.pathway.MakesTokens)
	if l.uncounted > 0 {
		s.Totals.OutputTokens, s.Totals.OutputTokensPerS = 0, nil
		s.Warnf("%d of %d whole answers state no count of their tokens, and have no chunks to count, so there is no figure in output tokens", l.uncounted, s.Requests.OK)
	}
	s.Objectives = l.measuredObjectives()
	l.sessions.complete(&s, l.cfg.Serving, l.windows.Window != nil)
	if l.pathway.Streams {
		s.Metrics[report.MetricITL], s.Metrics[report.MetricTPOC] = l.gaps.summarize()
	} else {
		delete(s.Metrics, report.MetricRampupTTFT)
	}
	s.SetLoadTimeline(l)
	s.spans = l.spans
	s.Slowest = l.slowest()
	if !l.IsStep {
		s.Add(stallRemarks(l.stalls.Total()), spells(s.Timeline))
	}
	if len(l.objectives) > 0 {
		s.Totals.GoodputPerS = report.Figure(float64(l.good+l.leavers.good) / s.Totals.DurationS)
		s.Totals.GoodputFraction = report.Figure(float64(l.good) / float64(s.Requests.Scheduled-s.Requests.Cancelled-l.leavers.untimed))
	}
	s.Add(l.backlog())
	if l.cfg.Serving.Duration > 0 && !l.IsStep {
		s.Add(driftRemarks(l.served[l.lastRound.served:], l.pathway.Streams, l.cfg))
	}
	if p := l.pathway; p.FirstOutput != "" {
		s.Notef("ttft_ms is the time to the first %s, and itl_ms the gaps between %s", p.FirstOutput, p.Outputs)
	}
	if s.Metrics[report.MetricRealTimeFactor].N > 0 && l.pathway.MakesAudio {
		s.Totals.Underruns = new(l.underruns)
	}
	if l.pathway.MakesTokens {
		s.Answers = l.answersSince(roundStart{})
		s.Totals.UnseenTokens = l.unseenTokens
		s.Add(l.tokenRemarks(s), SharedReadRemarks(s.Totals))
	} else if l.pathway.ReadsTokens {
		s.Totals.InputTokens = l.input.total
		s.Totals.InputTokensPerS, _ = l.input.figures(s.Totals.DurationS)
	}
	l.windows.complete(&s)
	l.completeGroups(&s)
	if perS := s.Totals.RequestsPerS; perS != nil && l.pathway.RanksDocuments {
		s.Totals.DocumentsPerS = new(*perS * float64(max(l.cfg.Serving.BatchSize, 1)))
	}
	s.Add(l.cancelRemarks(s.Requests))
	if !l.IsStep {
		s.Add(l.windows.worth(&s, l.began.rounds, l.cfg.Serving.Duration))
	}
	if perS := s.Totals.OutputTokensPerS; perS != nil && l.cfg.CostPerHour > 0 {
		s.Totals.CostPerMillionOutputTokens = report.Figure(l.cfg.CostPerHour / (*perS * time.Hour.Seconds()) * 1e6)
	}
	l.addLateness(&s)
	s.Add(l.server.Remarks(), l.LatenessRemarks(l.cfg.LifecycleWarn))
	s.Add(l.backoffRemarks())
	s.Unfit = s.Doubts != nil
	if l.waited > 0 {
		s.Warnf("%d of %d requests waited for a slot, for up to %.1f ms, and their latencies include that: "+
			"the server does not keep up with this rate at this serving.concurrency", l.waited, s.Requests.Scheduled, *s.Metrics[report.MetricSlotWait].Max)
	}
	return s
}

// countsTokens reports whether the answers are text, and their tokens known.
func (l *Load) countsTokens() bool { return l.pathway.MakesTokens && l.uncounted == 0 }

func (l *Load) tokenRemarks(s Summary) (remarks remark.List) {
	ok, tokens, chunks := s.Requests.OK, s.Totals.OutputTokens-l.unseenTokens, s.Totals.Chunks
	if l.offSize > 0 {
		why := "the server may not honour ignore_eos or the length limit"
		if !l.pathway.TakesIgnoreEOS {
			why = "the " + l.pathway.Name + " API has no ignore_eos, so an answer ends where the model ends it"
		}
		remarks.Warnf("%d of %d answers differ from the %d tokens asked for, with %.1f on average: %s", l.offSize, l.sized, l.askedTokens/l.sized, s.Answers.Tokens, why)
	}
	// An answer's last token is often an end mark that no chunk carries.
	if tokens > chunks+ok+chunks/50 && l.pathway.Streams {
		remarks.Warnf("chunks hold several tokens (%.2f on average), so itl_ms is the gap between chunks, not tokens: see tpot_ms, which is too low if the model reasons unseen and does not say so", float64(tokens)/float64(chunks))
	}
	if l.cached > 0 {
		remarks.Warnf("a cache served most of %d prompts, though each began with a new tag: does the chat template have a long system prompt?", l.cached)
	}
	if l.unseen > 0 {
		remarks.Warnf("%d of %d answers count reasoning tokens that seem not to be streamed, or only as a summary: tpot_ms is of the other tokens", l.unseen, ok)
	}
	return remarks
}
