package regress

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
)

// A Judge decides on the rounds so far. last says that there will be no further round.
type Judge[Round any] func(rounds []Round, last bool) Decision

// A Decision is a verdict with its grounds.
type Decision struct {
	Verdict  report.Verdict
	Pending  bool   // another round could settle a figure
	Sampling bool   // it takes more requests to judge the rare slow ones
	Weak     string // the warning that a PASS gets, if it could not have caught weakPct
	Gates    []report.Gate
	Stage    string   // that got slower, if one is shown to have
	Reasons  []string // failures first, since a failed test quotes the first
	remark.List
}

// verdictOf returns the worst result of some gates. No gates at all is FAIL.
func verdictOf(gates []report.Gate) report.Verdict {
	has := func(result report.Verdict) bool {
		return slices.ContainsFunc(gates, func(g report.Gate) bool { return g.Result == result })
	}
	switch {
	case len(gates) == 0 || has(report.Fail):
		return report.Fail
	case has(report.Inconclusive):
		return report.Inconclusive
	}
	return report.Pass
}

// decide returns the decision of a run that was compared with a baseline or a reference.
// At the last look it says how small a slowdown the run could have caught.
func decide(gates []report.Gate, last bool) Decision {
	d := Decision{Verdict: verdictOf(gates), Gates: gates}
	for _, result := range []report.Verdict{report.Fail, report.Inconclusive} {
		for i, g := range gates {
			if g.Result == result {
				gates[i].Reason = fmt.Sprintf("%s: %s is %s: %s", g.Stage, g.Label(), g.Result, g.Detail)
				d.Reasons = append(d.Reasons, gates[i].Reason)
			}
		}
	}
	if len(gates) == 0 {
		d.Reasons = []string{"the baseline holds none of the figures that this gate judges"}
	}
	if last {
		d.addSensitivity()
		return d
	}
	for _, g := range gates {
		open := g.Result == report.Inconclusive && d.Verdict != report.Fail
		d.Pending = d.Pending || open && g.Stage != TailStage
		d.Sampling = d.Sampling || open && g.Stage == TailStage
	}
	return d
}

func (d *Decision) addSensitivity() {
	best, ok := sharpest(d.Gates)
	weak := fmt.Sprintf("this PASS is weak: it could not have caught a slowdown of +%d%%", weakPct)
	if !ok {
		d.Weak = weak
		d.Notef("this run or its baseline had too few samples to catch a slowdown of any size")
		return
	}
	d.Routinef(`the smallest slowdown that this run could have caught is %.1f%%, in %s; the column "catches" has each gate's`, slowdownPct(best), best.Label())
	if slowdownPct(best) > weakPct {
		d.Weak = fmt.Sprintf("%s, but only one that adds %.0f%% or more to the time, in %s", weak, slowdownPct(best), best.Label())
	}
}

// slowdownPct returns what a gate catches as a rise of time, also if its figure is a throughput.
func slowdownPct(g report.Gate) float64 {
	if report.Define(g.Metric).HigherIsBetter {
		return risePct(100, max(100-*g.DetectablePct, 0.01))
	}
	return *g.DetectablePct
}

// sharpest returns the gate that catches the smallest slowdown, if any catches one.
func sharpest(gates []report.Gate) (report.Gate, bool) {
	sensitive := slices.DeleteFunc(slices.Clone(gates), func(g report.Gate) bool { return g.DetectablePct == nil })
	if len(sensitive) == 0 {
		return report.Gate{}, false
	}
	return slices.MinFunc(sensitive, func(a, b report.Gate) int { return cmp.Compare(slowdownPct(a), slowdownPct(b)) }), true
}
