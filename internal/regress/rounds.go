package regress

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// A series is one figure in two sets of rounds, a baseline's and a run's, in the figure's unit.
//
// Noise on a shared machine comes in spells that outlast a round, only adds time, and does not
// repeat itself. So a slowdown is sure as far as even the run's best round shows it.
type series struct {
	key         figure.Key
	now, before float64   // of the whole run, and of the baseline
	stored      []float64 // the baseline's rounds
	rounds      []float64 // the run's, in order, as far as no stall of tare's host spoilt them
	stalled     bool      // too many were spoilt, so these are estimates
	host        hostChange
}

// compareSeries estimates the change in each figure of one server.
func compareSeries(figures []series, look Look) []comparison {
	leastDeviation := unsteadiness(figures)
	comparisons := make([]comparison, len(figures))
	for i, s := range figures {
		c := comparison{key: s.key, now: s.now, before: s.before, over: stats.Count(look.Taken, "round")}
		switch {
		case !measured(s.rounds):
			c.lacking = "run"
		case !measured(s.stored):
			c.lacking = "baseline"
		default:
			c.Estimate, c.explained = s.estimate(leastDeviation, look)
			c.band = &report.Band{Low: slices.Min(s.stored), High: slices.Max(s.stored)}
		}
		comparisons[i] = c
	}
	return comparisons
}

// unsteadiness returns how much the baseline's server follows the noise of its host, as a deviation. A median can
// be steady on a quiet host, so it takes the longest time short of a p99, without the jitter that any server has.
func unsteadiness(figures []series) (deviation float64) {
	longest := 0.0
	for _, s := range figures {
		if report.Define(s.key.Metric).Unit == "ms" && s.key.Stat != "p99" && !isOccasional(s.key) && s.before >= longest && measured(s.stored) {
			longest = s.before
			deviation = spreadOf(s.storedCosts()).deviation - stats.Millis(wakeJitter)/s.before
		}
	}
	return deviation
}

func (s series) storedCosts() []float64 { return costsOf(s.stored, report.Define(s.key.Metric)) }

// A spread describes the costs of a baseline's rounds.
type spread struct{ mean, deviation, worst float64 }

// spreadOf takes the worst of three or more costs for the one next to it, since one stall can make it.
func spreadOf(costs []float64) spread {
	costs = slices.Sorted(slices.Values(costs))
	n := len(costs)
	if n == 0 {
		return spread{}
	}
	if n >= minEvidence {
		costs[n-1] = costs[n-2]
	}
	s := spread{mean: stat.Mean(costs, nil), worst: costs[n-1]}
	if n > 1 {
		s.deviation = stat.StdDev(costs, nil)
	}
	return s
}

// estimate also returns the cost that noise and the host explain in a full run.
func (s series) estimate(leastDeviation float64, look Look) (e Estimate, inFull float64) {
	d := report.Define(s.key.Metric)
	costs, base := costsOf(s.rounds, d), spreadOf(s.storedCosts())
	before := costOf(s.before, d)
	level := max(base.mean, before)
	host := s.host.effectOn(s.key, s.before)
	steady := mostExplained(max(base.deviation, leastDeviation)) * shortOf(FullRounds, len(s.stored))
	explained := func(rounds int) float64 {
		return min(s.margin(base.deviation, host, rounds)+host.slower, steady) + host.waiting
	}

	e = Estimate{Shift: costOf(s.now, d) - before, Luck: launchLuck}
	best, burst := slices.Min(costs), slices.Max(s.storedCosts())-level
	excused := max(explained(len(costs)), launchLuck)
	e.Low = best - level - excused
	if later := costs[len(costs)/2:]; len(later) >= minEvidence && !isUpper(s.key.Stat) {
		// A server that gets slower as it runs has a good first round.
		e.Low = max(e.Low, slices.Min(later)-level-host.waiting-max(steady, burst, math.Log(creep)))
	}
	e.Low = min(e.Low, e.Shift)
	e.Haste = max(explained(len(costs)), burst)
	e.High = e.Shift + distuv.UnitNormal.Quantile(1-passChance)*base.deviation*math.Sqrt(1/float64(len(costs))+1/float64(len(s.stored)))
	e.Noise = min(passDeviations*base.deviation, max(math.Log(Gross), base.worst-before))
	if s.key.Stat == "p99" { // where the baseline stalls in some rounds, it lies at either end
		e.Noise = max(e.Noise, base.worst-slices.Min(s.storedCosts()))
	}
	inFull = explained(look.final().Taken)
	// The best of more rounds lies lower, and may meet another host.
	e.Reach = level - slices.Min(s.storedCosts()) + min(inFull+host.faster+hostFactor*host.deviation, steady+host.waiting)

	noiseAlone := min(s.margin(base.deviation, host, len(costs)), steady)
	excuses := host.words != "" && explained(len(costs)) > noiseAlone
	switch {
	case excuses && e.Shift <= explained(len(costs))+e.Noise:
		e.Doubt = hostExplains + host.words
	case s.stalled:
		e.Doubt = "tare's own host stalled in most rounds, which may explain it"
	case excuses && best-level > noiseAlone:
		e.Doubt = fmt.Sprintf("its best round had %s, and the host is slower than for the baseline, which can explain that much: %s", inUnit(ratioOf(best, d), d), host.words)
	case best-level <= max(burst, launchLuck) && best-before < e.Shift/2:
		e.Doubt = "not in every round: the best had " + inUnit(ratioOf(best, d), d)
	default:
		e.Doubt = fmt.Sprintf("its best round had %s, and noise like the baseline's can take a whole run to %s",
			inUnit(ratioOf(best, d), d), inUnit(ratioOf(level+excused, d), d))
	}
	return s.host.gpu.excuse(e), inFull + s.host.gpu.slower
}

// margin returns how far noise may lift the best of so many rounds over the baseline's mean.
func (s series) margin(deviation float64, host hostEffect, rounds int) float64 {
	margin := (deviation + hostShare*host.deviation) * shortOf(FullRounds, rounds) * shortOf(FullRounds, len(s.stored))
	most := (math.Log(Gross)*shortOf(minEvidence, rounds) + deviation) * math.Sqrt(shortOf(FullRounds, len(s.stored)))
	if s.key.Stat == "min" {
		margin *= fastestShare
	}
	if !s.host.known() {
		margin *= blindFactor
	}
	return min(margin, most)
}

// isUpper reports whether a statistic is one that a few stalls can move.
func isUpper(stat string) bool { return percentiles[stat] > 50 }

// mostExplained bounds what noise and the host can explain in a server whose rounds have the given deviation.
func mostExplained(deviation float64) float64 {
	relative := deviation / steadyDeviation
	return relative * relative
}

// shortOf returns how many times n is short of a full number, and at least 1.
func shortOf(full, n int) float64 { return max(1, float64(full)/float64(n)) }

// middle returns the middle value of a figure, or the worse of two, so that one lucky round
// does not outvote a bad one. It is NaN if there is none.
func middle(values []float64, d report.Definition) float64 {
	sorted := stats.Of(slices.Clone(values))
	if len(sorted) == 0 {
		return math.NaN()
	}
	if d.HigherIsBetter {
		slices.Reverse(sorted)
	}
	return sorted[len(sorted)/2]
}

// improved returns the rounds that are to take the anchor's place for good, or nil. They are those of the latest
// stored runs, if each has a middle that beats all of the anchor by more than the limit.
func (l Limits) improved(key figure.Key, history [][][]float64) [][]float64 {
	if len(history) <= confirmingRuns || len(history[0]) == 0 {
		return nil
	}
	d, latest := report.Define(key.Metric), history[len(history)-confirmingRuns:]
	anchor := slices.Min(costsOf(slices.Concat(history[0]...), d))
	clearlyBetter := func(run [][]float64) bool {
		v := middle(slices.Concat(run...), d)
		return above(anchor-costOf(v, d), l.Cost(key, v))
	}
	if !all(latest, clearlyBetter) {
		return nil
	}
	return slices.Concat(latest...)
}
