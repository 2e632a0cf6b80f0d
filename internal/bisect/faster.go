package bisect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tarebench/tare/internal/git"
)

// seekSpeedUp finds where the culprits so far are partly taken back, since another may hide behind that.
func (s *search) seekSpeedUp(ctx context.Context, st stretch, f figure, size float64) error {
	for {
		part, partSize, err := s.halve(ctx, st, f.turned(), size)
		if err != nil {
			return err
		}
		if part == st || partSize < size/2 {
			break
		}
		st, size = part, partSize
	}
	isFaster, err := s.takeBack(ctx, st, f, size)
	if !isFaster {
		s.close(st)
		s.misses++
		return err
	}
	p := s.pair(st)
	s.result.Notes = append(s.result.Notes, fmt.Sprintf("%s is faster than %s, which takes some of the slowdown back: %s",
		git.Short(p.newer), git.Short(p.older), f.inWords(s.estimate(p, f).cost)))
	return nil
}

// isReverted reports whether a later commit says that it reverts a slow one, and is faster by about as much. The ends then differ for another cause.
func (s *search) isReverted(ctx context.Context, slow stretch, f figure, size float64) (bool, error) {
	commit := s.path[slow.to].Hash
	at := slices.IndexFunc(s.path, func(c git.Commit) bool { return slices.Contains(c.Reverts, commit) })
	revert := stretch{at - 1, at}
	if at <= slow.to || !slices.ContainsFunc(s.open, revert.isWithin) {
		return false, nil
	}
	isFaster, err := s.takeBack(ctx, revert, f, size)
	if _, isUnfit := errors.AsType[*unfitError](err); isUnfit {
		return false, nil
	}
	if isFaster {
		s.result.Notes = append(s.result.Notes, fmt.Sprintf("%s was slower than its parent too, with %s, and %s reverts it",
			git.Short(commit), f.inWords(size), git.Short(s.path[at].Hash)))
	}
	return isFaster, err
}

// takeBack closes a stretch if it is faster by at least half of a size.
func (s *search) takeBack(ctx context.Context, st stretch, f figure, size float64) (isFaster bool, err error) {
	e, err := s.compare(ctx, s.pair(st), f.turned(), size/2)
	if err != nil || e.cost < size/2 {
		return false, err
	}
	s.close(st)
	s.faster = append(s.faster, st)
	return true, nil
}
