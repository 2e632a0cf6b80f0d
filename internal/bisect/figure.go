package bisect

import (
	"cmp"
	"math"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/table"
)

// A figure is what one gate of a paired check watches. Its changes are costs, which add up along a path: the
// logarithm of a ratio, turned so that more is worse, or the rise of a share.
type figure struct {
	metric, stat string
	isShare      bool
	isTurned     bool // a speed-up is sought, and so counts as a cost
}

func figureOf(g report.Gate) figure {
	return figure{metric: g.Metric, stat: g.Stat, isShare: g.Unit == "fraction"}
}

func (f figure) turned() figure {
	f.isTurned = !f.isTurned
	return f
}

func (f figure) sign() float64 {
	if report.Define(f.metric).HigherIsBetter {
		return -1
	}
	return 1
}

func (f figure) cost(pct float64) float64 {
	if f.isShare {
		return pct / 100
	}
	return f.sign() * math.Log1p(pct/100)
}

// pct is the inverse of cost.
func (f figure) pct(cost float64) float64 {
	if f.isShare {
		return stats.Round(100*cost, 4)
	}
	return stats.Round(100*math.Expm1(f.sign()*cost), 4)
}

func (f figure) inWords(cost float64) string {
	if f.isTurned {
		return f.turned().inWords(-cost)
	}
	return report.Gate{Metric: f.metric, Stat: f.stat}.Label() + " " + table.Percent(new(f.pct(cost)))
}

// isTypical tells a median or a throughput from a tail.
func (f figure) isTypical() bool { return f.stat == "p50" || f.stat == "" && !f.isShare }

// least returns the smallest change that is worth seeking.
func (f figure) least() float64 {
	if f.isShare {
		return 0.005
	}
	return math.Log1p(LeastPct / 100.0)
}

// LeastPct is the smallest slowdown that is sought, in percent.
const LeastPct = 2

// changes holds the cost of each figure from one commit to another.
type changes map[figure]float64

func changesOf(r *report.Report) changes {
	c := changes{}
	for _, g := range r.Gates {
		if g.DriftPct != nil {
			c[figureOf(g)] = figureOf(g).cost(*g.DriftPct)
		}
	}
	return c
}

// errorOf returns the standard error of a figure's change in a whole check, from the worse end of its interval.
func errorOf(r *report.Report, f figure) float64 {
	const chance = 0.05 // of that end
	for _, g := range r.Gates {
		worst := g.HighPct
		if f.sign() < 0 {
			worst = g.LowPct
		}
		if figureOf(g) == f && worst != nil && len(r.Rounds) > 1 {
			return (f.cost(*worst) - f.cost(*g.DriftPct)) / stats.StudentsT(float64(len(r.Rounds)-1), chance)
		}
	}
	return math.Inf(1)
}

// slowerFigures returns those to seek in the ends of a range, the clearest first: each that has failed, but for a tail
// beside a median that has, and each other median that has risen well beyond its error.
func slowerFigures(ends *report.Report) (figures []figure) {
	var failed []figure
	for _, g := range ends.Gates {
		if g.Result == report.Fail && g.DriftPct != nil {
			failed = append(failed, figureOf(g))
		}
	}
	costs := changesOf(ends)
	if failed == nil {
		const gross = 0.3 // a cache that has died ends a check at its first turn, whose figures alone must then show it
		for _, g := range ends.Gates {
			if f := figureOf(g); ends.IsSlower() && f.isTypical() && costs[f] > gross {
				figures = append(figures, f)
			}
		}
		return figures
	}
	clarity := func(f figure) float64 { return costs[f] / max(errorOf(ends, f), 1e-4) }
	for _, g := range ends.Gates {
		f := figureOf(g)
		if f.isTypical() && g.DriftPct != nil && g.Result != report.Pass && (g.Result == report.Fail || clarity(f) > sure) {
			figures = append(figures, f)
		}
	}
	slices.SortStableFunc(figures, func(a, b figure) int { return cmp.Compare(clarity(b), clarity(a)) })
	for _, f := range failed {
		if f.isShare || !slices.ContainsFunc(failed, figure.isTypical) {
			figures = append(figures, f)
		}
	}
	return figures
}
