package tell

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/settings"
)

// A Golden is the golden file of one run: what the run is held to, and where it
// would be stored.
type Golden struct {
	File        *baseline.File // nil if there is none to hold the run to
	Differences []string       // how the nearest other file differs, when File is nil

	store baseline.Store
	key   baseline.Key
	reset bool
}

// OpenGolden loads the golden file of a check for the Machine and Workload of r,
// and describes it in r. Under reset the file is checked for damage, but the run is
// not held to it.
func OpenGolden(r *report.Report, c settings.Common, check string) (*Golden, error) {
	key := baseline.Key{Machine: r.Machine, Check: check, Host: r.Workload["host"], Model: r.Workload["model"], Workload: maps.Clone(r.Workload)}
	delete(key.Workload, "host")
	delete(key.Workload, "model")
	g := &Golden{store: baseline.Store{Dir: settings.Path(c.BaselineDir)}, key: key, reset: c.Reset}
	r.Baseline = &report.Baseline{Path: g.store.Path(key)}
	file, err := g.store.Load(key)
	if missing, ok := errors.AsType[*baseline.MissingError](err); ok {
		g.Differences = missing.Differences
		return g, nil
	}
	if err != nil || c.Reset {
		return g, err
	}
	g.File = file
	anchor := file.Runs[0]
	r.Baseline.Found, r.Baseline.RecordedAt, r.Baseline.Commit = true, anchor.RecordedAt, anchor.Commit
	for _, run := range file.Runs {
		most := 0
		for _, rounds := range run.Series {
			most = max(most, len(rounds))
		}
		r.Baseline.Rounds += most
	}
	return g, nil
}

// Missing says why the run has nothing to be held to.
func (g *Golden) Missing() string {
	if len(g.Differences) == 0 {
		return "there is no baseline for this machine and workload"
	}
	return "there is no baseline for this machine and workload; the nearest one differs in " + strings.Join(g.Differences, "; ")
}

// Store writes the run of r to the file. If that cannot be done, r fails.
func (g *Golden) Store(r *report.Report, prompts map[string]baseline.Prompt, series map[string][][]float64) {
	if inShard() {
		r.Notes = append(r.Notes, "not stored: a shard never changes a golden file")
		return
	}
	write := g.store.Add
	if g.reset {
		write = g.store.Reset
	}
	if err := write(g.key, prompts, baseline.Run{RecordedAt: r.Time, Commit: r.Commit, Series: series}); err != nil {
		fail(r, fmt.Errorf("the baseline was not stored: %w", err))
		return
	}
	r.Baseline.Stored = true
	r.Notes = append(r.Notes, "stored in the baseline "+r.Baseline.Path)
}

// Require returns an error that calls the file damaged, if there is one and some run
// of it lacks one of the series, or has a sample of 0 in it.
func (g *Golden) Require(series ...string) error {
	if g.File == nil {
		return nil
	}
	for _, name := range series {
		for _, rounds := range g.File.History(name) {
			if len(rounds) == 0 || slices.Contains(slices.Concat(rounds...), 0) {
				return fmt.Errorf("the baseline %s: damaged: the series %q is missing from a run, or has a sample of 0; "+
					"it was left as it is: restore it from version control, or delete it and record it again", g.store.Path(g.key), name)
			}
		}
	}
	return nil
}

// KeepImprovements lowers the level of a file that r has just been added to, in each
// series for which better returns rounds.
func (g *Golden) KeepImprovements(r *report.Report, better func(series string, history [][][]float64) [][]float64) {
	if g.File == nil || !r.Baseline.Stored {
		return
	}
	names, err := g.store.Improve(g.key, better)
	switch {
	case err != nil:
		r.Warnings = append(r.Warnings, "the run is stored, but the baseline's level could not be checked for an improvement: "+err.Error())
	case names != nil:
		r.Notes = append(r.Notes, "three runs in a row were clearly better, so later ones are held to them in "+strings.Join(names, ", "))
	}
}

// inShard reports whether this process was started as one of several shards.
func inShard() bool {
	cfg, err := settings.Load[settings.Gates]()
	_, count, _ := cfg.Shard.Place()
	return err == nil && count > 1
}

// Prompts returns the stored sizes of the prompts, if there is a file.
func (g *Golden) Prompts() map[string]baseline.Prompt {
	if g.File == nil {
		return nil
	}
	return g.File.Prompts
}

// Unheld gives the verdict of a sound run that had no baseline to be held to.
func (g *Golden) Unheld(r *report.Report, c settings.Common) {
	r.Verdict = report.Info
	switch {
	case c.Reset:
		r.Reasons = append(r.Reasons, "this run starts the baseline afresh")
		return
	case c.Update:
		r.Reasons = append(r.Reasons, g.Missing()+", so this run becomes the baseline")
		return
	case c.RequireBaseline:
		r.Verdict = report.Fail
		r.Reasons = append(r.Reasons, g.Missing()+", and require_baseline is set")
	default:
		r.Reasons = append(r.Reasons, g.Missing())
	}
	r.Next = append(r.Next, Rerun("record one", "update=1"))
}

// Keeps reports whether the judged run of r is to be stored, and says in r why
// not if that was asked for.
func (g *Golden) Keeps(r *report.Report, c settings.Common) bool {
	asked, sound := c.Update || c.Reset, r.Verdict == report.Pass || r.Verdict == report.Info
	if asked && !sound {
		r.Notes = append(r.Notes, fmt.Sprintf("the baseline is unchanged: a run that ends in %s is never stored", r.Verdict))
	}
	return asked && sound
}
