package metrics

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// A Side is one of the servers of a paired run. Other runs have only the Candidate.
type Side int

// The sides.
const (
	Candidate Side = iota
	Reference
)

func (s Side) String() string { return [...]string{"candidate", "reference"}[s] }

// A Step says what a request is for, in a gate that sends one at a time.
type Step struct {
	Length  int // of the prompt, in tokens
	Repeat  int
	Side    Side
	Priming bool // it fills the cache for the request after it, and is not measured
}

// A Timed is a Step with its record.
type Timed struct {
	Step
	clients.Record

	// Template is the server's count of the shortest prompt: what its chat template adds,
	// and the tag. It is 0 if that was not measured.
	Template int

	Host   host.Reading  // taken after a measured request; zero if none was
	GPU    *baseline.GPU // in the whole pass that it was sent in; nil if that was not read
	Stalls host.Stalls   // of tare's host, in the whole pass that it was sent in
}

// isCounted reports whether t is among the requests of the report.
func (t *Timed) isCounted() bool { return !t.Priming || !t.OK() }

// A Sequence is one round of requests that were sent one at a time.
type Sequence []Timed

// Measured yields the measured requests of one length and side that gave a token.
func Measured(length int, side Side, rounds ...Sequence) iter.Seq[*Timed] {
	return func(yield func(*Timed) bool) {
		for _, round := range rounds {
			for i := range round {
				t := &round[i]
				if t.Length == length && t.Side == side && !t.Priming && t.OK() && !yield(t) {
					return
				}
			}
		}
	}
}

// TTFTs returns the samples of one length and side.
func (s Sequence) TTFTs(length int, side Side) (samples []time.Duration) {
	for t := range Measured(length, side, s) {
		samples = append(samples, TTFT(&t.Record))
	}
	return samples
}

// Waits is TTFTs in milliseconds, without the time for which tare's host stood still.
func (s Sequence) Waits(length int, side Side) stats.Set {
	var waits []float64
	for t := range Measured(length, side, s) {
		waits = append(waits, stats.Millis(t.wait()))
	}
	return stats.Of(waits)
}

// Unstalled is TTFTs in milliseconds, without those that a stall of tare's host touched, unless they are the most.
func (s Sequence) Unstalled(length int) stats.Set {
	var rest []float64
	for t := range Measured(length, Candidate, s) {
		if t.wait() == TTFT(&t.Record) {
			rest = append(rest, stats.Millis(t.wait()))
		}
	}
	if waits := s.Waits(length, Candidate); 2*len(rest) < len(waits) {
		return waits
	}
	return stats.Of(rest)
}

func (t *Timed) wait() time.Duration {
	stalled := t.Stalls.Within(t.Origin(), t.Outputs[0])
	return TTFT(&t.Record) - min(stalled, max(TTFT(&t.Record)-time.Microsecond, 0))
}

// slowestOf returns the candidate's samples that lie furthest above the median of their length.
func slowestOf(rounds []Sequence, metrics map[string]report.Metric, lengths []int) []report.SlowRequest {
	return slowest(func(yield func(ranked) bool) {
		for n, round := range rounds {
			for _, length := range lengths {
				for t := range Measured(length, Candidate, round) {
					request := servedOf(&t.Record)
					shown := request.shown(n+1, t.Stalls)
					shown.Length = length
					if !yield(ranked{stats.Millis(t.wait()) - *metrics[report.AtLength(report.MetricTTFT, length)].P50, shown}) {
						return
					}
				}
			}
		}
	})
}

// SummarizeSequences pools rounds of the given lengths, the longest last. lateLimit is
// as in LatenessRemarks.
func SummarizeSequences(rounds []Sequence, lengths []int, lateLimit time.Duration) Summary {
	tally := NewTally()
	var timings ServerTimings
	for _, length := range lengths {
		tally.Samples.Expect(report.AtLength(report.MetricTTFT, length))
	}
	for _, round := range rounds {
		for i := range round {
			round[i].addTo(tally, &timings)
		}
	}
	s := tally.Summary(true)
	s.Totals.RatePerS, s.Totals.MeanConcurrency = nil, nil // one request at a time is no load
	s.Add(tally.LatenessRemarks(lateLimit), timings.Remarks(), bufferingRemarks(rounds))
	if s.Requests.Failed > 0 && s.Requests.Failures[0].Cause == clients.CauseNoOutput {
		s.Warnf("%d answers had no output, and gave no sample", s.Requests.Failures[0].Count)
	}
	s.Slowest = map[string][]report.SlowRequest{report.MetricTTFT: slowestOf(rounds, s.Metrics, lengths)}
	var stalls host.Stalls
	for _, round := range rounds {
		for i := range round {
			if len(round[i].Stalls) > 0 && (i == 0 || !slices.Equal(round[i].Stalls, round[i-1].Stalls)) {
				stalls = host.Merge(stalls, round[i].Stalls)
			}
		}
	}
	s.Add(stallRemarks(stalls.Total()))
	s.SetTimelineAt(lengths[len(lengths)-1], rounds)
	return s
}

// SetTimelineAt gives s the timeline of the candidate's samples of one length.
func (s *Summary) SetTimelineAt(length int, rounds []Sequence) {
	s.SetTimeline(report.AtLength(report.MetricTTFT, length), func(yield func(clients.Stamp, float64) bool) {
		for t := range Measured(length, Candidate, rounds...) {
			if !yield(t.Sent, stats.Millis(TTFT(&t.Record))) {
				return
			}
		}
	})
}

func (t *Timed) addTo(tally *Tally, timings *ServerTimings) {
	rec, suffix := &t.Record, "/"+strconv.Itoa(t.Length)
	if t.isCounted() {
		tally.Add(rec)
	} else {
		tally.anomalies.addResend(rec)
	}
	switch {
	case !rec.OK():
	case t.Side == Reference && !t.Priming:
		tally.Samples.Add(report.MetricReferenceTTFT+suffix, TTFT(rec))
	case t.Side == Candidate && t.Priming:
		tally.Samples.Add(report.MetricPrimingTTFT+suffix, TTFT(rec))
	case t.Side == Candidate:
		tally.Samples.Add(report.MetricTTFT+suffix, TTFT(rec))
		tally.Samples.Add(report.MetricTTFC+suffix, ttfc(rec))
		timings.Add(tally.Samples, suffix, rec)
	}
}

// SequenceRows returns a report's row for each round: the median at each length.
func SequenceRows(rounds []Sequence, lengths []int) (rows []report.Round) {
	for i, round := range rounds {
		medians := map[string]float64{}
		for _, length := range lengths {
			if samples := round.TTFTs(length, Candidate); len(samples) > 0 {
				medians[report.AtLength(report.MetricTTFT, length)+" p50"] = stats.OfDurations(samples).Percentile(50)
			}
		}
		rows = append(rows, roundRow(i+1, medians))
	}
	return rows
}

// roundRow returns a report's row for round n, from 1.
func roundRow(n int, figures map[string]float64) report.Round {
	return report.Round{Label: fmt.Sprintf("round %d", n), Figures: figures}
}

// bufferingRemarks warns if most answers came all at once.
func bufferingRemarks(rounds []Sequence) (remarks remark.List) {
	const (
		minTokens  = 4
		atOnceTPOT = 0.05 // ms; no model makes tokens that fast
	)
	answers, atOnce := 0, 0
	for _, round := range rounds {
		for i := range round {
			if t := &round[i]; t.OK() && !t.Priming && t.OutputTokens() >= minTokens {
				ms, _ := tpot(&t.Record)
				answers++
				atOnce += count(ms < atOnceTPOT)
			}
		}
	}
	if 2*atOnce > answers {
		remarks.Warnf("%d of %d answers arrived all at once, as when a proxy buffers the stream: ttft_ms is then the time of the whole answer; "+
			"turn the proxy's buffering off", atOnce, answers)
	}
	return remarks
}
