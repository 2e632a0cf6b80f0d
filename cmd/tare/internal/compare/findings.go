package compare

import (
	"fmt"

	"github.com/tarebench/tare/fidelity/report"
)

// findings sorts what a comparison found into the lines of its summary.
type findings struct {
	failing, regressions, worse, better, open, few, refused []string

	workChanged   int // tests
	mayFailMore   int // tests
	largeButNoisy int // figures, which would be regressions if they were sure
}

func (f *findings) add(check Check) {
	failures := check.Name + ": " + check.Failures.Summary
	switch check.Failures.Reading {
	case Worse:
		f.failing = append(f.failing, failures)
	case Inconclusive:
		f.open = append(f.open, failures)
		f.mayFailMore++
	}
	if len(check.Refusals) == 0 && check.short() {
		f.few = append(f.few, fmt.Sprintf("%s has %d before and %d after", check.Name, check.Before, check.After))
		return
	}
	if check.workChanged {
		f.workChanged++
	}
	for _, c := range check.shown() {
		f.addChange(check.finding(c), c)
	}
}

// finding is the line of the summary that a change has, if it has one.
func (check *Check) finding(c Change) string { return check.Name + " " + c.summary() }

func (f *findings) addChange(line string, c Change) {
	switch {
	case c.Regression:
		f.regressions = append(f.regressions, line)
	case c.rule.role == background:
	case c.Reading == Worse:
		f.worse = append(f.worse, line)
	case c.Reading == Better:
		f.better = append(f.better, line)
	case c.Reading == Inconclusive:
		f.open = append(f.open, line)
		if c.unlike == "" && c.isLarge() && c.matters() {
			f.largeButNoisy++
		}
	}
}

// conclusion returns the verdict and the last line, which go by the gravest finding.
func (f *findings) conclusion() (verdict report.Verdict, line string) {
	const moreRuns = "More runs, alternating the sides, may settle that."
	switch {
	case len(f.failing) > 0 && len(f.regressions) > 0:
		return report.Fail, fmt.Sprintf("REGRESSION in %s, and the server fails in %s.", count(len(f.regressions), "figure"), count(len(f.failing), "test"))
	case len(f.failing) > 0:
		return report.Fail, fmt.Sprintf("REGRESSION: the server fails in %s.", count(len(f.failing), "test"))
	case len(f.regressions) > 0:
		return report.Fail, fmt.Sprintf("REGRESSION in %s.", count(len(f.regressions), "figure"))
	case len(f.refused) > 0:
		return report.Inconclusive, "REFUSED: the comparison is not valid."
	case len(f.few) > 0:
		return report.Inconclusive, fmt.Sprintf("INCONCLUSIVE: each side needs at least %d runs of a test, and 6 are better (go test -count=6).", MinRuns)
	case f.workChanged > 0:
		return report.Inconclusive, fmt.Sprintf("INCONCLUSIVE: the work changed in %s, since the answers have another length.", count(f.workChanged, "test"))
	case f.mayFailMore > 0:
		return report.Inconclusive, fmt.Sprintf("INCONCLUSIVE: the server may fail more often in %s. %s", count(f.mayFailMore, "test"), moreRuns)
	case f.largeButNoisy > 0:
		return report.Inconclusive, fmt.Sprintf("INCONCLUSIVE: a large change for the worse in %s may be noise. %s", count(f.largeButNoisy, "figure"), moreRuns)
	case len(f.open) > 0:
		return report.Pass, fmt.Sprintf("No regression shown, with %s inconclusive. %s", count(len(f.open), "figure"), moreRuns)
	}
	return report.Pass, "No regression."
}
