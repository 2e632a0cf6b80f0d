package bisect

import (
	"context"
	"slices"
)

// A spread is a stretch whose halves, and theirs, each had a share of its change.
type spread struct {
	stretch
	figure figure
	cost   float64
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
