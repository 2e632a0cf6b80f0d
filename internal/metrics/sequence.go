package metrics

import (
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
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
}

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
	s.Add(tally.LatenessRemarks(lateLimit), timings.Remarks())
	if s.Requests.Failed > 0 && s.Requests.Failures[0].Cause == clients.CauseNoOutput {
		s.Warnf("%d answers had no output, and gave no sample", s.Requests.Failures[0].Count)
	}
	longest := lengths[len(lengths)-1]
	s.Timeline = Timeline(report.AtLength(report.MetricTTFT, longest), func(yield func(clients.Stamp, float64) bool) {
		for t := range Measured(longest, Candidate, rounds...) {
			if !yield(t.Sent, sample.Millis(TTFT(&t.Record))) {
				return
			}
		}
	})
	return s
}

func (t *Timed) addTo(tally *Tally, timings *ServerTimings) {
	rec, suffix := &t.Record, "/"+strconv.Itoa(t.Length)
	if !t.Priming {
		tally.Add(rec)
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
				medians[report.AtLength(report.MetricTTFT, length)+" p50"] = sample.OfDurations(samples).Percentile(50)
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

// FewestPromptTokens returns the server's lowest count of the prompts of each length
// that it counted.
func FewestPromptTokens(rounds []Sequence, lengths []int) map[int]int {
	fewest := map[int]int{}
	for _, length := range lengths {
		for t := range Measured(length, Candidate, rounds...) {
			if n := t.Usage.Prompt; n != nil && *n > 0 && (fewest[length] == 0 || *n < fewest[length]) {
				fewest[length] = *n
			}
		}
	}
	return fewest
}
