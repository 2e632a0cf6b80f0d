package runner

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/mapdiff"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/settings"
)

// A Golden is the golden file of one run: what the run is compared with, and where it
// would be stored.
type Golden struct {
	regress.Baseline
	ReadOnly bool // this process is one of several shards

	store  baseline.Store
	key    baseline.Key
	stored bool

	replaced *baseline.File // under reset, the file that there was
	accepted report.Levels  // in its place
}

// OpenGolden loads the golden file of the named check and the report's machine and workload, and returns what
// a judge needs of it. aliases holds other spellings that the file may have for the workload's values. Under
// reset the file is checked for damage, but the run is not compared with it.
func (run *Run) OpenGolden(check string, aliases map[string][]string) (regress.Baseline, error) {
	c := run.common
	g := &Golden{
		Baseline: regress.Baseline{Update: c.Update, Reset: c.Reset, Required: c.RequireBaseline},
		store:    baseline.Store{Dir: settings.Path(c.BaselineDir)},
		key:      keyOf(run.Report.Machine, check, run.Report.Workload),
	}
	if run.Report.Scenario != "" {
		g.key.Workload[baseline.Scenario] = run.Report.Scenario
	}
	run.Golden = g
	if run.noBaseline {
		return g.Baseline, nil
	}
	g.key = run.keyInSweep()
	file, err := g.store.Load(g.key)
	if missing, ok := errors.AsType[*baseline.MissingError](err); ok {
		file = g.findByAlias(aliases)
		if file == nil {
			g.Differences = missing.Differences
			return g.Baseline, run.claimGolden()
		}
		g.key = file.Key
	} else if err != nil {
		return g.Baseline, err
	}
	if c.Reset {
		g.replaced = file
	} else {
		g.File = file
	}
	return g.Baseline, run.claimGolden()
}

func keyOf(machine, check string, workload map[string]string) baseline.Key {
	key := baseline.Key{Machine: machine, Check: check, Host: workload["host"], Model: workload["model"], Workload: maps.Clone(workload)}
	delete(key.Workload, "host")
	delete(key.Workload, "model")
	return key
}

// workloadOf is the inverse of keyOf.
func workloadOf(key baseline.Key) map[string]string {
	workload := map[string]string{"host": key.Host, "model": key.Model}
	maps.Copy(workload, key.Workload)
	return workload
}

// findByAlias returns the file whose key differs from g's only in spelling, or nil.
func (g *Golden) findByAlias(aliases map[string][]string) *baseline.File {
	files, _ := g.store.List(g.key.Machine, g.key.Check) // a damaged file is reported by the run that it belongs to
	current := workloadOf(g.key)
	for _, file := range files {
		stored := workloadOf(file.Key)
		differs := func(name string) bool {
			spelling := secret.HideMembers(stored[name], secret.Hidden) // the first release left them in
			return spelling != current[name] && !slices.Contains(aliases[name], spelling)
		}
		if !slices.ContainsFunc(mapdiff.Keys(stored, current), differs) {
			return file
		}
	}
	return nil
}

// Require returns an error that calls the file damaged, if there is one and it lacks one
// of the series.
func (g *Golden) Require(series []string) error {
	if g.File == nil {
		return nil
	}
	return g.store.Require(g.File, series...)
}

// describe returns g as a report shows it.
func (g *Golden) describe() *report.Baseline {
	b := &report.Baseline{Path: g.store.Path(g.key), Found: g.File != nil, Stored: g.stored}
	if !b.Found {
		return b
	}
	b.RecordedAt = g.File.Runs[0].RecordedAt
	b.Commit = g.File.Runs[0].Commit
	for _, run := range g.File.Runs {
		longest := 0
		for _, rounds := range run.Series {
			longest = max(longest, len(rounds))
		}
		b.Rounds += longest
	}
	return b
}

// remarks warns of a file that a run can be compared with only in part, or that is unsafe to share.
func (g *Golden) remarks(run *Run) (remarks remark.List) {
	if g.File == nil {
		return remarks
	}
	remarks.Add(g.wearRemarks(run))
	usual := clock.Named("tuned").String() // which a file of schema 1 is taken to have
	if stored := cmp.Or(g.File.Runs[0].Clock, usual); stored != run.Report.Clock {
		remarks.Warnf("this run is on the %s clock, and its baseline on the %s one: the portable clock can add about a millisecond to a latency", run.Report.Clock, stored)
	}
	if run.Entry.Host != nil && g.File.Runs[0].Host == nil {
		remarks.Notef("the baseline does not hold the host's state, so a slower host looks like a slower server: record it again with reset")
	}
	if body := g.key.Workload["extra_body"]; secret.HideMembers(body, secret.Hidden) != body {
		remarks.Warnf("the baseline's key holds a secret member of extra_body: delete the file and record it again, and replace the secret if the file was shared")
	}
	return remarks
}

// save stores a run, if that was asked for and it may be kept.
func (g *Golden) save(run *Run) (remarks remark.List, err error) {
	verdict := run.Verdict()
	sameRun := func(stored baseline.Run) bool { return stored.RecordedAt.Equal(run.Report.Time) }
	if run.common.Reason != "" && !g.Recording() {
		remarks.Warnf("reason is stored only with a new baseline, and this run records none: set reset too")
	}
	switch {
	case !g.Update && !g.Reset:
	case verdict != report.Pass && verdict != report.Info:
		remarks.Notef("the baseline is unchanged: a run that ends in %s is never stored", verdict)
	case run.ownDecision().Verdict == report.Inconclusive:
		remarks.Notef("the baseline is unchanged: a run that only the paired check could pass is never stored")
	case g.ReadOnly:
		remarks.Notef("not stored: a shard never changes a golden file")
	case g.File != nil && slices.ContainsFunc(g.File.Runs, sameRun):
		remarks.Notef("not stored again: this run is already in the baseline")
	default:
		written, err := g.write(run)
		remarks.Add(written)
		return remarks, err
	}
	return remarks, nil
}

func (g *Golden) write(of *Run) (remarks remark.List, err error) {
	r, e, reason := &of.Report, of.Entry, of.common.Reason
	write := g.store.Add
	if g.Reset {
		write = g.store.Reset
	}
	run := baseline.Run{RecordedAt: r.Time, Commit: r.Commit, Commands: e.Commands, ServedBefore: of.ServedBefore, Clock: r.Clock, Steady: e.Steady, Answers: e.Answers, Stages: e.Stages, Host: e.Host, Series: e.Series}
	run.CheckedAnswers = !g.IsOfEarlierReading() && !r.Check.Traits().OfHarness
	if g.Recording() {
		run.Reason = reason
	}
	if err := write(g.key, e.Prompts, run); err != nil {
		return remarks, err
	}
	g.stored = true
	remarks.Notef("stored in the baseline %s", g.store.Path(g.key))
	if g.replaced != nil {
		g.accepted = report.CompareLevels(g.replaced.Levels(), (&baseline.File{Runs: []baseline.Run{run}}).Levels())
		remarks.Notef("it replaces that of the revision %s; reason: %s", cmp.Or(g.replaced.Commit(), "unknown"), cmp.Or(reason, "none was given, which the setting reason does"))
	}
	if g.File == nil || e.Improved == nil {
		return remarks, nil
	}
	names, err := g.store.Improve(g.key, e.Improved)
	switch {
	case err != nil:
		remarks.Warnf("the run is stored, but the baseline's level could not be checked for an improvement: %v", err)
	case names != nil:
		remarks.Notef("three runs in a row were clearly better, so later ones are compared with them in %s", strings.Join(names, ", "))
	}
	return remarks, nil
}

// OpenLoadJudge returns the judge of a run under load, with its golden file.
func (run *Run) OpenLoadJudge(cfg settings.Gates, aliases map[string][]string) (regress.Load, error) {
	stored, err := run.OpenGolden("serving-"+cfg.Serving.Pathway, aliases)
	judge := LoadJudge(cfg, stored)
	return judge, cmp.Or(err, run.Golden.Require(judge.SeriesNames()))
}
