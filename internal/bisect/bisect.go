// Package bisect finds the commits that made a server slower, by paired runs. It has no clock and does no I/O: a Lab measures for it.
//
// A whole paired check first shows that the ends differ, and in which figures. Single turns then narrow the stretch that holds the largest
// part of that change, and a whole check on fresh launches confirms the commit against its parent. What is left of the change is sought likewise.
package bisect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/git"
)

// A Question asks how one commit compares with another.
type Question struct {
	Candidate, Reference string // full hashes
	Whole                bool   // a paired check with a verdict, and not one turn
}

// A Lab measures commits in one check. An error ends the search.
type Lab interface {
	// Ask returns the report of a paired run, also of one that could not be made.
	Ask(context.Context, Question) (*report.Report, error)
	// Branch returns the path of commits that a merge brought in, from where that left the other parent. It is empty if there is none.
	Branch(ctx context.Context, merge git.Commit, parent string) ([]git.Commit, error)
	// Say shows a line of progress.
	Say(line string)
}

// A Finding is a stretch of commits that is slower than the commit before it.
type Finding struct {
	Commits  []string `json:"commits"` // full hashes, oldest first
	Subjects []string `json:"subjects"`
	Parent   string   `json:"parent"`
	Merge    string   `json:"merge,omitempty"` // that brought them in, if they are of a branch

	Check     string  `json:"check"`
	Metric    string  `json:"metric"`
	Stat      string  `json:"stat"`
	ChangePct float64 `json:"change_pct"`
	Stage     string  `json:"stage,omitempty"`
	Report    string  `json:"report,omitempty"` // the folder of the check that confirmed it

	Confirmation *report.Report `json:"-"`
}

// A Skip is a commit that could not be measured.
type Skip struct {
	Commit string `json:"commit"`
	Why    string `json:"why"`
}

// A Result is what a search has found, as bisect.json has it.
type Result struct {
	Culprits    []Finding `json:"culprits"`    // one commit, or several that cannot be told apart since some are Skipped
	Spread      []Finding `json:"spread"`      // slower, by many commits of which none has a large part
	Unconfirmed []Finding `json:"unconfirmed"` // slower, and no commit in it held against its parent
	Skipped     []Skip    `json:"skipped"`
	Notes       []string  `json:"notes"`
	Launches    int       `json:"launches"`
	Unfinished  string    `json:"unfinished,omitempty"` // why the search ended early
}

// NewResult returns one with no findings.
func NewResult() *Result {
	return &Result{Culprits: []Finding{}, Spread: []Finding{}, Unconfirmed: []Finding{}, Skipped: []Skip{}, Notes: []string{}}
}

// Search adds to the result what one check finds in a path of commits, from a good one to a bad one. A comparison takes
// at most so many turns. After an error the result has what was found until then.
func (r *Result) Search(ctx context.Context, lab Lab, check string, path []git.Commit, mostTurns int) error {
	b := &bench{Lab: lab, result: r, check: check, mostTurns: mostTurns, turns: map[pair][]changes{}, sound: map[string]bool{}}
	good, bad := path[0].Hash, path[len(path)-1].Hash
	ends, err := b.checkWhole(ctx, good, bad)
	if unfit, ok := errors.AsType[*unfitError](err); ok {
		return fmt.Errorf("%s, an end of the range, cannot be measured: %s", git.Short(unfit.Commit), unfit.Why)
	}
	if err != nil {
		return err
	}
	figures := slowerFigures(ends)
	if len(figures) == 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%s: %s", check, noSlowdown(ends, good, bad)))
		return nil
	}
	b.ends = ends
	s := &search{bench: b, path: path, open: []stretch{{0, len(path) - 1}}}
	if len(path) == 2 { // the ends were chosen before anything was measured, so their check is fresh
		return s.name(ctx, s.open[0], figures[0], ends)
	}
	return s.explain(ctx, ends, figures)
}

func noSlowdown(ends *report.Report, good, bad string) string {
	switch ends.Verdict {
	case report.Fail:
		return "the ends fail, but for no slowdown that can be followed: " + ends.Reasons[0]
	case report.Inconclusive:
		return "the ends are not shown to differ: " + ends.Reasons[0]
	}
	line, costs := fmt.Sprintf("the ends do not differ: %s is no slower than %s", git.Short(bad), git.Short(good)), changesOf(ends)
	for _, g := range ends.Gates {
		if f := figureOf(g); f.isTypical() && g.DriftPct != nil && costs[f] > max(f.least(), sure*errorOf(ends, f)) {
			return fmt.Sprintf("%s, beyond what limits and ttft.noise_floor_ms allow; they allow its %s", line, f.inWords(costs[f]))
		}
	}
	return line
}

// add keeps one of the findings that name the same commits, in whichever check or figure.
func add(findings *[]Finding, f Finding) {
	if !slices.ContainsFunc(*findings, func(known Finding) bool { return slices.Equal(known.Commits, f.Commits) }) {
		*findings = append(*findings, f)
	}
}
