package regress

import (
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/stats"
)

// A slowdown's first reason opens with its stage, which is one of overhead, prefill, decode,
// queue and cache. A sentence names one stage, and uses none of the other four words.

// firstSlowdown returns the gate that the first reason of d is about, if that is a slowdown. Rare stalls show no
// stage, and may be all that moved a tail or a throughput: beside them, it returns a median that surely rose.
func firstSlowdown(d Decision) (report.Gate, bool) {
	i := slices.IndexFunc(d.Gates, func(g report.Gate) bool {
		return d.Verdict == report.Fail && g.Result == report.Fail && g.DriftPct != nil && g.Stage != TailStage && g.Reason == d.Reasons[0]
	})
	if i < 0 {
		return report.Gate{}, false
	}
	if _, stalls := d.stalls(); !stalls || d.Gates[i].Stat == "p50" || d.Gates[i].Stat == "min" {
		return d.Gates[i], true
	}
	const doubledPct = 100 // which no rare stall does to a median, however wide its interval still is
	i = slices.IndexFunc(d.Gates, func(g report.Gate) bool {
		return g.Stat == "p50" && g.DriftPct != nil && (g.LowPct != nil && *g.LowPct > 0 || *g.DriftPct > doubledPct)
	})
	return d.Gates[max(i, 0)], i >= 0
}

// A Diagnosis names the stage that got slower. Its zero value names none.
type Diagnosis struct{ Stage, Evidence string }

func diagnosis(stage, format string, args ...any) Diagnosis {
	return Diagnosis{stage, fmt.Sprintf(format, args...)}
}

// with returns d with its stage, which opens the first reason.
func (d Decision) with(cause Diagnosis) Decision {
	if cause.Stage == "" {
		return d
	}
	d.Stage = cause.Stage
	d.Reasons = slices.Clone(d.Reasons)
	d.Reasons[0] = cause.Stage + ": " + cause.Evidence + "; " + d.Reasons[0]
	return d
}

// A line is a time that grows with a prompt's length, in milliseconds.
type line struct{ fixed, perToken float64 }

// fit returns the line through the times at the lengths, of which there are at least two.
func fit(lengths []int, times []float64) (l line) {
	tokens, weights := make([]float64, len(times)), make([]float64, len(times))
	for i, ms := range times {
		tokens[i] = float64(lengths[i])
		weights[i] = 1 / (ms * ms) // noise is a share of the time
	}
	l.fixed, l.perToken = stat.LinearRegression(tokens, times, weights, false)
	return l
}

func (j TTFT) perTokenStage() string {
	if j.Warm {
		return report.StageCache
	}
	return report.StagePrefill
}

// NameStage says where the slowdown of a judged run is. It fits a line to TTFT against
// the prompt's length, before and now: the fixed part is overhead, and the part for each token
// is the prefill or, if the prompt is cached, the cache.
func (j TTFT) NameStage(d Decision, rounds []metrics.Sequence) Decision {
	g, ok := firstSlowdown(d)
	if !ok {
		return d
	}
	perToken := j.perTokenStage()
	before, now := j.byLength(rounds, percentiles[g.Stat])
	if len(j.Lengths) == 1 {
		const dominant = 8192 // tokens that dwarf any fixed time
		if j.Lengths[0] < dominant {
			d.Notef("one prompt length cannot show where the slowdown is: set two or more in ttft.prompt_lengths")
			return d
		}
		return d.with(diagnosis(perToken, "1,000 prompt tokens take %s ms, against %s", stats.Short(1000*now[0]/float64(j.Lengths[0])), stats.Short(1000*before[0]/float64(j.Lengths[0]))))
	}

	was, is := fit(j.Lengths, before), fit(j.Lengths, now)
	// What each part adds, as a share of the time before, summed over the lengths.
	var byFixed, byTokens float64
	for i, ms := range before {
		byFixed += (is.fixed - was.fixed) / ms
		byTokens += (is.perToken - was.perToken) * float64(j.Lengths[i]) / ms
	}
	// Where both parts grew alike, the whole server is slower, and most of its time is the tokens'.
	longest := float64(j.Lengths[len(j.Lengths)-1])
	if byFixed > byTokens && is.fixed-was.fixed > (is.perToken-was.perToken)*longest/2 {
		return d.with(diagnosis(report.StageOverhead, "a request takes %s ms more whatever its length, and 1,000 prompt tokens take %s ms, against %s",
			stats.Short(is.fixed-was.fixed), stats.Short(1000*is.perToken), stats.Short(1000*was.perToken)))
	}
	return d.with(diagnosis(perToken, "1,000 prompt tokens take %s ms, against %s, and the fixed time of a request moved by %+.1f ms",
		stats.Short(1000*is.perToken), stats.Short(1000*was.perToken), is.fixed-was.fixed))
}

// byLength returns a percentile of TTFT at each length: of the baseline or the reference, and of the run.
// One with no samples is NaN.
func (j TTFT) byLength(rounds []metrics.Sequence, percentile int) (before, now []float64) {
	pooled := func(length int, side metrics.Side) stats.Set {
		var samples []time.Duration
		for _, round := range rounds {
			samples = append(samples, round.TTFTs(length, side)...)
		}
		return stats.OfDurations(samples)
	}
	for _, length := range j.Lengths {
		stored := pooled(length, metrics.Reference)
		if j.Baseline.File != nil {
			stored = stats.Of(slices.Concat(j.Baseline.File.History(baseline.TTFTSeries(length))[0]...))
		}
		before = append(before, stored.Percentile(percentile))
		now = append(now, pooled(length, metrics.Candidate).Percentile(percentile))
	}
	return before, now
}
