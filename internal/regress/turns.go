package regress

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// Turns is the estimator for two servers that take turns.
//
// The shift is the trimmed mean of the turns' costs, kept near their median where the reference is steady.
// It has two lower bounds, and takes the higher: Student's, from the reference's own spread, which is sharp on
// a steady machine; and one from ranks, which is sharp where both sides swing together.
// Turns in a row share their noise, so the bound from ranks is the sign
// test's until the last look, whose stretch is long enough for Wilcoxon's.
type Turns struct {
	Launched bool
	Most     int
	Persists bool // quick launches that are inconclusive at Most may go on, up to StretchLaunches

	// For advice: the setting that gives Most, and the most that it takes.
	Setting    string
	SettingMax int
}

// gates holds each figure to its limit.
func (r Turns) gates(figures []pairs, limits Limits, last bool) (gates []report.Gate) {
	n := len(figures)
	if r.Launched { // they are few, and independent; and the percentiles of one metric rise and fall together
		n = len(slices.CompactFunc(slices.Clone(figures), func(a, b pairs) bool { return a.key.Metric == b.key.Metric && a.key.Group == b.key.Group }))
	}
	if r.Persists && len(figures) > 0 && len(figures[0].candidate) > r.Most {
		n *= stretchStrictness
	}
	for _, p := range figures {
		look := Look{Taken: len(p.candidate), Most: r.Most, Last: last}
		c := p.compare(r.count(look.Taken), func(costs stats.Set) Estimate {
			return r.estimate(costs, costsOf(p.reference, report.Define(p.key.Metric)), n, look)
		})
		gates = append(gates, limits.gate(c, look))
	}
	return gates
}

func (r Turns) estimate(costs stats.Set, reference []float64, figures int, look Look) Estimate {
	n := len(costs)
	e := Estimate{Shift: costs.Percentile(50), Low: math.Inf(-1), High: math.Inf(1), Reach: math.Inf(1), Doubt: couldBeChance}
	if n < r.Fewest() {
		return e
	}
	deviation := math.Sqrt2 * stat.StdDev(reference, nil)
	e.Shift = min(max(costs[n/5:n-n/5].Mean(), e.Shift-deviation), e.Shift+deviation)
	student := func(turns int, chance float64) float64 {
		return deviation * stats.StudentsT(float64(turns-1), chance) / math.Sqrt(float64(turns))
	}
	byRanks, _ := costs.Interval(0.5, look.chance(figures))
	if look.Last {
		byRanks, _ = costs.SignedRankInterval(look.chance(figures))
	}
	// Stalls in a few of the candidate's turns can move the median, while the reference happens to have none.
	centre := min(e.Shift, costs.Percentile(25)+deviation)
	e.Low = min(max(centre-student(n, look.chance(figures)), byRanks), e.Shift)
	_, e.High = costs.SignedRankInterval(passChance)
	e.High = max(min(e.Shift+student(n, passChance), e.High), e.Shift)
	if most := look.final().Taken; look.Last {
		e.Reach = min(student(most, look.final().chance(figures)), reachOf(costs, figures, look, most))
	}
	if !r.Launched {
		e.Luck = launchLuck
	}
	return e
}

// Validate refuses a bound under which no slowdown could fail.
func (r Turns) Validate() error {
	if r.Most >= r.Fewest() {
		return nil
	}
	return fmt.Errorf("%s is %d, and it takes %d to tell a slowdown from chance, so no server could fail: raise it", r.Setting, r.Most, r.Fewest())
}

func (r Turns) count(n int) string {
	if r.Launched {
		return stats.Count(n, "pair") + " of launches"
	}
	return stats.Count(n, "turn")
}

// Fewest returns the number of turns that it takes to say anything. A launch is already the middle of several samples.
func (r Turns) Fewest() int {
	if r.Launched {
		return minEvidence
	}
	return 2 * minEvidence
}

// RoundsForALaunch returns how many rounds of so many requests a launch needs, so that the fewest launches
// have EnoughRequests. A fault that comes with a server's 50th request would else never be met. A timed round has 0.
func RoundsForALaunch(requests int) int {
	if requests == 0 {
		return 1
	}
	return min((EnoughRequests/minEvidence+requests-1)/requests, BaselineRounds)
}

// advise says what to do about a run of so many turns that did not pass.
func (r Turns) advise(d Decision, taken int) Decision {
	switch {
	case d.Verdict == report.Fail:
		d.Advise(remark.Rerun("find what made the candidate slower than the reference, and then"))
	case d.Verdict == report.Inconclusive && r.Most < r.SettingMax:
		d.Advise(remark.Rerun("take more turns", remark.Setting{Name: r.Setting, Value: strconv.Itoa(min(3*max(r.Most, taken, minEvidence), r.SettingMax))}))
	case d.Verdict == report.Inconclusive:
		d.Advise(remark.Rerun("the servers differ by about the limit, or the noise is too large; on a quieter machine"))
	}
	return d
}
