// Package verdict words the outcomes of package rule for a report.
package verdict

import (
	"fmt"
	"math"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/rule"
	"github.com/tarebench/tare/internal/tell"
)

// Of returns the verdict of an outcome. A suspicion that was not followed up is
// inconclusive.
func Of(o rule.Outcome) report.Verdict {
	switch o {
	case rule.Pass:
		return report.Pass
	case rule.Fail:
		return report.Fail
	}
	return report.Inconclusive
}

// Add completes g from f, and adds it to r with its reason.
func Add(r *report.Report, g report.Gate, f rule.Figure) {
	g.Result, g.Blames, g.Detail = Of(f.Outcome), "server", f.Why
	g.Value, g.Limit, g.DetectablePct = report.Figure(f.Value), report.Figure(f.Limit), report.Figure(f.DetectablePct)
	g.Baseline, g.DriftPct = report.Figure(f.Base), report.Figure(100*(f.Value-f.Base)/f.Base)
	if report.Figure(f.Low) != nil && report.Figure(f.High) != nil {
		g.Band = &report.Band{Low: f.Low, High: f.High}
	}
	r.Gates = append(r.Gates, g)
	switch {
	case g.Result == report.Pass:
	case math.IsNaN(f.Value):
		r.Reasons = append(r.Reasons, fmt.Sprintf("%s: %s", g.Stage, f.Why))
	default:
		r.Reasons = append(r.Reasons, fmt.Sprintf("%s: %s is %s at %.4g %s, %+.1f%% from %.4g, with the limit at %.4g; %s",
			g.Stage, g.Label(), g.Result, f.Value, g.Unit, 100*(f.Value-f.Base)/f.Base, f.Base, f.Limit, f.Why))
	}
}

// Conclude sets the verdict of a run that was held to a golden baseline, or to a
// reference server if paired. It says how small a slowdown the run could have
// caught, and what to do next.
func Conclude(r *report.Report, o rule.Outcome, paired bool) {
	r.Verdict = Of(o)
	var best *report.Gate
	for i, g := range r.Gates {
		if g.DetectablePct != nil && (best == nil || *g.DetectablePct < *best.DetectablePct) {
			best = &r.Gates[i]
		}
	}
	if best == nil {
		r.Notes = append(r.Notes, "this run had too few samples to catch a slowdown of any size")
	} else {
		r.Notes = append(r.Notes, fmt.Sprintf("the smallest slowdown that this run could have caught is %.1f%%, in %s; the column \"catches\" has each gate's",
			*best.DetectablePct, best.Label()))
	}
	switch {
	case r.Verdict == report.Fail && paired:
		r.Next = append(r.Next, tell.Rerun("find what made url slower than against, and then"))
	case r.Verdict == report.Fail:
		r.Next = append(r.Next, tell.Rerun("if the slowdown is intended, accept it", "reset=1"))
	case r.Verdict == report.Inconclusive && paired:
		r.Next = append(r.Next, tell.Rerun("take more pairs", "ttft.repeats=48"))
	case r.Verdict == report.Inconclusive:
		r.Next = append(r.Next, "noise hides the answer; a paired run cancels it: start the previous build too, and run "+
			"TARE_AGAINST=<its URL> go test -v ./fidelity -run TestPaired")
	}
}
