package runner

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/remark"
	"github.com/tarebench/tare/internal/ground/secret"
	"github.com/tarebench/tare/internal/ground/settings"
)

// A Check is a kind of measurement, as a front end offers it.
type Check struct {
	Kind     report.Check
	Test     string   // the name of its test in package fidelity, which its reports have
	About    string   // a line of help
	Subtests []string // none if it is one run

	// Default says whether it runs when no check is named. One whose jobs all skip then
	// passes without a word.
	Default bool
	// Switch names a setting that has no other use than to turn it on.
	Switch string

	Jobs func(settings.Loaded) ([]Job, error)
}

var checks []Check

// Register makes a check known to the command. Call it from an init function.
func Register(c Check) { checks = append(checks, c) }

// Checks returns the registered checks, in the order of their tests.
func Checks() []Check {
	order := []report.Check{report.Preflight, report.TTFT, report.Serving, report.Long, report.Paired, report.PairedServing, report.Search, report.Capacity}
	return slices.SortedFunc(slices.Values(checks), func(a, b Check) int { return slices.Index(order, a.Kind) - slices.Index(order, b.Kind) })
}

// FindCheck returns the registered check of a kind, such as "ttft".
func FindCheck(kind string) (Check, bool) {
	i := slices.IndexFunc(checks, func(c Check) bool { return string(c.Kind) == kind })
	if i < 0 {
		return Check{}, false
	}
	return checks[i], true
}

// A Task is what a check makes of one set of settings.
type Task struct {
	Check    report.Check
	Skip     string        // if set, why it is not run; there is then no report
	Estimate time.Duration // the least time that it takes, as far as that is known ahead
	Sharded  bool          // it is one of several shards, which may share the machine
	Run      func(context.Context) Outcome
}

// A Job is a Task with the settings that it was made of.
type Job struct {
	Task
	Subtest string // such as cold; empty if the check has none
	Variant string // its combination of a sweep, if there is one

	Common   config.Common
	Settings map[string]string // with secrets hidden
	unswept  map[string]string // the same, before the sweep was applied

	sweepGoesOn bool // another combination follows
}

// NewJob returns the job of a task, with no regard to any sweep.
func NewJob[C settings.Config](cfg C, task Task) Job {
	values := settings.Values(cfg)
	return Job{Task: task, Common: settings.CommonOf(cfg), Settings: values, unswept: values}
}

// Jobs checks cfg, and returns a job for each subtest and each combination of the sweep.
func Jobs[C settings.Config](cfg C, subtests []string, task func(subtest string, cfg C) Task) ([]Job, error) {
	if err := settings.Validate(cfg); err != nil {
		return nil, err
	}
	variants, err := settings.Sweep(cfg)
	if err != nil {
		return nil, err
	}
	if variants == nil {
		variants = []settings.Variant[C]{{Config: cfg}}
	}
	if subtests == nil {
		subtests = []string{""}
	}
	unswept := settings.Values(cfg)
	var jobs []Job
	for _, subtest := range subtests {
		for i, v := range variants {
			job := NewJob(v.Config, task(subtest, v.Config))
			job.Subtest = subtest
			job.Variant = v.Name
			job.unswept = unswept
			job.sweepGoesOn = i < len(variants)-1
			jobs = append(jobs, job)
		}
	}
	return jobs, nil
}

// NameUnder returns the job's name as a subtest of the named test.
func (j Job) NameUnder(test string) string {
	parts := slices.DeleteFunc([]string{test, j.Subtest, j.Variant}, func(part string) bool { return part == "" })
	return strings.ReplaceAll(strings.Join(parts, "/"), " ", "_")
}

// SettingsToRepeat returns what a command needs to run j alone, as advised: each setting
// that came from a flag, a variable or the sweep, but for secrets and those that the
// advice changes.
func (j Job) SettingsToRepeat(sources map[string]settings.Source, advice remark.Advice) (repeat []remark.Setting) {
	for _, name := range slices.Sorted(maps.Keys(j.Settings)) {
		value, source := j.Settings[name], sources[name]
		switch {
		case name == "api_key", name == "headers", advice.Sets(name):
		case strings.HasPrefix(name, "server.") && value == secret.Masked && source == settings.FromFlag:
			repeat = append(repeat, remark.Setting{Name: name, Value: "<the same command>"})
		case name == "server.command" && value == secret.Masked && source == settings.FromVariable:
			repeat = append(repeat, remark.On("require_url")) // without the variable, the mock engine would be measured
		case source != settings.FromFlag && strings.Contains(value, secret.Masked): // a flag would lose the secret
		case source == settings.FromFlag, source == settings.FromVariable, value != j.unswept[name]:
			repeat = append(repeat, remark.Setting{Name: name, Value: value})
		}
	}
	return repeat
}
