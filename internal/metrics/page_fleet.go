package metrics

import (
	"slices"
	"sort"

	"github.com/tarebench/tare/fidelity/report"
)

// SumPages returns one round of several replicas as one server's, at the times of the first. It has the highest of a share, and
// the sum of any other figure. A sum that lacked a replica would be too low, so then there is none.
func SumPages(replicas [][]Page) []Page {
	if len(replicas) == 1 {
		return replicas[0]
	}
	if slices.ContainsFunc(replicas, func(pages []Page) bool { return len(pages) < 2 }) {
		return nil
	}
	var sums []Page
	for i, lead := range replicas[0] {
		sum, having := Page{At: lead.At, Figures: map[PageFigure]float64{}}, map[PageFigure]int{}
		for _, pages := range replicas {
			k := sort.Search(len(pages)-1, func(k int) bool { return pages[k+1].At > lead.At }) // the latest by then
			if i == 0 {
				k = 0
			} else if i == len(replicas[0])-1 {
				k = len(pages) - 1
			}
			for f, v := range pages[k].Figures {
				having[f]++
				if f.IsShare() {
					sum.Figures[f] = max(sum.Figures[f], v)
				} else {
					sum.Figures[f] += v
				}
			}
		}
		for f, n := range having {
			if n < len(replicas) && !f.IsCounter() { // a counter is shown only from its first count
				delete(sum.Figures, f)
			}
		}
		sums = append(sums, sum)
	}
	return sums
}

// AddReplica adds the figures of one replica's own page.
func (s *Summary) AddReplica(name string, rounds [][]Page) {
	own := Summary{Metrics: map[string]report.Metric{}}
	own.AddPages(rounds)
	s.Replicas = append(s.Replicas, report.Replica{
		Name: name, MostWaiting: own.Metrics[report.MetricServerWaiting].Max, MeanRunning: own.Metrics[report.MetricServerRunning].Mean,
		MostKVCacheUsed: own.Metrics[report.MetricServerKVCacheUsed].Max, Preemptions: own.Totals.ServerPreemptions, CacheHitFraction: own.Totals.ServerCacheHitFraction,
	})
}
