package regress

import (
	"slices"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
)

// A Baseline is what a run is compared with, and what the user asked to be done with it.
type Baseline struct {
	File        *baseline.File // nil if there is none, or under Reset
	Differences []string       // how the nearest other file differs, when there is none

	Update, Reset, Required bool
}

// An Entry is what a golden file keeps of a run.
type Entry struct {
	Prompts map[string]baseline.Prompt
	Series  map[string]baseline.Rounds
	Answers []baseline.Answers
	Stages  baseline.Stages
	Host    []baseline.Host
	Steady  bool

	Commands string // as in baseline.Run

	// Improved, if set, finds a lasting improvement, as for baseline.Store.Improve.
	Improved func(series string, history []baseline.Rounds) baseline.Rounds
}

// asFile returns a golden file that holds only e.
func (e Entry) asFile() *baseline.File {
	return &baseline.File{Runs: []baseline.Run{{Series: e.Series, Host: e.Host}}}
}

// knownHosts returns the state of the host in each round, or nil if it was not read.
func knownHosts(rounds []baseline.Host) []baseline.Host {
	if hostRounds(rounds) == nil && !slices.ContainsFunc(rounds, func(h baseline.Host) bool { return h.GPU != nil }) {
		return nil
	}
	return rounds
}

// Recording reports whether the run is to start a baseline.
func (b Baseline) Recording() bool { return b.File == nil && (b.Update || b.Reset) }

// IsFromEmpty reports whether there is a file, and its runs were not measured in the steady state.
func (b Baseline) IsFromEmpty() bool { return b.File != nil && !b.File.Runs[0].Steady }

// IsOfEarlierReading reports whether there is a file, and its runs lack baseline.Run.CheckedAnswers.
func (b Baseline) IsOfEarlierReading() bool { return b.File != nil && !b.File.Runs[0].CheckedAnswers }

// EarlierReadingRemarks is for a run whose figures differ for that.
func EarlierReadingRemarks() (remarks remark.List) {
	remarks.Warnf("the baseline is from a release that misread this server's reasoning or its counts, so the gates read them in that way too, " +
		"and the other figures do not: reset it")
	remarks.Advise(remark.Rerun("to gate the answers as they are", remark.On("reset")))
	return remarks
}

// FromEmptyRemarks says of such a file how it was held to, and advises a new one.
func FromEmptyRemarks(what string) (remarks remark.List) {
	remarks.Warnf("the baseline is from before tare measured the steady state, so further %s were taken as its own were, from an empty server; "+
		"the gates compare those, and the other figures are of the steady state: reset it", what)
	remarks.Advise(remark.Rerun("to gate the steady state", remark.On("reset")))
	return remarks
}

// Prompts returns the stored sizes of the prompts, if there is a file.
func (b Baseline) Prompts() map[string]baseline.Prompt {
	if b.File == nil {
		return nil
	}
	return b.File.Prompts
}

// Missing says why the run has nothing to be compared with.
func (b Baseline) Missing() string {
	const none = "there is no baseline for this machine and workload"
	if len(b.Differences) == 0 {
		return none
	}
	return none + "; the nearest one differs in " + strings.Join(b.Differences, "; ")
}

// decideWithoutFile returns the decision of a sound run that has no baseline.
func (b Baseline) decideWithoutFile() Decision {
	d := Decision{Verdict: report.Info, Reasons: []string{b.Missing()}}
	switch {
	case b.Reset:
		d.Reasons[0] = "this run starts the baseline afresh"
	case b.Update:
		d.Reasons[0] += ", so this run becomes the baseline"
	case b.Required:
		d.Verdict = report.Fail
		d.Reasons[0] += ", and require_baseline is set"
	}
	if !b.Recording() {
		d.Routinef("with no baseline, this run could have caught no slowdown")
		d.Advise(remark.Rerun("record one", remark.On("update")))
	}
	return d
}

// Accept is the advice for a run that is slower than its baseline.
var Accept = remark.Rerun("if the slowdown is intended, accept it", remark.On("reset"))

// adviseOnBaseline adds the next step to the decision of a run that was held to a golden baseline.
func adviseOnBaseline(d Decision, paired report.Check) Decision {
	switch d.Verdict {
	case report.Fail:
		d.Advise(Accept)
	case report.Inconclusive:
		why := "noise or the host hides the answer; a paired run cancels it"
		if _, stalls := d.stalls(); stalls {
			why = "the stalls are too few for this baseline to judge; a paired run can watch both builds for longer"
		}
		d.Advise(remark.Advice{
			Why: why + ": with server.build tare makes one itself; or start the previous build too, and run",
			Run: string(paired), Set: []remark.Setting{{Name: "against", Value: "<its URL>"}},
		})
	}
	return d
}
