// Package stats summarises measurements, and estimates how two sets of them differ. It knows
// nothing of servers, and imports nothing of tare.
//
// tare has one percentile rule: nearest rank, x[ceil(n·p/100)-1] over the sorted
// samples. The result is always a value that was measured.
package stats

import (
	"math"
	"slices"
	"time"

	"github.com/montanaflynn/stats"
)

// Rule names the percentile rule in stored results.
const Rule = "nearest-rank"

// Definitions is the version of tare's formulas. Stored results carry it, and
// results of different versions are never compared.
const Definitions = 1

// A Set holds finite samples in rising order. It may be empty.
type Set []float64

// Of sorts values in place, drops NaN and infinities, and returns the rest.
func Of(values []float64) Set {
	values = slices.DeleteFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
	slices.Sort(values)
	return values
}

// OfDurations returns a Set of milliseconds. It leaves ds as it is.
func OfDurations(ds []time.Duration) Set {
	values := make([]float64, len(ds))
	for i, d := range ds {
		values[i] = Millis(d)
	}
	return Of(values)
}

// Millis returns d in milliseconds.
func Millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// FromMillis is the inverse of Millis, exact to the nanosecond.
func FromMillis(ms float64) time.Duration {
	return time.Duration(math.Round(ms * float64(time.Millisecond)))
}

// Rank returns the index, among n > 0 sorted samples, of the quantile num/den.
// It stays in integers, since 0.07*100 in floating point is one rank too high.
func Rank(n, num, den int) int {
	rank := (int64(n)*int64(num) + int64(den) - 1) / int64(den)
	return int(min(max(rank, 1), int64(n))) - 1
}

// Quantile returns the quantile num/den, or NaN if s is empty.
func (s Set) Quantile(num, den int) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return s[Rank(len(s), num, den)]
}

// Percentile returns percentile p, from 0 to 100, or NaN if s is empty.
func (s Set) Percentile(p int) float64 { return s.Quantile(p, 100) }

// Mean returns the arithmetic mean, or NaN if s is empty.
func (s Set) Mean() float64 {
	mean, _ := stats.Mean(stats.Float64Data(s)) // NaN comes with the only error
	return mean
}

// Jitter returns the population standard deviation, or NaN if s is empty.
func (s Set) Jitter() float64 {
	jitter, _ := stats.StandardDeviationPopulation(stats.Float64Data(s)) // as in Mean
	return jitter
}

// Median returns the middle value or the mean of the middle two, as benchstat does. It is for
// figures of whole runs, and is NaN for no values.
func Median(values []float64) float64 {
	median, _ := stats.Median(values) // as in Mean
	return median
}
