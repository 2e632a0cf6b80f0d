package bisect

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/stats"
)

const (
	// A part of a change is sought down to this share of it, or to a cost that matters by itself. Where no commit has so much, the change is spread.
	leastShare, mattersAlone = 0.2, 0.06

	// A stretch with this share is searched itself before it is called spread, since one commit in it may have it all.
	largeShare = 0.4

	// mostMisses is how many commits may fail to be confirmed before the search gives up.
	mostMisses = 3
)

// A stretch is the commits of a path after one place, up to another.
type stretch struct{ from, to int }

func (st stretch) isWithin(other stretch) bool { return other.from <= st.from && st.to <= other.to }

// A search explains the change between the ends of one path.
type search struct {
	*bench
	path  []git.Commit
	merge string // that brought the path in, if it is a branch

	open      []stretch // in which a culprit may yet be
	explained []*report.Report
	spread    []spread
	faster    []stretch // that take some of the others back
	named     int       // of those explained
	misses    int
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
			sought := f
			if size < 0 {
				sought = f.turned()
			}
			st, size, err := s.largest(ctx, sought, math.Abs(size))
			if err != nil {
				return err
			}
			if size == 0 {
				break
			}
			if sought.isTurned {
				err = s.seekSpeedUp(ctx, st, f, size)
			} else {
				err = s.seek(ctx, st, f, size, changesOf(whole)[f])
			}
			if err != nil {
				return err
			}
		}
	}
	if s.named == 0 && len(s.spread) == 0 && s.merge == "" {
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
	measured := slices.Clone(s.faster)
	for _, st := range s.spread {
		measured = append(measured, st.stretch)
	}
	for _, st := range measured {
		e := s.estimate(s.pair(st), f)
		size, variance = size-e.cost, variance+e.error*e.error
	}
	return size, math.Abs(size) > max(f.least(), min(leastShare/2*total, mattersAlone), sure*math.Sqrt(variance))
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
	whole, least := size, max(f.least(), min(leastShare*total, largeShare*size, mattersAlone))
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
	for i, middle := range s.middles(st) {
		if i == 0 {
			s.Say(fmt.Sprintf("%d commits are left, which takes about %s", st.to-st.from, stats.Count(bits.Len(uint(st.to-st.from-1)), "comparison")))
		}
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
	for distance := 1; distance < st.to-st.from; distance *= 2 { // and then inward from the ends
		offer(middle - st.from - distance)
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

// close takes a stretch out of the open one that holds it.
func (s *search) close(st stretch) {
	i := slices.IndexFunc(s.open, st.isWithin)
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
