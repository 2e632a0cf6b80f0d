package main

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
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
	return slices.ContainsFunc(args, func(arg string) bool { return hyphenated(arg) == "--"+gitBisectFlag })
}

// forGitBisect returns a failure only for a slowdown, and nil only if some check has passed and none is left open.
func forGitBisect(reports []*report.Report, err error) error {
	passes := func(r *report.Report) bool { return r.Verdict == report.Pass && !r.Check.Traits().OfHarness }
	isOpen := func(r *report.Report) bool { return r.Verdict != report.Pass && r.Verdict != report.Info }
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
