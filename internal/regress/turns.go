package regress

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/tarebench/tare/internal/stats"
)

// errorBudget is the chance that a run of turns fails two equal servers, over all its figures and
// looks. Half is for the last look, and the looks before it share the rest (Bonferroni).
const errorBudget = 0.01

// power is how often a slowdown of the size that a report states would fail.
const power = 0.8

// A Comparison is one figure of two servers that take turns.
type Comparison struct {
	Candidate, Reference []float64 // one value for each turn
	LimitPct, Floor      float64   // to fail, a change must exceed both
	HigherIsBetter       bool
}

// Turns is the rule for two servers that take turns. It is a t test on the logarithm of each
// turn's ratio. A fifth of the turns is trimmed from each end, so that stalls cannot sway it;
// launches are too few for that, and each is already the middle of several samples.
type Turns struct {
	Launched bool
	Most     int

	// For advice: the setting that gives Most, and the most that it takes.
	Setting    string
	SettingMax int
}

// Judge holds each candidate to its reference. A Figure's values are ratios of the two, and its
// band is a 90% interval. Call it after each turn, until the outcome is not More. To fail early a
// figure must be surely past its limit, and to fail at the last, past it and surely worse.
func (r Turns) Judge(comparisons []Comparison, last bool) (Outcome, []Figure) {
	lastChance := errorBudget / 2 / float64(len(comparisons))
	chance := lastChance
	if !last {
		chance /= float64(max(r.Most-1, 1))
	}
	var passT, failT float64 // in standard errors
	if len(comparisons) > 0 {
		kept := max(r.kept(len(comparisons[0].Candidate)), 2)
		passT, failT = stats.StudentsT(float64(kept-1), passChance), stats.StudentsT(float64(kept-1), chance)
	}
	return judgeEach(comparisons, func(c Comparison) Figure {
		if !measured(c.Candidate) || !measured(c.Reference) {
			return missing("run")
		}
		costs, limit := c.costs(), c.limit()
		e := r.estimate(costs)
		value, margin := e.Shift, passT*e.StandardError
		low, high := value-margin, value+margin
		f := Figure{
			Value: c.ratio(value), Base: 1, Limit: c.ratio(limit),
			Low: min(c.ratio(low), c.ratio(high)), High: max(c.ratio(low), c.ratio(high)),
			DetectablePct: math.NaN(),
		}
		if last {
			f.DetectablePct = math.Abs(risePct(c.ratio(r.detectable(e, limit, lastChance)), 1))
		}
		switch {
		case high <= limit:
			return f
		case last && !above(value, limit) && high <= 2*limit:
			return f // too noisy to prove, and DetectablePct says by how much
		case value-failT*e.StandardError > limit, last && above(value, limit) && value > failT*e.StandardError:
			f.Outcome = Fail
		default:
			f.Outcome = undecided(last)
		}
		f.Why = fmt.Sprintf("ratio %s (interval %s to %s, limit %s) over %s", stats.Short(f.Value), stats.Short(f.Low), stats.Short(f.High), stats.Short(f.Limit), r.count(len(costs)))
		if math.IsInf(high, 1) {
			f.Low, f.High = math.NaN(), math.NaN()
			f.Why = fmt.Sprintf("ratio %s (limit %s) over %s, too few to be sure", stats.Short(f.Value), stats.Short(f.Limit), r.count(len(costs)))
		}
		return f
	})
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

// Fewest returns the number of turns that it takes to say anything.
func (r Turns) Fewest() int {
	if r.Launched {
		return 3
	}
	return 6
}

// kept returns how many of n costs are left after trimming.
func (r Turns) kept(n int) int {
	if r.Launched {
		return n
	}
	return n - 2*(n/5)
}

func (r Turns) estimate(costs stats.Set) stats.Estimate {
	trimmed := (len(costs) - r.kept(len(costs))) / 2
	e := stats.TrimmedMean(costs, trimmed, trimmed)
	if len(costs) < r.Fewest() {
		e.StandardError = math.Inf(1)
	}
	return e
}

// detectable returns the cost that would fail with the wanted power, or NaN if none would.
// A suspicion would get all the turns, so its threshold is the one at the last. The noise
// of a few turns is known only roughly, so the claim rests on an upper bound of it, and it is
// wide enough that luck seldom lets it pass early.
func (r Turns) detectable(e stats.Estimate, limit, lastChance float64) float64 {
	if math.IsInf(e.StandardError, 1) {
		return math.NaN()
	}
	freedom, most := e.Freedom, float64(r.kept(r.Most))
	noise := e.StandardError * math.Sqrt(freedom/distuv.ChiSquared{K: freedom}.Quantile(1-power))
	threshold := stats.StudentsT(max(most-1, 1), lastChance) * noise * math.Sqrt((freedom+1)/most)
	return max(limit, threshold) + distuv.UnitNormal.Quantile(1-passChance)*noise
}

// costs returns the logarithms of the ratios, turned so that more is worse.
func (c Comparison) costs() stats.Set {
	costs := make([]float64, len(c.Candidate))
	for i := range costs {
		costs[i] = c.sign() * math.Log(c.Candidate[i]/c.Reference[i])
	}
	return stats.Of(costs)
}

// limit returns the highest cost that is within the limit.
func (c Comparison) limit() float64 {
	allowed := allowance(1, c.LimitPct, c.Floor/stats.Of(c.Reference).Percentile(50))
	return c.sign() * math.Log(max(1+c.sign()*allowed, math.SmallestNonzeroFloat64))
}

func (c Comparison) ratio(cost float64) float64 { return math.Exp(c.sign() * cost) }

func (c Comparison) sign() float64 { return signOf(c.HigherIsBetter) }
