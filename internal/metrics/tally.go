package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// lifecycle lists the metrics of the harness's own stages.
var lifecycle = []string{report.MetricReadyToDispatch, report.MetricDispatchToPickup, report.MetricPickupToSend, report.MetricReadyToSend}

// Samples holds the pooled samples of each metric, by name.
type Samples map[string][]float64

// Add adds d to the named metric.
func (s Samples) Add(name string, d time.Duration) { s[name] = append(s[name], stats.Millis(d)) }

// Between adds the time between two stamps, unless one was never taken.
func (s Samples) Between(name string, from, to clients.Stamp) {
	if from != 0 && to != 0 {
		s.Add(name, to.Sub(from))
	}
}

// Expect makes the named metrics appear in the report even with no samples.
func (s Samples) Expect(names ...string) {
	for _, name := range names {
		s[name] = append(s[name], nil...)
	}
}

// A Tally sums up records one at a time, and keeps nothing of their chunks.
type Tally struct {
	Samples Samples // the lifecycle metrics; a check adds its own

	own       Samples // the lifecycle metrics without any wait for a slot
	requests  report.Requests
	tokens    int
	chunks    int
	shared    int
	input     inputTokens
	anomalies anomalies

	round  span
	closed spanTotals
}

// NewTally returns an empty Tally.
func NewTally() *Tally {
	t := &Tally{Samples: Samples{}, own: Samples{}}
	t.Samples.Expect(lifecycle...)
	return t
}

// Add counts rec. A failed request has lifecycle samples, but no tokens.
func (t *Tally) Add(rec *clients.Record) {
	t.Samples.Between(report.MetricReadyToDispatch, rec.Ready, rec.Dispatched)
	t.Samples.Between(report.MetricDispatchToPickup, rec.Dispatched, rec.PickedUp)
	t.Samples.Between(report.MetricPickupToSend, rec.PickedUp, rec.Sent)
	t.Samples.Between(report.MetricReadyToSend, rec.Ready, rec.Sent)
	t.own.Between(report.MetricReadyToDispatch, rec.Ready.Add(rec.SlotWait), rec.Dispatched)
	t.own.Between(report.MetricReadyToSend, rec.Ready.Add(rec.SlotWait), rec.Sent)
	t.round.add(rec)
	t.anomalies.add(rec)
	if !addOutcome(&t.requests, rec) {
		return
	}
	t.tokens += rec.OutputTokens()
	t.input.add(rec.Usage)
	t.chunks += len(rec.Outputs)
	for i := 1; i < len(rec.Outputs); i++ {
		sameChoice := len(rec.Choices) != len(rec.Outputs) || rec.Choices[i] == rec.Choices[i-1]
		if rec.Outputs[i] == rec.Outputs[i-1] && sameChoice {
			t.shared++
		}
	}
}

// addOutcome counts a request, and reports whether it succeeded.
func addOutcome(q *report.Requests, rec *clients.Record) (ok bool) {
	q.Scheduled++
	switch {
	case rec.OK():
		q.OK++
	case rec.Cancelled():
		q.Cancelled++
	default:
		addFailure(q, rec)
	}
	return rec.OK()
}

func addFailure(q *report.Requests, rec *clients.Record) {
	q.Failed++
	cause := cmp.Or(rec.Cause, clients.CauseNoOutput)
	i := slices.IndexFunc(q.Failures, func(f report.Failure) bool { return f.Cause == cause })
	if i < 0 {
		i = len(q.Failures)
		q.Failures = append(q.Failures, report.Failure{Cause: cause, Example: rec.Error})
	}
	q.Failures[i].Count++
}

// inputTokens sums the server's counts of the prompts.
type inputTokens struct {
	total, cached int
	cacheStated   bool
}

func (in *inputTokens) add(u clients.Usage) {
	if u.Prompt == nil {
		return
	}
	in.total += *u.Prompt
	if u.Cached == nil {
		return // a server that states the count elsewhere leaves out a count of 0
	}
	in.cacheStated = true
	in.cached += *u.Cached
	if *u.Cached > *u.Prompt {
		in.total += *u.Cached // its count of the prompt leaves them out
	}
}

func (in inputTokens) figures(seconds float64) (perS, cachedFraction *float64) {
	if in.total > 0 {
		perS = report.Figure(float64(in.total) / seconds)
	}
	if in.cacheStated {
		cachedFraction = report.Figure(float64(in.cached) / float64(in.total))
	}
	return perS, cachedFraction
}

// Unsent counts requests that were scheduled and never dispatched.
func (t *Tally) Unsent(n int) {
	t.requests.Scheduled += n
	t.requests.Unsent += n
}

// EndRound closes a span of load. The time until the next is no part of the run.
func (t *Tally) EndRound() {
	t.closed.add(&t.round)
	t.round = span{}
}

// Summary returns the counts, totals and metrics. With countTokens false, as for audio,
// there is no token figure.
func (t *Tally) Summary(countTokens bool) Summary {
	t.EndRound()
	s := Summary{Requests: sortedFailures(t.requests), Totals: t.closed.totals(), Metrics: map[string]report.Metric{}}
	s.Totals.Chunks = t.chunks
	s.Totals.Cancelled = t.requests.Cancelled
	s.Totals.SharedReads = t.shared
	s.Totals.RequestsPerS = report.Figure(float64(t.requests.OK) / s.Totals.DurationS)
	if countTokens {
		s.Totals.OutputTokens = t.tokens
		s.Totals.OutputTokensPerS = report.Figure(float64(t.tokens) / s.Totals.DurationS)
		s.Totals.InputTokens = t.input.total
		s.Totals.InputTokensPerS, s.Totals.CachedFraction = t.input.figures(s.Totals.DurationS)
	}
	for name, values := range t.Samples {
		s.Metrics[name] = report.Summarize(values)
	}
	s.Totals.Resent = t.anomalies.resent
	s.Totals.Dropped = t.anomalies.dropped
	s.Add(t.anomalies.remarks(t.requests))
	s.Unfit = s.Doubts != nil
	return s
}

// sortedFailures returns q with the most frequent failure first.
func sortedFailures(q report.Requests) report.Requests {
	q.Failures = slices.Clone(q.Failures)
	slices.SortStableFunc(q.Failures, func(a, b report.Failure) int { return b.Count - a.Count })
	return q
}

// OwnP99 returns the p99 of a lifecycle metric, less any wait for a slot, which
// is not the harness's doing. With no samples it is NaN.
func (t *Tally) OwnP99(stage string) float64 {
	values, ok := t.own[stage]
	if !ok {
		values = t.Samples[stage]
	}
	return stats.Of(values).Percentile(99)
}

// LatenessRemarks warns of each stage of the harness whose p99 is above limit, unless
// that is 0 or less.
func (t *Tally) LatenessRemarks(limit time.Duration) (remarks remark.List) {
	for _, stage := range lifecycle {
		if p99 := t.OwnP99(stage); limit > 0 && p99 > stats.Millis(limit) {
			remarks.Warnf("the harness was late: %s p99 is %.3f ms, above lifecycle_drift_warn_threshold_ms (%g); "+
				"use less concurrency or more machines, or run the preflight at this load", stage, p99, stats.Millis(limit))
		}
	}
	return remarks
}

// SharedReadRemarks warns if more than a twentieth of the chunks came in the same
// read as the chunk before.
func SharedReadRemarks(t report.Totals) (remarks remark.List) {
	if t.SharedReads*20 > t.Chunks {
		remarks.Warnf("%d of %d chunks shared a read, and so a stamp, with the chunk before: "+
			"the server or a proxy sends them in batches, or the client fell behind, and the gaps between chunks are not each token's own", t.SharedReads, t.Chunks)
	}
	return remarks
}
