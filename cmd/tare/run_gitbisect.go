package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

const (
	gitBisectFlag = "git-bisect"

	// skipCommit is the exit status on which git bisect run tries another commit. It takes any other from 1 to 127 for a bad one.
	skipCommit = 125
)

// An undecided error makes the exit status skipCommit.
type undecided struct{ error }

func (u undecided) Unwrap() error { return u.error }

// asksForGitBisect needs no parsing of the flags, which may be what has failed.
func asksForGitBisect(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return hyphenated(name) == "--"+gitBisectFlag
	})
}

// forGitBisect returns a failure only for a slowdown, and nil only if some check has passed and none is left open.
func forGitBisect(reports []*report.Report, err error) error {
	passes := func(r *report.Report) bool { return r.Verdict == report.Pass && !r.Check.Traits().OfHarness }
	switch {
	case slices.ContainsFunc(reports, (*report.Report).IsSlower):
		return failure{errShown}
	case err != nil || slices.ContainsFunc(reports, isOpen):
		return undecided{cmp.Or(err, errShown)}
	case !slices.ContainsFunc(reports, passes):
		return undecided{errors.New("nothing was compared, so git is told to skip this commit: set against_revision to the good one")}
	}
	return nil
}

// isOpen also holds for a weak PASS against a baseline, unless the user's own limits made it so.
func isOpen(r *report.Report) bool {
	if r.Weak && r.Baseline != nil && r.SettledBy == nil {
		limits := runner.LimitsOf(settings.FromValues[settings.Gates](r.Settings), r.Check, r.Subtest == "warm")
		return limits.Unsettled(regress.Decision{Verdict: r.Verdict, Gates: r.Gates}) != ""
	}
	return r.Verdict != report.Pass && r.Verdict != report.Info
}
