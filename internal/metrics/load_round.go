package metrics

import (
	"slices"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// A roundStart is what a Load held when a round began.
type roundStart struct {
	samples                       map[string]int
	scheduled, ok, tokens, chunks int
	rounds, served                int
	failed, outside               int
	done                          work
	answerTokens                  float64
	duration                      time.Duration
}

// Lasted says that the round under way went on for at least so long, though its last answer may have come sooner.
func (l *Load) Lasted(d time.Duration) { l.round.least = d }

// PeakOfRound returns the most requests that the round under way has had in flight.
func (l *Load) PeakOfRound() int {
	round := l.round
	round.sent, round.ended = slices.Clone(round.sent), slices.Clone(round.ended)
	var totals spanTotals
	totals.add(&round)
	return totals.peak
}

// Released takes the time from a client's leaving to a free slot. It is a difference of two times, and good to a millisecond.
func (l *Load) Released(d time.Duration) {
	l.Samples.Add(report.MetricSlotRelease, max(d, time.Millisecond))
}

// EndRound closes a round that was to have so many requests, or 0 if it had no such number.
func (l *Load) EndRound(requests int) LoadRound {
	if l.earlier == nil {
		return l.endRound(requests)
	}
	round := l.earlier.endRound(l, requests)
	round.Pooled = l.endRound(requests).Pooled
	return round
}

func (l *Load) endRound(requests int) LoadRound {
	l.settleLeavers()
	from := l.began
	ended, requestsOfRound := l.round, l.served[from.served:]
	l.sessions.endRound(l.Samples)
	if l.cfg.Serving.Duration == 0 && l.windows.Window == nil { // else they might never have been due
		l.Unsent(l.unsent)
	}
	l.unsent = 0
	l.Unsent(max(requests-(l.requests.Scheduled-from.scheduled), 0))
	l.spans = append(l.spans, ended.measured())
	l.backoffs.endRound(ended.measured())
	l.windows.done.add(ended.window, requestsOfRound)
	l.windows.done.add(ended.window, l.windows.outside[from.outside:])
	l.Tally.EndRound()
	round := LoadRound{Figures: l.figuresSince(from), Answers: l.answersSince(from), Waits: l.waits(requestsOfRound)}
	round.Net = l.netFigures(round.Figures, requestsOfRound, ended)
	round.Pooled = Pooled{Requests: sortedFailures(l.requests), Models: l.modelRequests(), Dropped: l.anomalies.dropped, Objectives: l.measuredObjectives()}
	round.Pooled.Doubts = slices.Concat(l.anomalies.changesOfModel(l.requests.OK), l.backoffRemarks().Doubts, l.cancelRemarks(l.requests).Doubts)

	l.lastRound = from
	l.began = roundStart{
		samples: map[string]int{}, scheduled: l.requests.Scheduled, ok: l.requests.OK, tokens: l.tokens, chunks: l.chunks,
		rounds: from.rounds + 1, served: len(l.served), answerTokens: l.answerTokens, duration: l.closed.duration,
		failed: len(l.failed), outside: len(l.windows.outside), done: l.windows.done,
	}
	for name, values := range l.Samples {
		l.began.samples[name] = len(values)
	}
	return round
}

// smallestMS stands for a gap of 0, between chunks that shared a read.
const smallestMS = 0.001

// figuresSince returns what a golden file keeps of a round.
func (l *Load) figuresSince(from roundStart) map[string]float64 {
	seconds := (l.closed.duration - from.duration).Seconds()
	done := work{requests: float64(l.requests.OK - from.ok), tokens: float64(l.tokens - from.tokens)}
	if all := l.windows.done; l.windows.Window != nil {
		done = work{requests: all.requests - from.done.requests, tokens: all.tokens - from.done.tokens}
	}
	totals := report.Totals{RequestsPerS: report.Figure(done.requests / seconds)}
	if l.countsTokens() { // requests are the throughput only where no tokens are made
		totals = report.Totals{OutputTokensPerS: report.Figure(done.tokens / seconds)}
	}
	_, gaps := l.gaps.itl()
	figures := map[string]float64{}
	for _, d := range report.Catalog() {
		if d.Stored == nil {
			continue
		}
		samples := gaps
		if d.Name != report.MetricITL {
			samples = []stats.Set{stats.Of(l.Samples[d.Name][from.samples[d.Name]:])}
		}
		at := func(p int) *float64 { return report.Figure(stats.Quantile(samples, p, 100)) }
		own := map[string]report.Metric{d.Name: {P50: at(50), P90: at(90), P99: at(99)}}
		for _, series := range d.Stored {
			if v := d.Value(own, totals, series.Stat); v != nil {
				figures[series.Name] = max(*v, smallestMS)
			}
		}
	}
	l.modelFigures(figures, from)
	return figures
}

func (l *Load) answersSince(from roundStart) baseline.Answers {
	ok := l.requests.OK - from.ok
	if ok == 0 || !l.countsTokens() {
		return baseline.Answers{}
	}
	return baseline.Answers{
		Tokens:         (l.answerTokens - from.answerTokens) / float64(ok),
		TokensPerChunk: float64(l.tokens-from.tokens) / float64(l.chunks-from.chunks),
	}
}

// measuredObjectives holds the samples of all rounds to the objectives.
func (l *Load) measuredObjectives() (measured []Objective) {
	for _, o := range l.objectives {
		samples := []stats.Set{stats.Of(l.Samples[o.Metric])}
		if o.Metric == report.MetricITL {
			samples, _ = l.gaps.itl()
		}
		measured = append(measured, o.measured(samples, PercentileOf(l.cfg.Serving.SLO)))
	}
	for _, g := range l.groups.by(figure.ByModel) {
		for _, o := range l.objectives {
			if samples := l.Samples[g.Of(o.Metric)]; samples != nil {
				o.Group = g.Group
				measured = append(measured, o.measured([]stats.Set{stats.Of(samples)}, PercentileOf(l.cfg.Serving.SLO)))
			}
		}
	}
	return measured
}
