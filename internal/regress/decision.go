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
	Verdict report.Verdict
	Pending bool // another round could settle it
	Gates   []report.Gate
	Stage   string   // that got slower, if one is shown to have
	Reasons []string // failures first, since a failed test quotes the first
	remark.List
}

// verdict is INCONCLUSIVE for a suspicion that was not followed up.
func (o Outcome) verdict() report.Verdict {
	switch o {
	case Pass:
		return report.Pass
	case Fail:
		return report.Fail
	}
	return report.Inconclusive
}

// with returns g, completed from the judgement of its figure.
func (f Figure) with(g report.Gate) report.Gate {
	g.Result = f.Outcome.verdict()
	g.Blames = "server"
	g.Detail = f.Why
	g.Value = report.Figure(f.Value)
	g.Limit = report.Figure(f.Limit)
	g.Baseline = report.Figure(f.Base)
	g.DriftPct = report.Figure(100 * (f.Value - f.Base) / f.Base)
	g.DetectablePct = report.Figure(f.DetectablePct)
	if report.Figure(f.Low) != nil && report.Figure(f.High) != nil {
		g.Band = &report.Band{Low: f.Low, High: f.High}
	}
	return g
}

// decide returns the decision of a run that was compared with a baseline or a reference.
// It says how small a slowdown the run could have caught.
func decide(outcome Outcome, gates []report.Gate) Decision {
	d := Decision{Verdict: outcome.verdict(), Pending: outcome == More, Gates: gates}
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
	best, ok := sharpest(gates)
	if !ok {
		d.Notef("this run or its baseline had too few samples to catch a slowdown of any size")
		return d
	}
	d.Routinef(`the smallest slowdown that this run could have caught is %.1f%%, in %s; the column "catches" has each gate's`, *best.DetectablePct, best.Label())
	return d
}

// sharpest returns the gate that catches the smallest slowdown, if any catches one.
func sharpest(gates []report.Gate) (report.Gate, bool) {
	sensitive := slices.DeleteFunc(slices.Clone(gates), func(g report.Gate) bool { return g.DetectablePct == nil })
	if len(sensitive) == 0 {
		return report.Gate{}, false
	}
	return slices.MinFunc(sensitive, func(a, b report.Gate) int { return cmp.Compare(*a.DetectablePct, *b.DetectablePct) }), true
}
