package gates

import (
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
)

func (s *shot) ttft() time.Duration { return s.rec.Outputs[0].Sub(s.rec.Sent) }

// sampled yields the measured shots of one length and side that gave a token.
func (run *latencyRun) sampled(length, side int) iter.Seq[*shot] {
	return func(yield func(*shot) bool) {
		for i := range run.shots {
			if s := &run.shots[i]; s.length == length && s.side == side && !s.priming && s.rec.OK() && !yield(s) {
				return
			}
		}
	}
}

// samples returns the TTFTs of one length and side, by round.
func (run *latencyRun) samples(length, side int) []regress.Round {
	rounds := make([]regress.Round, run.rounds)
	for s := range run.sampled(length, side) {
		rounds[s.round-1] = append(rounds[s.round-1], s.ttft())
	}
	return rounds
}

// pairs returns the repeats of one length in which both sides gave a token, by round.
func (run *latencyRun) pairs(length int) [][]regress.Pair {
	type place struct{ round, repeat int }
	references := map[place]time.Duration{}
	for s := range run.sampled(length, 1) {
		references[place{s.round, s.repeat}] = s.ttft()
	}
	rounds := make([][]regress.Pair, run.rounds)
	for s := range run.sampled(length, 0) {
		if reference, ok := references[place{s.round, s.repeat}]; ok {
			rounds[s.round-1] = append(rounds[s.round-1], regress.Pair{Candidate: s.ttft(), Reference: reference})
		}
	}
	return rounds
}

// storedSeries returns the samples as a golden file keeps them.
func (run *latencyRun) storedSeries() map[string][][]float64 {
	series := map[string][][]float64{}
	for _, length := range run.lengths {
		for _, round := range run.samples(length, 0) {
			series[metricName(length)] = append(series[metricName(length)], sample.OfDurations(round))
		}
	}
	return series
}

// fill puts the figures of all rounds in r.
func (run *latencyRun) fill(r *report.Report) {
	tally := metrics.NewTally()
	var timings metrics.ServerTimings
	for _, length := range run.lengths {
		tally.Samples.Expect(metricName(length))
	}
	for i := range run.shots {
		s := &run.shots[i]
		suffix := "/" + strconv.Itoa(s.length)
		if !s.priming {
			tally.Add(&s.rec)
		}
		switch {
		case !s.rec.OK():
		case s.side == 1 && !s.priming:
			tally.Samples.Add("reference_ttft_ms"+suffix, s.ttft())
		case s.side == 0 && s.priming:
			tally.Samples.Add("priming_ttft_ms"+suffix, s.ttft())
		case s.side == 0:
			first, _, _ := metrics.ChunkSpan(&s.rec)
			tally.Samples.Add(metricName(s.length), s.ttft())
			tally.Samples.Between("ttfc_ms"+suffix, s.rec.Sent, first)
			timings.Add(tally.Samples, suffix, &s.rec)
		}
	}
	tally.Fill(r, true)
	r.Totals.RatePerS, r.Totals.MeanConcurrency = nil, nil // one request at a time is no load
	tally.WarnOfDrift(r, run.cfg.LifecycleWarn)
	timings.Explain(r)
	run.noteSizes(r)

	longest := run.lengths[len(run.lengths)-1]
	r.Timeline = metrics.Timeline(metricName(longest), func(yield func(clients.Stamp, float64) bool) {
		for s := range run.sampled(longest, 0) {
			if !yield(s.rec.Sent, sample.Millis(s.ttft())) {
				return
			}
		}
	})
	for i := range run.rounds {
		r.Rounds = append(r.Rounds, report.Round{Label: fmt.Sprintf("round %d", i+1), Figures: map[string]float64{}})
	}
	for _, length := range run.lengths {
		for i, round := range run.samples(length, 0) {
			if len(round) > 0 {
				r.Rounds[i].Figures[metricName(length)+" p50"] = sample.OfDurations(round).Percentile(50)
			}
		}
	}
}

// noteSizes says how long the prompts were by the server's own count.
func (run *latencyRun) noteSizes(r *report.Report) {
	var counts []string
	for _, length := range run.lengths {
		fewest := 0
		for s := range run.sampled(length, 0) {
			if n := s.rec.Usage.Prompt; n != nil && (fewest == 0 || *n < fewest) {
				fewest = *n
			}
		}
		if fewest == 0 {
			continue
		}
		counts = append(counts, fmt.Sprintf("%d for %d", fewest, length))
		size := run.sizes[metricName(length)]
		if size.Tokens == 0 {
			size.Tokens = fewest
			run.sizes[metricName(length)] = size
			if 4*fewest < 3*size.Words {
				r.Warnings = append(r.Warnings, fmt.Sprintf("the server counts %d tokens in a prompt of %d words, so it seems to cut the prompt short: "+
					"lower %s, or start it with a larger context", fewest, size.Words, run.lengthSetting))
			}
		}
		if max(fewest-size.Tokens, size.Tokens-fewest) > max(size.Tokens/20, 8) {
			r.Warnings = append(r.Warnings, fmt.Sprintf("the server counts %d tokens in a prompt that had %d in the baseline: its tokenizer or chat template has changed", fewest, size.Tokens))
		}
	}
	switch {
	case len(counts) > 0:
		r.Notes = append(r.Notes, "prompt tokens by the server's count: "+strings.Join(counts, ", "))
	case r.Requests.OK > 0:
		r.Warnings = append(r.Warnings, "the server states no usage, so a word stands for a token")
	}
	if r.Requests.Failed > 0 && r.Requests.Failures[0].Cause == clients.CauseNoOutput {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%d answers had no output, and gave no sample", r.Requests.Failures[0].Count))
	}
}

func (run *latencyRun) writeRequests(w io.Writer) error {
	return metrics.Write(w, func(yield func(metrics.Line) bool) {
		for i := range run.shots {
			s := &run.shots[i]
			line := metrics.NewLine(&s.rec)
			line.Round, line.Length = s.round, s.length
			if run.Kind == report.Paired {
				line.Side = []string{"candidate", "reference"}[s.side]
			}
			if !s.priming && !yield(line) {
				return
			}
		}
	})
}
