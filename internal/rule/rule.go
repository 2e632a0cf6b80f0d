// Package rule decides whether a server got slower, in the presence of noise.
// It has no clock and does no I/O.
package rule

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tarebench/tare/internal/sample"
)

// An Outcome is what a rule makes of the rounds so far.
type Outcome int

// The outcomes.
const (
	Pass Outcome = iota
	Fail
	Inconclusive
	More // take another round; never the outcome of a last round
)

func (o Outcome) String() string {
	return [...]string{"PASS", "FAIL", "INCONCLUSIVE", "MORE"}[o]
}

// BaselineRounds is how many rounds a new baseline takes.
const BaselineRounds = 5

// A Round holds samples that were taken one after another.
type Round []time.Duration

// Limits bound a rise. To fail, it must exceed both its percentage and Floor.
type Limits struct {
	MedianPct, P90Pct float64
	Floor             time.Duration
}

// A Series is one prompt length.
type Series struct {
	Stored [][]Round // the baseline's runs, oldest first
	Rounds []Round
}

// A Figure is the judgement of one statistic.
type Figure struct {
	Outcome            Outcome
	Value, Base, Limit float64
	Low, High          float64
	DetectablePct      float64
	Why                string
}

// A Finding is the judgement of one prompt length.
type Finding struct{ Median, P90 Figure }

// A Pair holds two matched samples.
type Pair struct{ Candidate, Reference time.Duration }

// A Trend has one value for each round.
type Trend struct {
	Stored          [][]float64
	Rounds          []float64
	LimitPct, Floor float64
	HigherIsBetter  bool
}

func figure(v, base, pct, floor float64, up, last bool) Figure {
	f := Figure{Value: v, Base: base, Limit: base + max(base*pct/100, floor), Low: base, High: base, DetectablePct: pct}
	ok := v <= f.Limit
	if up {
		f.Limit = base - max(base*pct/100, floor)
		ok = v >= f.Limit
	}
	if !ok || math.IsNaN(v) {
		f.Outcome, f.Why = More, fmt.Sprintf("%.4g against %.4g", v, base)
		if last {
			f.Outcome = Fail
		}
	}
	return f
}

// Golden holds each series to its baseline.
func Golden(series []Series, lim Limits, last bool) (o Outcome, fs []Finding) {
	for _, s := range series {
		now, base := sample.OfDurations(slices.Concat(s.Rounds...)), sample.OfDurations(slices.Concat(s.Stored[0]...))
		f := Finding{
			figure(now.Percentile(50), base.Percentile(50), lim.MedianPct, sample.Millis(lim.Floor), false, last),
			figure(now.Percentile(90), base.Percentile(90), lim.P90Pct, sample.Millis(lim.Floor), false, last),
		}
		o, fs = max(o, f.Median.Outcome, f.P90.Outcome), append(fs, f)
	}
	return o, fs
}

// Paired holds a candidate to a reference.
func Paired(series [][][]Pair, lim Limits, last bool) (Outcome, []Finding) {
	var all []Series
	for _, s := range series {
		var c, r Round
		for _, p := range slices.Concat(s...) {
			c, r = append(c, p.Candidate), append(r, p.Reference)
		}
		all = append(all, Series{[][]Round{{r}}, []Round{c}})
	}
	return Golden(all, lim, last)
}

// Rounds holds each trend to its baseline.
func Rounds(trends []Trend, last bool) (o Outcome, fs []Figure) {
	for _, t := range trends {
		f := figure(sample.Of(slices.Clone(t.Rounds)).Percentile(50), sample.Of(slices.Clone(t.Stored[0])).Percentile(50), t.LimitPct, t.Floor, t.HigherIsBetter, last)
		o, fs = max(o, f.Outcome), append(fs, f)
	}
	return o, fs
}

// Single judges a run of one round.
func Single(trends []Trend) (Outcome, []Figure) { return Rounds(trends, true) }
