package tell

import (
	"cmp"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/ground/settings"
)

// Begin returns the report of a run that starts now, with all that is known ahead.
func Begin[C settings.Config](check report.Check, name string, cfg C) *report.Report {
	c := common(cfg)
	r := &report.Report{
		Schema: report.Schema, Definitions: sample.Definitions, Percentiles: sample.Rule,
		Name: name, Check: check, Metrics: map[string]report.Metric{}, Settings: settings.Values(cfg),
		Machine: Machine(c), Clock: clock.Named(c.Clock).String(), Commit: c.Revision, Time: time.Now().UTC(),
	}
	if r.Commit == "" {
		r.Commit = gitCommit()
	}
	return r
}

// Machine returns the name of this machine.
func Machine(c settings.Common) string { return cmp.Or(c.Machine, thisMachine()) }

var thisMachine = sync.OnceValue(baseline.ThisMachine)

// gitCommit is empty outside a repository.
var gitCommit = sync.OnceValue(func() string {
	out, _ := exec.Command("git", "rev-parse", "--short=12", "HEAD").Output()
	return strings.TrimSpace(string(out))
})

func common[C settings.Config](cfg C) settings.Common {
	if p, ok := any(cfg).(settings.Preflight); ok {
		return p.Common
	}
	return any(cfg).(settings.Gates).Common
}

// Abort fails r for a run that could not be made or finished.
func Abort(r *report.Report, err error, next ...string) *report.Report {
	fail(r, err)
	r.Aborted, r.Next = true, append(next, r.Next...)
	return r
}

func fail(r *report.Report, err error) {
	r.Verdict, r.Reasons = report.Fail, append(strings.Split(err.Error(), "\n"), r.Reasons...)
}
