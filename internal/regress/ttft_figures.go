package regress

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/stats"
)

func keyAt(length int, stat string) figure.Key {
	return figure.Key{Metric: report.MetricTTFT, Group: figure.Group{By: figure.ByLength, Value: strconv.Itoa(length)}, Stat: stat}
}

// percentiles gives the rank of each statistic.
var percentiles = map[string]int{"min": 0, "p50": 50, "p90": 90, "p99": 99}

// samples holds those of one prompt length, round by round.
type samples []stats.Set

func samplesOf(rounds []metrics.Sequence, length int, side metrics.Side) (s samples) {
	for _, round := range rounds {
		s = append(s, stats.OfDurations(round.TTFTs(length, side)))
	}
	return s
}

func storedSamples(rounds baseline.Rounds) (s samples) {
	for _, round := range rounds {
		s = append(s, stats.Of(slices.Clone(round)))
	}
	return s
}

// byRound gives NaN for a round with no samples, and 0 for one with a sample of 0.
func (s samples) byRound(stat string) (values []float64) {
	for _, round := range s {
		v := round.Percentile(percentiles[stat])
		if len(round) > 0 && round[0] <= 0 {
			v = 0
		}
		values = append(values, v)
	}
	return values
}

// whole returns a statistic of all rounds together. The fastest sample of all may be luck, so it takes a middle round's.
func (s samples) whole(stat string) float64 {
	if stat == "min" {
		return middle(s.byRound(stat), report.Definition{})
	}
	pooled := stats.Of(slices.Concat(s...))
	if len(s) < minEvidence {
		return pooled.Percentile(percentiles[stat])
	}
	return percentileWithoutMax(pooled, percentiles[stat])
}

// judgeSeries holds each length to its baseline.
//
// Noise only adds time, so on a noisy machine the fastest sample of each round shows a slowdown that
// the median cannot. Its gate is shown only where it has more to say than the median's.
func (j TTFT) judgeSeries(rounds []metrics.Sequence, last bool) Decision {
	statistics := []string{"min", "p50", "p90"}
	look := lookAfter(len(rounds), j.MaxRounds, last)
	judged := rounds[:look.Taken]
	file, hosts := j.Baseline.File, hostsOf(judged)
	var figures []series
	for _, length := range j.Lengths {
		name := baseline.TTFTSeries(length)
		stored, run := storedSamples(file.History(name)[0]), samplesOf(judged, length, metrics.Candidate)
		var unstalled samples
		for _, round := range judged {
			unstalled = append(unstalled, round.Unstalled(length))
		}
		host := hostChangeOf(file.Host(name), hosts)
		for _, stat := range statistics {
			figures = append(figures, series{
				key: keyAt(length, stat), now: run.whole(stat), before: stored.whole(stat),
				stored: stored.byRound(stat), rounds: unstalled.byRound(stat), host: host,
			})
		}
	}

	var gates []report.Gate
	var reaches []float64
	for ofLength := range slices.Chunk(compareSeries(figures, look), len(statistics)) {
		fastest, median, p90 := j.Limits.gate(ofLength[0], look), j.Limits.gate(ofLength[1], look), j.Limits.gate(ofLength[2], look)
		if c := ofLength[1]; above(max(c.Reach, c.Noise), max(j.Limits.Cost(c.key, c.before), c.Luck)) {
			if fastest.Result != report.Pass && median.Result != report.Fail && fastest.Result != median.Result {
				gates = append(gates, fastest)
			}
			if best, ok := sharpest([]report.Gate{fastest, median}); ok {
				median.DetectablePct = best.DetectablePct
			}
		}
		gates = append(gates, median, p90)
		reaches = append(reaches, ofLength[2].explained)
	}
	anchor := func(length int) samples { return storedSamples(file.Runs[0].Series[baseline.TTFTSeries(length)]) }
	return adviseOnBaseline(j.Limits.decideWithTails(gates, j.tails(rounds, anchor, reaches), theBaseline, last), report.Paired)
}

// judgePairs compares two servers that run all along.
func (j TTFT) judgePairs(rounds []metrics.Sequence, last bool) Decision {
	look := lookAfter(len(rounds), j.MaxRounds, last)
	var gates []report.Gate
	for _, length := range j.Lengths {
		p := pairsIn(rounds[:look.Taken], length)
		p.key = keyAt(length, "p50")
		gates = append(gates, j.Limits.gate(p.median(len(j.Lengths), look), look))
		p.key = keyAt(length, "p90")
		gates = append(gates, j.Limits.gate(p.p90(), look))
	}
	return j.adviseOnPairs(j.Limits.decideWithTails(gates, j.pairedTails(rounds), theReference, last))
}

// pairsIn returns the repeats of one length in which both sides gave a token.
func pairsIn(rounds []metrics.Sequence, length int) (p pairs) {
	for _, round := range rounds {
		references := map[int]float64{}
		for t := range metrics.Measured(length, metrics.Reference, round) {
			references[t.Repeat] = stats.Millis(metrics.TTFT(&t.Record))
		}
		for t := range metrics.Measured(length, metrics.Candidate, round) {
			if reference, ok := references[t.Repeat]; ok {
				p.candidate = append(p.candidate, stats.Millis(metrics.TTFT(&t.Record)))
				p.reference = append(p.reference, reference)
			}
		}
	}
	return p
}

// judgeLaunches compares two servers that are launched for each round.
func (j TTFT) judgeLaunches(rounds []metrics.Sequence, last bool) Decision {
	var figures []pairs
	for _, length := range j.Lengths {
		candidate, reference := samplesOf(rounds, length, metrics.Candidate), samplesOf(rounds, length, metrics.Reference)
		for _, stat := range []string{"p50", "p90"} {
			figures = append(figures, pairs{keyAt(length, stat), candidate.byRound(stat), reference.byRound(stat)})
		}
	}
	gates := j.Launches.gates(figures, j.Limits, last)
	return j.Launches.advise(j.Limits.decideWithTails(gates, j.pairedTails(rounds), theReference, last), len(rounds))
}

func (j TTFT) pairedTails(rounds []metrics.Sequence) []tail {
	reference := func(length int) samples { return waitsOf(rounds, length, metrics.Reference) }
	return j.tails(rounds, reference, make([]float64, len(j.Lengths)))
}

func waitsOf(rounds []metrics.Sequence, length int, side metrics.Side) (s samples) {
	for _, round := range rounds {
		s = append(s, round.Waits(length, side))
	}
	return s
}

// tails pools the slow requests of all lengths, each by its own measure. reaches holds what noise explains at each.
func (j TTFT) tails(rounds []metrics.Sequence, old func(length int) samples, reaches []float64) []tail {
	if j.Long {
		return nil
	}
	var tails []tail
	for _, stat := range []string{"p90", "p99"} {
		t := tail{name: report.TotalSlowFraction, now: make([]tailRound, len(rounds))}
		var tooLong []string
		for i, length := range j.Lengths {
			before := old(length)
			beyond := j.Limits.slowBeyond(keyAt(length, ""), before.byRound(stat), reaches[i])
			tooLong = append(tooLong, fmt.Sprintf("%s ms at %d tokens", stats.Short(beyond), length))
			for n, waits := range before {
				if n == len(t.before) {
					t.before = append(t.before, tailRound{})
				}
				t.before[n].add(waits, beyond)
			}
			for n, waits := range waitsOf(rounds, length, metrics.Candidate) {
				t.now[n].add(waits, beyond)
			}
		}
		t.slow = "waited too long for a first token (ttft_ms over " + strings.Join(tooLong, ", ") + ")"
		tails = append(tails, t)
	}
	return tails
}
