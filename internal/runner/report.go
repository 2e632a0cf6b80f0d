package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/escape"
	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/remark"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
)

// A Header is what is known of a run when it starts.
type Header struct {
	Check     report.Check
	Name      string
	Settings  map[string]string
	Machine   string
	Clock     string
	ClockNote string // why it is not the one that was asked for, if it is not
	Commit    string
	Time      time.Time
}

// NewHeader returns the header of a run that starts now.
func NewHeader[C settings.Config](check report.Check, name string, cfg C) Header {
	return NewJob(cfg, Task{Check: check}).header(name)
}

func (j Job) header(name string) Header {
	commit := j.Common.Revision
	if commit == "" {
		commit = gitCommit()
	}
	return Header{
		Check: j.Check, Name: name, Settings: j.Settings, Machine: Machine(j.Common),
		Clock: clock.Named(j.Common.Clock).String(), ClockNote: clock.Fallback(j.Common.Clock), Commit: commit, Time: time.Now().UTC(),
	}
}

// Machine returns the name of this machine.
func Machine(c config.Common) string { return cmp.Or(c.Machine, thisMachine()) }

var thisMachine = sync.OnceValue(baseline.ThisMachine)

// gitCommit is empty outside a repository, and where there is no git.
var gitCommit = sync.OnceValue(func() string {
	out, _ := exec.Command("git", "rev-parse", "--short=12", "HEAD").Output()
	return strings.TrimSpace(string(out))
})

// A Subject is what a run measured.
type Subject struct {
	Server   string
	Version  string              // as the server states it
	Machine  string              // empty for this one
	Workload map[string]string   // with the model and the host
	Aliases  map[string][]string // other spellings of its values, which a golden file may have
}

// An Outcome is what a check returns: as much as it got to.
type Outcome struct {
	Subject  Subject
	Summary  metrics.Summary
	Decision regress.Decision
	Remarks  remark.List // the check's own
	Stages   []report.Stage
	Rounds   []report.Round
	Host     *report.Host
	Shards   []report.Shard

	Golden *Golden       // nil if the check has no golden file
	Entry  regress.Entry // what that file would keep of the run
	Files  []File        // requests.jsonl, and any others

	Err error // why the run could not be made or finished
}

// Verdict returns the verdict that the report will have, unless storing the run fails.
func (out Outcome) Verdict() report.Verdict {
	if out.Err != nil {
		return report.Fail
	}
	return out.Decision.Verdict
}

// Conclude stores the run in its golden file, if that was asked for and it may be kept,
// and returns its report.
func Conclude(h Header, out Outcome, command func(remark.Advice) string) *report.Report {
	if out.Golden != nil && out.Err == nil {
		out.Decision.Add(out.Golden.remarks(h, out.Entry))
		remarks, err := out.Golden.save(h, out.Decision.Verdict, out.Entry)
		out.Decision.Add(remarks)
		if err != nil {
			out.Decision = failed(out.Decision, fmt.Errorf("the baseline was not stored: %w", err))
		}
	}
	return Report(h, out, command)
}

func failed(d regress.Decision, err error) regress.Decision {
	d.Verdict = report.Fail
	d.Reasons = append(strings.Split(err.Error(), "\n"), d.Reasons...)
	return d
}

// Report builds the report of a run. It is the only place that does, and it does no I/O.
func Report(h Header, out Outcome, command func(remark.Advice) string) *report.Report {
	d := out.Decision
	if out.Err != nil {
		d = failed(d, out.Err)
	}
	var remarks remark.List
	remarks.Add(out.Remarks, out.Summary.List, d.List)
	remarks.Advice = slices.Concat(d.Advice, out.Remarks.Advice, out.Summary.Advice) // the verdict comes first
	if advised, ok := errors.AsType[*remark.AdvisedError](out.Err); ok {
		remarks.Advice = []remark.Advice{advised.Advice}
	}
	if h.ClockNote != "" {
		remarks.Notef("%s", h.ClockNote)
	}
	if len(remarks.Advice) == 0 && d.Verdict != report.Pass && d.Verdict != report.Info {
		remarks.Advise(remark.Rerun("when that is fixed"))
	}
	r := &report.Report{
		Schema: report.Schema, Definitions: sample.Definitions, Percentiles: sample.Rule,
		Name: h.Name, Check: h.Check, Settings: h.Settings, Clock: h.Clock, Commit: h.Commit, Time: h.Time,
		Machine: cmp.Or(out.Subject.Machine, h.Machine), Server: out.Subject.Server, ServerVersion: out.Subject.Version, Workload: out.Subject.Workload,
		Verdict: d.Verdict, Reasons: d.Reasons, Gates: d.Gates, Aborted: out.Err != nil,
		Notes: remarks.Notes, Routine: remarks.Routine, Warnings: remarks.Warnings,
		Requests: out.Summary.Requests, Rampup: out.Summary.Rampup, Metrics: out.Summary.Metrics, Totals: out.Summary.Totals, Timeline: out.Summary.Timeline,
		Stages: out.Stages, Rounds: out.Rounds, Host: out.Host, Shards: out.Shards,
	}
	if r.Metrics == nil {
		r.Metrics = map[string]report.Metric{}
	}
	if out.Golden != nil {
		r.Baseline = out.Golden.describe()
	}
	for _, a := range remarks.Advice {
		if a.NoCommand {
			r.Next = append(r.Next, a.Why)
		} else {
			r.Next = append(r.Next, a.Why+": "+command(a))
		}
	}
	return r
}

// InWords is the Command of a caller that has no command line.
func InWords(a remark.Advice) string {
	words := "run the same check"
	if other, ok := FindCheck(a.Run); ok {
		words = "run the check of " + other.Test
	}
	if len(a.Set) > 0 {
		words += " with " + strings.Join(Variables(a.Set), " ") + ", or the same in its Config"
	}
	if a.Timeout > 0 {
		words += fmt.Sprintf(", under a deadline of %v", a.Timeout)
	}
	return words
}

// Variables returns settings as assignments for a shell.
func Variables(set []remark.Setting) (words []string) {
	for _, s := range set {
		words = append(words, settings.Env(s.Name)+"="+escape.ShellWord(s.Value))
	}
	return words
}
