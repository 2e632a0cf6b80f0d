package regress

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/internal/metrics"
)

// A gpuEffect is what a server's GPUs may have done to a figure, as costs. Unlike its host's CPUs, they slow a server without making it vary.
type gpuEffect struct {
	slower, faster float64
	words          string // on how they are slower, if they are
}

// meanGPU returns the zero state if no round has one.
func meanGPU(rounds []*baseline.GPU) (mean baseline.GPU) {
	rounds = slices.DeleteFunc(slices.Clone(rounds), func(g *baseline.GPU) bool { return g == nil })
	clocks, worst := 0.0, 0.0
	for _, g := range rounds {
		mean.Throttled += g.Throttled / float64(len(rounds))
		mean.OtherWork += g.OtherWork / float64(len(rounds))
		if g.ClockMHz > 0 {
			clocks++
			mean.ClockMHz += (g.ClockMHz - mean.ClockMHz) / clocks
		}
		if g.Throttled > worst {
			worst, mean.Cause = g.Throttled, g.Cause
		}
	}
	return mean
}

func gpusOf(hosts []baseline.Host) (gpus []*baseline.GPU) {
	for _, h := range hosts {
		gpus = append(gpus, h.GPU)
	}
	return gpus
}

// gpuEffectOf compares two sets of rounds. A baseline whose GPUs were not read is taken to have had them to itself,
// and to have been as much at their power cap, since a loaded GPU often is.
func gpuEffectOf(before, now []*baseline.GPU) gpuEffect {
	was, is := meanGPU(before), meanGPU(now)
	isRead := func(g *baseline.GPU) bool { return g != nil }
	if !slices.ContainsFunc(before, isRead) && is.Cause == metrics.PowerCap {
		was.Throttled = is.Throttled
	}
	x := gpuEffect{}
	x.slower, x.words = gpuLoss(was, is)
	if slices.ContainsFunc(now, isRead) {
		x.faster, _ = gpuLoss(is, was)
	}
	return x
}

// gpuLoss returns the cost that one state may have beside another. Throttling halves a clock, for all that a few readings show of
// that, and other work takes its turns.
func gpuLoss(was, is baseline.GPU) (cost float64, words string) {
	const noticeable, clockNoise = 0.05, 0.02
	var causes []string
	if more := is.Throttled - was.Throttled; more > noticeable {
		cost = more * math.Ln2
		causes = append(causes, fmt.Sprintf("it was throttled %.0f%% of the time, by %s, against %.0f%%", 100*is.Throttled, is.Cause, 100*was.Throttled))
	}
	if fall := math.Log(was.ClockMHz / is.ClockMHz); fall > clockNoise && !math.IsInf(fall, 1) {
		cost = max(cost, hostFactor*fall)
		causes = append(causes, fmt.Sprintf("its clock was %.0f MHz, against %.0f", is.ClockMHz, was.ClockMHz))
	}
	if more := is.OtherWork - was.OtherWork; more > noticeable {
		cost += hostFactor * math.Log1p(2*more)
		causes = append(causes, fmt.Sprintf("other work kept it %.0f%% busy, against %.0f%%", 100*is.OtherWork, 100*was.OtherWork))
	}
	return cost, strings.Join(causes, ", and ")
}

// excuse returns an estimate that allows for the GPUs.
func (x gpuEffect) excuse(e Estimate) Estimate {
	if x.slower > 0 && e.Low <= x.slower {
		e.Doubt = "the GPU was slower for this run, which can explain it: " + x.words
	}
	e.Low -= x.slower
	e.Reach += x.slower + x.faster
	return e
}
