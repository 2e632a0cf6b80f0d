package regress

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// A round is far cheaper than another if its median takes under this share of the time, and less by more than a scheduler's whim.
const (
	cheapShare   = 0.5
	cheapLeastMS = 20
)

// CheaperRounds doubts a run in which most later rounds were far cheaper than the first. Each round is meant
// to be new to the server, so it has a cache that tare does not know of, and the rounds measure that. Where each
// launch takes so many rounds, and has its own cache, most launches must show it.
func (l Limits) CheaperRounds(rounds []metrics.LoadRound, perLaunch int) remark.List {
	var doubted []remark.List
	launches := slices.Collect(slices.Chunk(rounds, cmp.Or(perLaunch, len(rounds))))
	for _, launch := range launches {
		if remarks := l.cheaperInLaunch(launch); remarks.Doubts != nil {
			doubted = append(doubted, remarks)
		}
	}
	if 2*len(doubted) <= len(launches) {
		return remark.List{}
	}
	return doubted[0]
}

func (l Limits) cheaperInLaunch(rounds []metrics.LoadRound) (remarks remark.List) {
	first := rounds[0].Figures
	if rounds[0].Net != nil {
		first = rounds[0].Net
	}
	for _, metric := range []string{report.MetricTTFT, report.MetricE2E} {
		key := figure.Key{Metric: metric, Stat: "p50"}
		series := key.String()
		var cheap []string
		var times []float64
		for i, ms := range valuesOf(rounds[1:], key) {
			if ms < cheapShare*first[series] && first[series]-ms > max(cheapLeastMS, stats.Millis(l.Floor)) {
				cheap, times = append(cheap, fmt.Sprint(i+2)), append(times, ms)
			}
		}
		if 2*len(cheap) <= len(rounds)-1 {
			continue
		}
		const mostNamed = 8
		named := strings.Join(cheap[:min(len(cheap), mostNamed)], ", ")
		if len(cheap) > mostNamed {
			named += fmt.Sprintf(" and %d more", len(cheap)-mostNamed)
		}
		remarks.Doubtf("later rounds were far cheaper than the first: %s was %s in round 1, and about %s in round %s, so those did not repeat its work; "+
			"either a cache that tare cannot defeat served them, or the server was still warming up", series, stats.Short(first[series]), stats.Short(stats.Median(times)), named)
		break
	}
	return remarks
}
