// Package verdict words the outcomes of package regress for a report.
package verdict

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/tell"
)

// Of returns the verdict of an outcome. A suspicion that was not followed up is
// inconclusive.
func Of(o regress.Outcome) report.Verdict {
	switch o {
	case regress.Pass:
		return report.Pass
	case regress.Fail:
		return report.Fail
	}
	return report.Inconclusive
}

// Add completes g from f, and adds it to r with its reason.
func Add(r *report.Report, g report.Gate, f regress.Figure) {
	g.Result, g.Blames, g.Detail = Of(f.Outcome), "server", f.Why
	g.Value, g.Limit, g.DetectablePct = report.Figure(f.Value), report.Figure(f.Limit), report.Figure(f.DetectablePct)
	g.Baseline, g.DriftPct = report.Figure(f.Base), report.Figure(100*(f.Value-f.Base)/f.Base)
	if report.Figure(f.Low) != nil && report.Figure(f.High) != nil {
		g.Band = &report.Band{Low: f.Low, High: f.High}
	}
	r.Gates = append(r.Gates, g)
	if g.Result == report.Pass {
		return
	}
	at := len(r.Reasons)
	if g.Result == report.Fail { // before the doubts, since a test's failure quotes the first reason
		at = 0
		for _, earlier := range r.Gates[:len(r.Gates)-1] {
			if earlier.Result == report.Fail {
				at++
			}
		}
	}
	r.Reasons = slices.Insert(r.Reasons, min(at, len(r.Reasons)), fmt.Sprintf("%s: %s is %s: %s", g.Stage, g.Label(), g.Result, f.Why))
}

// Unheld gives the verdict of a sound run that had no baseline to be held to.
func Unheld(r *report.Report, golden *tell.Golden, c settings.Common) {
	golden.Unheld(r, c)
	r.Notes = append(r.Notes, "with no baseline, this run could have caught no slowdown")
}

// Conclude sets the verdict of a run that was held to a golden baseline, or to a
// reference server if paired. It says how small a slowdown the run could have
// caught, and what to do next.
func Conclude(r *report.Report, o regress.Outcome, paired bool) {
	r.Verdict = Of(o)
	if r.Verdict == report.Fail && len(r.Reasons) == 0 {
		r.Reasons = []string{"the baseline holds none of the figures that this gate judges"}
	}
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
		r.Next = append(r.Next, morePairs(r))
	case r.Verdict == report.Inconclusive:
		r.Next = append(r.Next, "noise hides the answer; a paired run cancels it: start the previous build too, and run "+
			"TARE_AGAINST=<its URL> go test -v ./fidelity -run TestPaired")
	}
}

// morePairs advises four times the pairs of the run of r, as far as the settings allow.
func morePairs(r *report.Report) string {
	const mostRepeats = 200
	repeats, _ := strconv.Atoi(r.Workload["repeats"]) // 0 gets the least advice
	if repeats >= mostRepeats {
		return tell.Rerun("the servers differ by about the limit, or the noise is too large; on a quieter machine")
	}
	return tell.Rerun("take more pairs", "ttft.repeats="+strconv.Itoa(min(4*max(repeats, 3), mostRepeats)))
}
