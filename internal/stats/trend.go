package stats

import (
	"cmp"
	"math"
)

// IsRising reports whether costs, in the order of their rounds, rise too steadily for
// chance. Such a run is getting worse, as with a leak or a queue that grows, and its spread
// is not noise. This is the Mann-Kendall test at about 1%: one pair out of order among
// six rounds, and none among five.
func IsRising(costs []float64) bool {
	const z = 2.3
	n := float64(len(costs))
	score := 0.0
	for i, earlier := range costs {
		for _, later := range costs[i+1:] {
			score += float64(cmp.Compare(later, earlier))
		}
	}
	return score > z*math.Sqrt(n*(n-1)*(2*n+5)/18)
}
