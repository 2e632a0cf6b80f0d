package regress

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// A hostChange is the host's state in each round of a baseline, and of a run. Unless both are known,
// the host explains nothing.
type hostChange struct {
	before, now []hostRound
	gpu         gpuEffect
}

// A hostRound holds the readings of one round.
type hostRound struct {
	probes, pressure stats.Set
	stolen           float64
}

func hostChangeOf(before, now []baseline.Host) hostChange {
	return hostChange{hostRounds(before), hostRounds(now), gpuEffectOf(gpusOf(before), gpusOf(now))}
}

// hostRounds leaves out a round in which the host was not read.
func hostRounds(hosts []baseline.Host) (rounds []hostRound) {
	for _, h := range hosts {
		if len(h.ProbeMS) > 0 && len(h.Pressure) > 0 {
			rounds = append(rounds, hostRound{stats.Of(slices.Clone(h.ProbeMS)), stats.Of(slices.Clone(h.Pressure)), h.Stolen})
		}
	}
	return rounds
}

func (h hostChange) known() bool { return h.before != nil && h.now != nil }

// A hostState is the mean of some rounds, each taken at one percentile of its readings.
type hostState struct {
	probe            float64 // a cost
	pressure, stolen float64 // shares of the time
	cost, deviation  float64 // of all three together
}

func stateOf(rounds []hostRound, percentile int) (s hostState) {
	n, costs := float64(len(rounds)), make([]float64, len(rounds))
	for i, r := range rounds {
		probe, pressure := math.Log(r.probes.Percentile(percentile)), r.pressure.Percentile(percentile)
		costs[i] = probe + math.Log1p(pressure) + math.Log1p(r.stolen)
		s.probe += probe / n
		s.pressure += pressure / n
		s.stolen += r.stolen / n
	}
	s.cost = stat.Mean(costs, nil)
	if len(rounds) > 1 {
		s.deviation = stat.StdDev(costs, nil)
	}
	return s
}

const hostExplains = "the host is slower than for the baseline, which can explain it: "

// A hostEffect is what the host may have done to a figure, as costs.
type hostEffect struct {
	slower, faster float64 // for a server that does nothing but compute on it
	waiting        float64 // for any server, whose tasks wait for a CPU when they wake
	deviation      float64 // from round to round
	words          string  // on how it is slower, if it is
}

// effectOn sets a figure, whose value was before, beside the readings of the same rank.
func (h hostChange) effectOn(key figure.Key, before float64) hostEffect {
	if !h.known() {
		return hostEffect{}
	}
	percentile := map[string]int{"min": 10, "": 50, "p50": 50, "p90": 90, "p99": 90}[key.Stat]
	was, is := stateOf(h.before, percentile), stateOf(h.now, percentile)
	hidden := 0.0
	if key.Stat != "min" { // pressure stops rising while a busy host gets busier still
		hidden = max(min(is.pressure, was.pressure)-busyShare, 0)
	}
	x := hostEffect{
		slower: hostFactor * max(is.cost-was.cost+hidden, 0), faster: hostFactor * max(was.cost-is.cost, 0),
		deviation: max(was.deviation, is.deviation),
	}
	// A wait for a CPU is in a single latency, but hardly in a mean over many tokens or in the fastest sample.
	if key.Stat != "" && key.Stat != "min" && key.Metric != report.MetricTPOT {
		x.waiting = math.Log1p(stats.Millis(timeSlice) * max(is.pressure-was.pressure, 0) / before)
	}

	const noticeable = 0.01
	var causes []string
	if is.probe-was.probe > noticeable {
		causes = append(causes, fmt.Sprintf("its CPU took %.2f times as long for a fixed task", math.Exp(is.probe-was.probe)))
	}
	if is.pressure-was.pressure > noticeable {
		causes = append(causes, fmt.Sprintf("tasks waited for a CPU %.0f%% of the time, against %.0f%%", 100*is.pressure, 100*was.pressure))
	}
	if is.stolen-was.stolen > noticeable {
		causes = append(causes, fmt.Sprintf("the hypervisor stole %.0f%% of the CPU time, against %.0f%%", 100*is.stolen, 100*was.stolen))
	}
	x.words = strings.Join(causes, ", and ")
	if causes != nil && percentile != 50 {
		x.words += fmt.Sprintf(", at p%d of its readings", percentile)
	}
	return x
}
