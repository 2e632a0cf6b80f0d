package regress

import (
	"math"
	"slices"
	"time"

	"github.com/tarebench/tare/internal/stats"
)

// A Round holds samples that were taken one after another.
type Round []time.Duration

// complete reports whether there are rounds, and all have samples, all above 0.
func complete(rounds []Round) bool {
	return all(rounds, func(r Round) bool { return len(r) > 0 && slices.Min(r) > 0 })
}

// A side is the baseline or the run, in milliseconds.
type side struct {
	rounds []stats.Set
	pooled stats.Set
	jitter float64
}

// sideOf needs complete rounds.
func sideOf(rounds []Round) side {
	s := side{rounds: make([]stats.Set, len(rounds))}
	for i, r := range rounds {
		s.rounds[i] = stats.OfDurations(r)
	}
	s.pooled = stats.Of(slices.Concat(s.rounds...))
	s.jitter = s.rankJitter()
	return s
}

// byRound returns the quantile num/den of every round.
func (s side) byRound(num, den int) stats.Set { return stats.Of(s.inOrder(num, den)) }

// inOrder is byRound in the order of the rounds.
func (s side) inOrder(num, den int) []float64 {
	values := make([]float64, len(s.rounds))
	for i, r := range s.rounds {
		values[i] = r.Quantile(num, den)
	}
	return values
}

// rankJitter returns how far a sample lies from those of the same rank in the
// other rounds. A wide distribution that repeats in every round has none. It is
// the upper quartile, so that a stall now and then does not count.
func (s side) rankJitter() float64 {
	ranks := len(s.rounds[0])
	deviations := make([]float64, 0, ranks*len(s.rounds))
	for rank := 1; rank <= ranks; rank++ {
		deviations = appendDeviations(deviations, s.byRound(rank, ranks))
	}
	return percentileWithoutMax(stats.Of(deviations), 75)
}

// noise returns how far percentile p typically moves from round to round. Five
// rounds often agree by chance, so it is never taken to be below the jitter.
func (s side) noise(p int) float64 {
	return max(s.jitter, stats.Of(appendDeviations(nil, s.byRound(p, 100))).Percentile(50))
}

func (s side) fastest() float64 { return s.pooled[0] }

// noiseSpread returns how much time noise adds when it strikes.
func (s side) noiseSpread() float64 { return s.pooled.Percentile(90) - s.fastest() }

// fastSpread returns how far the fastest tenth of the samples spreads.
func (s side) fastSpread() float64 { return s.pooled.Percentile(10) - s.fastest() }

// scatter returns the jitter as a share of the median.
func (s side) scatter() float64 { return s.jitter / s.pooled.Percentile(50) }

// appendDeviations appends the distance of each value from their median.
func appendDeviations(to []float64, values stats.Set) []float64 {
	median := values.Percentile(50)
	for _, v := range values {
		to = append(to, math.Abs(v-median))
	}
	return to
}

// percentileWithoutMax returns percentile p, but never the largest value alone. Among fewer
// than ten values p90 is the largest, and one stall would decide it.
func percentileWithoutMax(values stats.Set, p int) float64 {
	return min(values.Percentile(p), largest(values, 2))
}

// largest returns the nth largest value, or the least if there are fewer.
func largest(values stats.Set, nth int) float64 { return values[max(len(values)-nth, 0)] }
