package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/regress"
)

// A Loop takes the rounds of a gate. A clear answer costs one round, and a suspicion more.
type Loop[Round any] struct {
	// Measure takes round n, from 1. With an error it returns what there was of it.
	Measure func(ctx context.Context, n int) (Round, error)
	Judge   regress.Judge[Round]

	Record    int // rounds to take for a new baseline; 0 if none is being recorded
	Fewest    int // under which no slowdown could fail
	MaxRounds int // to confirm a slowdown, or for a baseline in doubt
}

// TTFTLoop returns the loop of a gate that sends one request at a time.
func TTFTLoop(judge regress.TTFT, measure func(context.Context, int) (metrics.Sequence, error)) Loop[metrics.Sequence] {
	l := Loop[metrics.Sequence]{Measure: measure, Judge: judge.Judge, MaxRounds: judge.MaxRounds}
	if judge.Launches.Launched {
		l.Fewest, l.MaxRounds = judge.Launches.Fewest(), judge.Launches.Most
	}
	if judge.Baseline.Recording() {
		l.Record, l.MaxRounds = judge.BaselineRounds, regress.MostRounds(judge.BaselineRounds)
	}
	return l
}

// LoadLoop returns the loop of the gate under load.
func LoadLoop(judge regress.Load, measure func(context.Context, int) (metrics.LoadRound, error)) Loop[metrics.LoadRound] {
	l := Loop[metrics.LoadRound]{Measure: measure, Judge: judge.Judge, MaxRounds: judge.MostRounds()}
	if judge.Baseline.Recording() {
		l.Record = regress.BaselineRounds
	}
	return l
}

// PairedLoadLoop returns the loop of the paired gate under load.
func PairedLoadLoop(judge regress.PairedLoad, measure func(context.Context, int) (metrics.Turn, error)) Loop[metrics.Turn] {
	return Loop[metrics.Turn]{Measure: measure, Judge: judge.Judge, Fewest: judge.Fewest(), MaxRounds: judge.Most}
}

// Run measures until there is a decision. After an error it returns the rounds so far.
func (l Loop[Round]) Run(ctx context.Context) (rounds []Round, d regress.Decision, err error) {
	reserve := timeLeft(ctx) / 3 // for the checks that follow
	for {
		progress.Expect(ctx, max(l.Record-len(rounds)-1, 0))
		began := time.Now()
		round, err := l.Measure(ctx, len(rounds)+1)
		took := time.Since(began)
		rounds = append(rounds, round)
		if err != nil {
			return rounds, regress.Decision{}, err
		}
		soFar := l.Judge(rounds, false)
		switch {
		case soFar.Verdict != report.Fail && len(rounds) < l.Record:
			if err := MustFit(ctx, took*time.Duration(l.Record-len(rounds))); err != nil {
				return rounds, regress.Decision{}, fmt.Errorf("a baseline takes %d rounds: %w", l.Record, err)
			}
		case soFar.Verdict == report.Fail || !soFar.Pending || len(rounds) >= l.MaxRounds:
			return rounds, l.Judge(rounds, true), nil
		case len(rounds) < l.Fewest:
			if err := MustFit(ctx, took*time.Duration(l.Fewest-len(rounds))); err != nil {
				return rounds, regress.Decision{}, fmt.Errorf("it takes %d turns to tell a slowdown from chance: %w", l.Fewest, err)
			}
		case !Fits(ctx, took+took/2+reserve):
			d = l.Judge(rounds, true)
			limit := limitOf(ctx)
			d.Warnf("%s left room for only %d of the %d rounds that may be needed: raise %s for a surer verdict",
				limit.Name, len(rounds), l.MaxRounds, limit.Setter)
			return rounds, d, nil
		}
	}
}
