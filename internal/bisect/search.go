package bisect

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/stats"
)

const (
	// A part of a change is sought down to this share of it. Where no commit has so much, the change is spread.
	leastShare = 0.2

	// A stretch with this share is searched itself before it is called spread, since one commit in it may have it all.
	largeShare = 0.4

	// mostMisses is how many commits may fail to be confirmed before the search gives up.
	mostMisses = 3
)

// A stretch is the commits of a path after one place, up to another.
type stretch struct{ from, to int }

// A search explains the change between the ends of one path.
type search struct {
	*bench
	path  []git.Commit
	merge string // that brought the path in, if it is a branch

	open      []stretch // in which a culprit may yet be
	explained []*report.Report
	spread    []spread
	misses    int
}

// A spread is a stretch whose halves, and theirs, each had a share of its change.
type spread struct {
	stretch
	figure figure
	cost   float64
}

func (s *search) pair(st stretch) pair { return pair{s.path[st.from].Hash, s.path[st.to].Hash} }

// explain seeks each figure until too little of its change in a whole check is left.
func (s *search) explain(ctx context.Context, whole *report.Report, figures []figure) error {
	defer s.reportSpread()
	for _, f := range figures {
		for s.misses < mostMisses {
			size, worthSeeking := s.remainder(whole, f)
			if !worthSeeking {
				break
			}
			st, size, err := s.largest(ctx, f, size)
			if err != nil {
				return err
			}
			if size == 0 {
				break
			}
			if err := s.seek(ctx, st, f, size, changesOf(whole)[f]); err != nil {
				return err
			}
		}
	}
	if len(s.explained) == 0 && len(s.spread) == 0 && s.merge == "" {
		add(&s.result.Unconfirmed, s.finding(stretch{0, len(s.path) - 1}, figures[0], changesOf(whole)[figures[0]]))
	}
	return nil
}

// remainder returns what the findings leave of a figure's change.
func (s *search) remainder(whole *report.Report, f figure) (size float64, worthSeeking bool) {
	total, variance := changesOf(whole)[f], 0.0
	size = total
	if len(s.explained) == 0 && len(s.spread) == 0 {
		return size, size > 0
	}
	for _, r := range append([]*report.Report{whole}, s.explained...) {
		variance += math.Pow(s.deviation(f), 2) / float64(len(r.Rounds))
		if r != whole {
			size -= changesOf(r)[f]
		}
	}
	for _, st := range s.spread {
		e := s.estimate(s.pair(st.stretch), f)
		size, variance = size-e.cost, variance+e.error*e.error
	}
	return size, size > max(f.least(), leastShare/2*total, sure*math.Sqrt(variance))
}

// largest returns the open stretch with the most of a change, or the size 0 if none clearly has a part of it.
func (s *search) largest(ctx context.Context, f figure, size float64) (largest stretch, most float64, err error) {
	if slices.Equal(s.open, []stretch{{0, len(s.path) - 1}}) {
		return s.open[0], size, nil
	}
	for _, st := range s.open {
		e, err := s.compare(ctx, s.pair(st), f, size/2)
		if err != nil {
			return st, 0, err
		}
		if e.cost > max(most, f.least(), size/4, sure*e.error) {
			largest, most = st, e.cost
		}
	}
	return largest, most, nil
}

// seek halves a stretch, keeping to the larger part of its change, and has what is left of it confirmed. total is the change of the whole path.
func (s *search) seek(ctx context.Context, st stretch, f figure, size, total float64) error {
	whole, least := size, max(f.least(), min(leastShare*total, largeShare*size))
	large := st // the narrowest so far that had all of the change, or a large share
	for size >= least || size == whole {
		part, partSize, err := s.halve(ctx, st, f, size)
		if err != nil {
			return err
		}
		if part == st {
			confirmed, err := s.confirm(ctx, st, f, size)
			if err != nil || confirmed || size > largeShare*whole {
				s.close(st)
				return err
			}
			break
		}
		if size == whole && partSize < least && partSize < size/4 { // neither half has it, so it was chance
			s.close(st)
			s.misses++
			return nil
		}
		st, size = part, partSize
		if size == whole || size >= largeShare*total {
			large = st
		}
	}
	return s.callSpread(ctx, large, f, least)
}

// halve returns the half of a stretch with more of its change, and how much that is: the same size, unless the other
// half has a share. It returns the stretch itself if no commit within it can be measured.
func (s *search) halve(ctx context.Context, st stretch, f figure, size float64) (stretch, float64, error) {
	for _, middle := range s.middles(st) {
		left, right := stretch{st.from, middle}, stretch{middle, st.to}
		l, err := s.compare(ctx, s.pair(left), f, size/2)
		if unfit, ok := errors.AsType[*unfitError](err); ok {
			s.Say(fmt.Sprintf("stepping round %s: %s", git.Short(unfit.Commit), unfit.Why))
			continue
		}
		switch {
		case err != nil, l.cost > size*3/4:
			return left, size, err
		case l.cost < size/4:
			return right, size, nil
		}
		r, err := s.compare(ctx, s.pair(right), f, size/2)
		larger, more, less := left, l, r
		if r.cost > l.cost {
			larger, more, less = right, r, l
		}
		if less.cost < less.error && more.cost > size/2 {
			return larger, size, err
		}
		return larger, more.cost, err
	}
	return st, size, nil
}

// middles returns the places within a stretch in the order to try them: the middle, and then ever further from it, since
// broken commits come in runs.
func (s *search) middles(st stretch) (places []int) {
	middle := (st.from + st.to) / 2
	offer := func(distance int) {
		for _, place := range []int{middle - distance, middle + distance} {
			if st.from < place && place < st.to && !s.isSkipped(s.path[place].Hash) && !slices.Contains(places, place) {
				places = append(places, place)
			}
		}
	}
	for distance := 0; distance < st.to-st.from; distance = 2*distance + 1 {
		offer(distance)
	}
	if st.to-st.from <= mostTried {
		for distance := range st.to - st.from {
			offer(distance)
		}
	}
	return places
}

// mostTried is the longest stretch in which every commit is tried, if all those around its middle are broken.
const mostTried = 256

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
	branch := &search{bench: s.bench, path: path, merge: merge.Hash, open: []stretch{{0, len(path) - 1}}}
	size := changesOf(confirmation)[f]
	e, err := s.compare(ctx, branch.pair(branch.open[0]), f, size/2)
	if _, isUnfit := errors.AsType[*unfitError](err); isUnfit || err == nil && e.cost < size/2 { // the merge itself has it
		return false, nil
	}
	if err == nil {
		err = branch.explain(ctx, confirmation, []figure{f})
	}
	return len(branch.explained) > 0, err
}

// callSpread leaves a stretch as spread, once it is seen to be slower as a whole.
func (s *search) callSpread(ctx context.Context, st stretch, f figure, least float64) error {
	s.close(st)
	e, err := s.compare(ctx, s.pair(st), f, least)
	if err != nil || e.cost < least+e.error {
		s.misses++
		return err
	}
	s.spread = append(s.spread, spread{st, f, e.cost})
	return nil
}

// reportSpread joins the stretches that adjoin.
func (s *search) reportSpread() {
	var joined []spread
	for _, next := range slices.SortedFunc(slices.Values(s.spread), func(a, b spread) int { return a.from - b.from }) {
		if last := len(joined) - 1; last >= 0 && joined[last].to == next.from && joined[last].figure == next.figure {
			joined[last].to = next.to
			joined[last].cost += next.cost
		} else {
			joined = append(joined, next)
		}
	}
	for _, st := range joined {
		add(&s.result.Spread, s.finding(st.stretch, st.figure, st.cost))
	}
}

// close takes a stretch out of the open one that holds it.
func (s *search) close(st stretch) {
	i := slices.IndexFunc(s.open, func(o stretch) bool { return o.from <= st.from && st.to <= o.to })
	s.open = slices.Replace(s.open, i, i+1, stretch{s.open[i].from, st.from}, stretch{st.to, s.open[i].to})
	s.open = slices.DeleteFunc(s.open, func(o stretch) bool { return o.from == o.to })
}

func (s *search) finding(st stretch, f figure, cost float64) Finding {
	found := Finding{Parent: s.path[st.from].Hash, Merge: s.merge, Check: s.check, Metric: f.metric, Stat: f.stat, ChangePct: f.pct(cost)}
	for _, c := range s.path[st.from+1 : st.to+1] {
		found.Commits, found.Subjects = append(found.Commits, c.Hash), append(found.Subjects, c.Subject)
	}
	return found
}
