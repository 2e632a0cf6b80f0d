package main

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// A choice is a check to run.
type choice struct {
	runner.Check
	named  bool     // by the user, and not by default
	chosen []string // its subtests; empty for all
}

// choose reads names such as ttft and preflight/chat. With none, it returns the default checks.
func choose(names []string) (choices []choice, err error) {
	if len(names) == 0 {
		for _, check := range runner.Checks() {
			if check.Default {
				choices = append(choices, choice{Check: check})
			}
		}
	}
	for _, name := range names {
		c, err := parseChoice(name)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(choices, func(earlier choice) bool { return earlier.Kind == c.Kind })
		if i < 0 {
			choices = append(choices, c)
		} else {
			choices[i].chosen = append(choices[i].chosen, c.chosen...)
		}
	}
	return choices, nil
}

func parseChoice(name string) (choice, error) {
	kind, subtest, hasSubtest := strings.Cut(strings.ToLower(name), "/")
	i := slices.Index(checkNames(), kind)
	if i < 0 {
		// A stray word may be half of a secret, so it is shown only if it looks like a name.
		return choice{}, fmt.Errorf("%s is not a check: want one of %s", shownWord(name), strings.Join(checkNames(), ", "))
	}
	check := runner.Checks()[i]
	switch {
	case !hasSubtest:
		return choice{check, true, check.Subtests}, nil
	case len(check.Subtests) == 0:
		return choice{}, fmt.Errorf("%s has no subtests; a scenario is chosen with --scenario", kind)
	case !slices.Contains(check.Subtests, subtest):
		return choice{}, fmt.Errorf("%s has no subtest %s: want one of %s", kind, shownWord(subtest), strings.Join(check.Subtests, ", "))
	}
	return choice{check, true, []string{subtest}}, nil
}

var harmlessWord = regexp.MustCompile(`^[A-Za-z_/-]{0,24}$`)

func shownWord(word string) string {
	if harmlessWord.MatchString(word) {
		return strconv.Quote(word)
	}
	return "a word that follows no flag"
}

func checkNames() (names []string) {
	for _, check := range runner.Checks() {
		names = append(names, string(check.Kind))
	}
	return names
}

// A checkPlan holds the jobs of one check that will run.
type checkPlan struct {
	runner.Check
	jobs    []runner.Job
	leftOut []string // why, for each subtest that the user named and the settings turn off
}

// plan finds every wrong call before anything is measured. A check that the user named
// and the settings turn off is one.
func plan(choices []choice, loaded settings.Loaded) (plans []checkPlan, err error) {
	for _, c := range choices {
		jobs, err := c.Jobs(loaded)
		if err != nil {
			return nil, err
		}
		jobs = slices.DeleteFunc(jobs, func(job runner.Job) bool { return len(c.chosen) > 0 && !slices.Contains(c.chosen, job.Subtest) })
		whyOff, leftOut := jobs[0].Skip, []string(nil)
		for _, job := range jobs {
			if job.Skip != "" && len(c.chosen) > 0 && !slices.Equal(c.chosen, c.Subtests) {
				leftOut = append(leftOut, fmt.Sprintf("%s/%s is left out: %s", c.Kind, job.Subtest, job.Skip))
			}
		}
		jobs = slices.DeleteFunc(jobs, func(job runner.Job) bool { return job.Skip != "" })
		if len(jobs) == 0 && c.named {
			return nil, fmt.Errorf("%s would measure nothing: %s", c.Kind, whyOff)
		}
		plans = append(plans, checkPlan{c.Check, jobs, leftOut})
	}
	return plans, nil
}

// findRevisions reads the working tree once, so that all checks measure the same whatever is edited meanwhile.
func findRevisions(ctx context.Context, plans []checkPlan, found runner.Revisions) (err error) {
	for _, p := range plans {
		for i, job := range p.jobs {
			if !job.Builds {
				continue
			}
			against := ""
			if job.Check.Traits().Paired {
				against = job.Settings["against_revision"]
			}
			found.Reference = git.Revision{}
			found, err = found.Complete(ctx, job.Common, against)
			if err != nil {
				return err
			}
			p.jobs[i].Revisions = found
		}
	}
	return nil
}

// warnOfPreflightSettings catches --rate for --serving.rate, with which a server would get another load than was meant.
func warnOfPreflightSettings(w io.Writer, plans []checkPlan, sources map[string]settings.Source) {
	measuresTare := func(p checkPlan) bool {
		return len(p.jobs) > 0 && p.Kind.Traits().OfHarness
	}
	if slices.ContainsFunc(plans, measuresTare) {
		return
	}
	for _, name := range []string{"rate", "concurrency"} {
		if sources[name] >= settings.FromVariable && sources["serving."+name] == settings.FromDefault {
			fmt.Fprintf(w, "tare: warning: %[1]s is a setting of the preflight, and has no effect here; a server's load is --serving.%[1]s\n", name)
		}
	}
}
