package runner

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/settings"
)

// A Check is a kind of measurement, as a front end offers it.
type Check struct {
	Kind     report.Check
	About    string   // a line of help
	Subtests []string // none if it is one run

	// Default says whether it runs when no check is named. One whose jobs all skip then
	// passes without a word.
	Default bool
	// Switch names a setting that has no other use than to turn it on.
	Switch string

	Jobs func(settings.Loaded) ([]Job, error)
}

var checks = map[report.Check]Check{}

// Register makes a check known to the command. Call it from an init function.
func Register(c Check) { checks[c.Kind] = c }

// Checks returns the registered checks, in the order in which they run.
func Checks() (ordered []Check) {
	for _, t := range report.Checks() {
		if c, ok := checks[t.Check]; ok {
			ordered = append(ordered, c)
		}
	}
	return ordered
}

// A Job is one check with one set of settings, ready to run.
type Job struct {
	Check    report.Check
	Subtest  string        // such as cold; empty if the check has none
	Skip     string        // if set, why it is not run; there is then no report
	Estimate time.Duration // the least time that it takes, as far as that is known ahead
	Likely   time.Duration // the time that it is likely to take, if that is known to be more
	Sharded  bool          // it is one of several shards, which may share the machine

	Servers   string    // equal for the jobs that start the same servers; empty if it starts none
	Builds    bool      // it starts its servers in trees of their revisions
	Revisions Revisions // those that are not to be found from the settings
	OneTurn   bool      // a paired run is to take one turn, for its figures and not for a verdict

	// Measure puts in the run all that it gets to. Its error says why that is not all.
	Measure func(context.Context, *Run) error

	// Configured and Jobs set the rest.
	Scenario    string
	Variant     string // its combination of a sweep, if there is one
	Common      config.Common
	Settings    map[string]string // with secrets hidden
	unswept     map[string]string // the same, before the sweep was applied
	sweep       []report.Swept
	sweepGoesOn bool // another combination follows
	noBaseline  bool // it reads and writes none
}

// Configured returns job with the settings that it was made of, and no regard to any sweep.
func Configured[C settings.Config](job Job, cfg C) Job {
	job.Common = settings.CommonOf(cfg)
	job.Settings = settings.Values(cfg)
	job.unswept = job.Settings
	job.Scenario = job.Settings["scenario"]
	return job
}

// Jobs checks cfg, and returns a job for each subtest and each combination of the sweep.
func Jobs[C settings.Config](cfg C, subtests []string, newJob func(subtest string, cfg C) Job) ([]Job, error) {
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
			job := Configured(newJob(subtest, v.Config), v.Config)
			for _, s := range v.Swept {
				job.sweep = append(job.sweep, report.Swept{Setting: s.Name, Value: s.Value})
			}
			job.Variant = v.Name
			job.unswept = unswept
			job.sweepGoesOn = i < len(variants)-1
			jobs = append(jobs, job)
		}
	}
	return jobs, nil
}

// Refused returns a job that measures nothing, and fails with err.
func (j Job) Refused(err error) Job {
	j.Estimate = 0
	j.Measure = func(context.Context, *Run) error { return err }
	return j
}

func (j Job) withoutBaseline() Job {
	j.noBaseline = true
	j.Common.Update, j.Common.Reset, j.Common.RequireBaseline = false, false, false
	return j
}

// Path returns the names of the subtests that hold the job, outermost first. Any may be empty.
func (j Job) Path() []string { return []string{j.Subtest, j.Scenario, j.Variant} }

// NameUnder returns the job's name as a subtest of the named test.
func (j Job) NameUnder(test string) string {
	parts := slices.DeleteFunc(append([]string{test}, j.Path()...), func(part string) bool { return part == "" })
	return underscored(strings.Join(parts, "/"))
}

// NamedFor returns the name of a test that is the job alone, with its scenario unless it has that.
func (j Job) NamedFor(test string) string {
	if scenario := underscored(j.Scenario); scenario != "" && !strings.Contains("/"+test+"/", "/"+scenario+"/") {
		return test + "/" + scenario
	}
	return test
}

func underscored(name string) string { return strings.ReplaceAll(name, " ", "_") }

var notForBisect = []string{"against_revision", "revision", "update", "reset", "reason", "require_baseline", "baseline_dir", "sweep"}

// SettingsToRepeat returns what a command needs to run j alone, as advised: each setting
// that came from a flag, a variable or the sweep, but for secrets and those that the
// advice changes.
func (j Job) SettingsToRepeat(sources map[string]settings.Source, advice remark.Advice) (repeat []remark.Setting) {
	for _, name := range slices.Sorted(maps.Keys(j.Settings)) {
		value, source := j.Settings[name], sources[name]
		url, isSwept := sweptURL(j.sweep)
		switch {
		case name == "scenario" && value != "":
			repeat = append(repeat, remark.Setting{Name: name, Value: value})
		case name == "api_key", name == "headers", name == "scenarios", advice.Sets(name), advice.Bisect != "" && slices.Contains(notForBisect, name):
		case name == "sweep" && isSwept: // which names its baseline
			repeat = append(repeat, remark.Setting{Name: name, Value: "url=" + url})
		case (name == "server.profile" || name == "server.vars") && strings.Contains(value, secret.Masked):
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
