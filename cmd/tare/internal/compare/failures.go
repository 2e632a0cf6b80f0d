package compare

import (
	"fmt"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/mapdiff"
	"github.com/tarebench/tare/internal/stats"
)

// Failures compares how often the server failed on the two sides. Medians cannot show
// that: a run that failed has no figures, or only those of its lucky requests.
type Failures struct {
	Reading Reading // Worse, which is a regression, Inconclusive or Neutral
	Summary string
}

// A trial is a run that shows the server's health.
type trial struct {
	*report.Report
	ending ending
}

// trials returns those among one side's runs of a test.
func trials(name string, all []*report.Report) (found []trial) {
	for _, r := range all {
		repeats := func(t trial) bool { return r.Repeats(t.Report) }
		if r.Name != name || r.IsShard() || slices.ContainsFunc(found, repeats) {
			continue
		}
		if e := endingOf(r); e != excused {
			found = append(found, trial{r, e})
		}
	}
	return found
}

// compareFailures also counts the broken runs alone, so that a few failed requests
// before do not excuse a crash after.
func compareFailures(before, after []trial) Failures {
	doubt := compareUnmade(before, after)
	isUnmade := func(t trial) bool { return t.ending == unmade }
	before, after = slices.DeleteFunc(before, isUnmade), slices.DeleteFunc(after, isUnmade)
	whole := slices.IndexFunc(before, func(t trial) bool { return t.ending != broken })
	if whole < 0 {
		return Failures{}
	}
	// A run that was asked for other work may have been refused rightly.
	otherWork := func(t trial) bool {
		return t.ending == broken && len(t.Workload) > 0 && len(mapdiff.Keys(t.Workload, before[whole].Workload)) > 0
	}
	before = slices.DeleteFunc(slices.Clone(before), otherWork)
	after = slices.DeleteFunc(slices.Clone(after), otherWork)

	all := judgeFailures(before, after, lostRequests, "the server failed")
	severe := judgeFailures(before, after, broken, "the server gave no figures")
	if all.Reading != Worse && (severe.Reading == Worse || severe.Reading == Inconclusive) {
		return severe
	}
	if all.Reading != Worse && all.Reading != Inconclusive && doubt.Reading == Inconclusive {
		return doubt
	}
	return all
}

// compareUnmade doubts a build of which more runs could not be made. A server that hangs until the
// time limit does that, and so does a wrong setting.
func compareUnmade(before, after []trial) Failures {
	only := func(all []trial) []trial {
		return slices.DeleteFunc(slices.Clone(all), func(t trial) bool { return t.ending != unmade })
	}
	b, a := only(before), only(after)
	if len(a)*len(before) <= len(b)*len(after) {
		return Failures{}
	}
	return Failures{Inconclusive, fmt.Sprintf("%d of %s after could not be made, against %d of %d before; first in %s: %s",
		len(a), stats.Count(len(after), "run"), len(b), len(before), where("AFTER", a[0].Report), a[0].cause())}
}

// judgeFailures compares the shares of runs with an ending at least as bad as least.
func judgeFailures(before, after []trial, least ending, what string) Failures {
	failedBefore, failedAfter := failed(before, least), failed(after, least)
	b, a := len(failedBefore), len(failedAfter)
	if a+b == 0 {
		return Failures{}
	}
	f := Failures{Summary: fmt.Sprintf("%s in %d of %s after, and %d of %d before", what, a, count(len(after), "run"), b, len(before))}
	if a > 0 {
		f.Summary += fmt.Sprintf("; first in %s: %s", where("AFTER", failedAfter[0].Report), failedAfter[0].cause())
	}
	switch {
	case a*len(before) <= b*len(after):
		f.Reading = Neutral
	case b == 0 || stats.FisherP(b, len(before), a, len(after)) <= alpha:
		f.Reading = Worse
	default:
		f.Reading = Inconclusive
	}
	return f
}

func failed(all []trial, least ending) []trial {
	return slices.DeleteFunc(slices.Clone(all), func(t trial) bool { return t.ending < least })
}

func (t trial) cause() string {
	const maxBytes = 200
	if t.Aborted || len(t.Requests.Failures) == 0 {
		return escape.Cut(firstReason(t.Report), maxBytes)
	}
	return fmt.Sprintf("%d of %d requests failed, as with %s", t.Requests.Failed, t.Requests.Scheduled, escape.Cut(t.Requests.Failures[0].Example, maxBytes))
}
