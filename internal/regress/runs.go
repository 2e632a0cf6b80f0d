package regress

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/tarebench/tare/internal/stats"
)

// Runs estimates a change from the costs of whole runs, at least four a side, as one of so many figures.
//
// Runs lie far enough apart to count as independent, so the bound is Student's, from the spread of those
// before: of all, or without the worst, which one stall can make. Sides that are grossly apart need neither.
func Runs(before, after []float64, figures int) Estimate {
	before = slices.Sorted(slices.Values(before))
	margin := func(costs []float64, chance float64) float64 {
		n := float64(len(costs))
		return stats.StudentsT(n-1, chance) * stat.StdDev(costs, nil) * math.Sqrt(1/n+1/float64(len(after)))
	}
	chance := errorBudget / float64(figures)
	e := Estimate{Shift: stats.Median(after) - stats.Median(before), Noise: passDeviations * stat.StdDev(before, nil), Luck: launchLuck}
	e.Reach = min(margin(before, chance), margin(before[:len(before)-1], chance/2))
	e.Low = max(e.Shift-e.Reach, slices.Min(after)-slices.Max(before)-math.Log(Gross))
	e.High = e.Shift + margin(before, passChance)
	return e
}
