package gates

import (
	"context"
	"fmt"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/tell"
)

// A budget decides how many rounds a gate takes.
type budget struct {
	recording      bool // the run is to start a baseline
	held           bool // it has something to be held to
	baselineRounds int
	mostRounds     int
	reserve        time.Duration // of the time limit, for the tests that follow
}

func newBudget(ctx context.Context, cfg Config, golden *tell.Golden, baselineRounds, mostRounds int) budget {
	b := budget{held: golden.File != nil, baselineRounds: baselineRounds, mostRounds: mostRounds}
	b.recording = !b.held && (cfg.Update || cfg.Reset)
	if deadline, ok := ctx.Deadline(); ok {
		b.reserve = time.Until(deadline) / 3
	}
	return b
}

// another reports whether to take a round after done of them, the last of which
// took so long. It warns in r if only the time limit forbids one.
func (b budget) another(ctx context.Context, r *report.Report, done int, took time.Duration, suspicious func() bool) (bool, error) {
	if b.recording && done < b.baselineRounds {
		if err := tell.MustFit(ctx, took*time.Duration(b.baselineRounds-done)); err != nil {
			return false, fmt.Errorf("a baseline takes %d rounds: %w", b.baselineRounds, err)
		}
		return true, nil
	}
	if !b.held || done >= b.mostRounds || !suspicious() {
		return false, nil
	}
	if !tell.Fits(ctx, took+took/2+b.reserve) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("go test's time limit left room for only %d of the %d rounds that a suspicion may take: "+
			"raise -timeout for a surer verdict", done, b.mostRounds))
		return false, nil
	}
	return true, nil
}
