// Package compare judges the runs before a change against the runs after it.
//
// Each run gives one value of each figure, such as the p50 of ttft_ms/256. The
// sides are compared by their medians over runs. A figure has changed only if
// the change is large enough to matter, stands clear of the spread between runs,
// and cannot be put down to a drifting host or to the number of figures looked at.
//
// The package does no I/O, bar writing its result.
package compare

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
)

// MinRuns is the fewest runs a side with which the rank test can see a change.
const MinRuns = 4

// A Reading is what became of a figure.
type Reading string

// The readings.
const (
	Better       Reading = "better"
	Worse        Reading = "worse"
	Neutral      Reading = "neutral"
	Inconclusive Reading = "inconclusive"
)

// A Result is a whole comparison.
type Result struct {
	Checks []Check  // the tests that both sides ran
	Notes  []string // about the tests that only one side ran
	Files  []string // that the caller has written of it
}

// A Check is the comparison of the runs of one test.
type Check struct {
	Name          string
	Before, After int      // runs compared
	Refusals      []string // why the comparison is invalid; if there are any, there are no Changes
	Notes         []string
	Changes       []Change
	Failures      Failures // of the server; it has no Reading if there were none

	before, after []*report.Report // the runs compared
	newest        *report.Report   // of AFTER, even if it measured nothing
	order         order
	workChanged   bool
}

// A Change is one figure on both sides.
type Change struct {
	Metric, Stat  string
	Before, After []float64 // each run's value, oldest first
	Limit         *float64  // of the figure's gate in the newest run, if it has one

	Reading    Reading
	Regression bool     // it is worse, and that matters
	Notes      []string // what qualifies the reading

	label  string // of Metric
	rule   rule
	unlike string // why the sides cannot be compared in this figure, if so

	slowerReference bool     // of a paired run, which may explain a loss
	lowPct, highPct *float64 // the interval of the change
}

// Runs compares two sets of runs, each oldest first, test by test. It is an
// error if they have no test in common.
func Runs(before, after []*report.Report) (*Result, error) {
	var res Result
	namesBefore, namesAfter := names(before), names(after)
	for _, name := range namesBefore {
		if slices.Contains(namesAfter, name) {
			res.Checks = append(res.Checks, gather(name, before, after))
		} else {
			res.Notes = append(res.Notes, name+" ran only in BEFORE")
		}
	}
	if len(res.Checks) == 0 {
		return nil, errors.New("no test in common: BEFORE has " + list(namesBefore) + "; AFTER has " + list(namesAfter))
	}
	for _, name := range namesAfter {
		if !slices.Contains(namesBefore, name) {
			res.Notes = append(res.Notes, name+" ran only in AFTER")
		}
	}

	looks := map[role]int{}
	for _, check := range res.Checks {
		for _, c := range check.Changes {
			looks[c.rule.role]++
		}
	}
	for _, check := range res.Checks {
		check.markSlowerReference()
		for i := range check.Changes {
			c := &check.Changes[i]
			c.judge(check.order, looks[c.rule.role], len(check.Changes))
		}
		for i := range check.Changes {
			check.Changes[i].explain(check.Changes)
		}
	}
	return &res, nil
}

// Regressed reports whether any figure is a regression, or the server has begun to fail.
func (r *Result) Regressed() bool {
	return slices.ContainsFunc(r.Checks, func(check Check) bool {
		return check.Failures.Reading == Worse || slices.ContainsFunc(check.Changes, func(c Change) bool { return c.Regression })
	})
}

// Refused returns the cause of each refusal, with the name of its test.
func (r *Result) Refused() []string {
	var causes []string
	for _, check := range r.Checks {
		for _, cause := range check.Refusals {
			causes = append(causes, check.Name+": "+cause)
		}
	}
	return causes
}

// gather collects the figures of the test called name, unless it must be refused.
func gather(name string, allBefore, allAfter []*report.Report) Check {
	check := Check{Name: name}
	before, after := check.usable("BEFORE", allBefore), check.usable("AFTER", allAfter)
	check.Before, check.After = len(before), len(after)
	check.before, check.after = before, after
	for _, r := range allAfter {
		if r.Name == name {
			check.newest = r
		}
	}
	failures := compareFailures(trials(name, allBefore), trials(name, allAfter))
	switch {
	case len(before) == 0:
		check.Refusals = []string{"BEFORE has no whole run that measured anything"}
	case len(after) == 0 && failures.Reading != Worse:
		check.Refusals = []string{"AFTER has no whole run that measured anything"}
	case len(after) > 0:
		check.Refusals = refusals(before, after)
	}
	if len(check.Refusals) > 0 {
		return check
	}
	check.Failures = failures
	if failures.Reading == Neutral {
		check.Notes = append(check.Notes, failures.Summary)
	}
	if len(after) > 0 {
		check.order = orderOf(before, after)
		check.Changes = changes(before, after)
		check.markUnlikeAnswers(before, after)
		check.markUnlikeMethods(slices.Concat(before, after))
	}
	return check
}

// usable returns those of one side's runs that are whole runs of the test, with figures.
func (check *Check) usable(side string, all []*report.Report) []*report.Report {
	var runs []*report.Report
	var revisions []string
	for _, r := range all {
		switch {
		case r.Name != check.Name:
		case r.IsShard():
			check.Notes = append(check.Notes, fmt.Sprintf("left out %s: it is one shard of a run, for tare merge to pool", where(side, r)))
		case len(figures(r)) == 0, r.Requests.OK == 0 && r.Requests.Failed > 0:
			check.Notes = append(check.Notes, fmt.Sprintf("no figures from %s: it measured nothing (%s)", where(side, r), list(r.Reasons)))
		case r.Aborted:
			check.Notes = append(check.Notes, fmt.Sprintf("no figures from %s: it did not finish (%s)", where(side, r), list(r.Reasons)))
		case slices.ContainsFunc(runs, r.Repeats):
			check.Notes = append(check.Notes, fmt.Sprintf("left out %s: its shards were merged before", where(side, r)))
		default:
			runs = append(runs, r)
			if !slices.Contains(revisions, r.Commit) {
				revisions = append(revisions, r.Commit)
			}
		}
	}
	if len(revisions) > 1 {
		check.Notes = append(check.Notes, side+" mixes the revisions "+list(revisions))
	}
	return runs
}

// names returns the names of the tests, in the order that they first ran.
func names(runs []*report.Report) []string {
	var found []string
	for _, r := range runs {
		if !slices.Contains(found, r.Name) {
			found = append(found, r.Name)
		}
	}
	return found
}

func list(items []string) string {
	const most = 5
	switch {
	case len(items) == 0:
		return "none"
	case len(items) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

func where(side string, r *report.Report) string { return side + "/" + r.Dir }
