package tell

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/settings"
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

// OpenGolden loads the golden file of key, and describes it in r. Under reset the
// file is checked for damage, but the run is not held to it.
func OpenGolden(r *report.Report, c settings.Common, key baseline.Key) (*Golden, error) {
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
	write := g.store.Add
	if g.reset {
		write = g.store.Reset
	}
	if err := write(g.key, prompts, baseline.Run{RecordedAt: r.Time, Commit: r.Commit, Series: series}); err != nil {
		Abort(r, fmt.Errorf("the baseline was not stored: %w", err))
		return
	}
	r.Baseline.Stored = true
	r.Notes = append(r.Notes, "stored in the baseline "+r.Baseline.Path)
}
