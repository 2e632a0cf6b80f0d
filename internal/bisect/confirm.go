package bisect

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/stats"
)

// confirm names a stretch that cannot be split if a whole check fails it. A few turns come first, which cost far less.
func (s *search) confirm(ctx context.Context, st stretch, f figure, size float64) (confirmed bool, err error) {
	p := s.pair(st)
	e, err := s.compare(ctx, p, f, size/3)
	if err != nil || e.cost < size/3 {
		s.misses++
		return false, err
	}
	r, err := s.checkWhole(ctx, p.older, p.newer)
	if err != nil {
		return false, err
	}
	if cost := changesOf(r)[f]; !r.IsSlower() || cost < max(f.least(), size/3) {
		s.misses++
		s.result.Notes = append(s.result.Notes, fmt.Sprintf("%s looked slower than %s, and a fresh check did not confirm it: %s, with %s",
			git.Short(p.newer), git.Short(p.older), r.Verdict, f.inWords(cost)))
		return false, nil
	}
	s.explained = append(s.explained, r)
	if reverted, err := s.isReverted(ctx, st, f, changesOf(r)[f]); reverted || err != nil {
		return true, err
	}
	s.named++
	return true, s.name(ctx, st, f, r)
}

// name makes a culprit of a stretch that a check has failed or, for a merge, of the commits on its branch that account for that.
func (s *search) name(ctx context.Context, st stretch, f figure, confirmation *report.Report) error {
	last := s.path[st.to]
	if st.to == st.from+1 && len(last.Parents) > 1 {
		found, err := s.searchBranch(ctx, last, s.path[st.from].Hash, f, confirmation)
		if found || err != nil {
			return err
		}
	}
	culprit := s.finding(st, f, changesOf(confirmation)[f])
	culprit.Stage, culprit.Report, culprit.Confirmation = confirmation.Stage, confirmation.Dir, confirmation
	add(&s.result.Culprits, culprit)
	return nil
}

func (s *search) searchBranch(ctx context.Context, merge git.Commit, parent string, f figure, confirmation *report.Report) (found bool, err error) {
	path, err := s.Branch(ctx, merge, parent)
	if err != nil || len(path) < 2 {
		return false, err
	}
	s.Say(fmt.Sprintf("%s is a merge of %s", git.Short(merge.Hash), stats.Count(len(path)-1, "commit")))
	branch := &search{bench: s.bench, path: path, merge: cmp.Or(s.merge, merge.Hash), open: []stretch{{0, len(path) - 1}}}
	size := changesOf(confirmation)[f]
	e, err := s.compare(ctx, branch.pair(branch.open[0]), f, size/2)
	if _, isUnfit := errors.AsType[*unfitError](err); isUnfit || err == nil && e.cost < size/2 { // the merge itself has it
		return false, nil
	}
	if err == nil {
		err = branch.explain(ctx, confirmation, []figure{f})
	}
	return branch.named > 0, err
}
