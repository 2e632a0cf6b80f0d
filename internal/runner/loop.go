package runner

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/settings"
)

// A Loop takes the rounds of a gate, until the judge has enough.
type Loop[Round any] struct {
	// Measure takes round n, from 1. With an error it returns what there was of it.
	Measure func(ctx context.Context, n int) (Round, error)
	Judge   regress.Judge[Round]

	Record    int // rounds to take for a new baseline; 0 if none is being recorded
	Fewest    int // under which no slowdown could fail
	MaxRounds int // to confirm a slowdown, or for a baseline in doubt

	Sampling Sampling
	Persists bool // as in regress.Turns
}

// Sampling bounds the rounds that a Loop takes to see rare stalls, and past its MaxRounds to settle a figure.
type Sampling struct {
	Rounds  int
	Setting string        // that gives Rounds
	Stretch bool          // the bound is at its default, so quick rounds may go on past it
	Span    time.Duration // that the run is to last, whatever its judge says
}

// samplingOf takes the value of a setting, and the one that it has when it is unset.
func samplingOf(setting string, rounds, unset int) Sampling {
	return Sampling{Rounds: rounds, Setting: setting, Stretch: rounds == unset}
}

var defaults = sync.OnceValue(settings.Defaults[settings.Gates])

// TTFTLoop returns the loop of a gate that sends one request at a time.
func TTFTLoop(judge regress.TTFT, measure func(context.Context, int) (metrics.Sequence, error)) Loop[metrics.Sequence] {
	l := Loop[metrics.Sequence]{Measure: measure, Judge: judge.Judge, MaxRounds: judge.MaxRounds}
	l.Sampling = samplingOf("ttft.max_rounds", judge.MaxRounds, defaults().TTFT.MaxRounds)
	if judge.Long {
		l.Sampling = Sampling{}
	}
	if judge.Launches.Launched {
		l.Fewest, l.MaxRounds = judge.Launches.Fewest(), judge.Launches.Most
		l.Sampling = Sampling{Rounds: judge.Launches.Most, Setting: judge.Launches.Setting}
		l.Persists = judge.Launches.Persists
	}
	if judge.Baseline.Recording() {
		l.Record, l.MaxRounds = judge.BaselineRounds, regress.MostRounds(judge.BaselineRounds)
		l.Sampling.Span = regress.BaselineSpan
		if judge.Long {
			l.Sampling.Rounds = l.MaxRounds
		}
	}
	return l
}

// LoadLoop returns the loop of the gate under load.
func LoadLoop(judge regress.Load, measure func(context.Context, int) (metrics.LoadRound, error)) Loop[metrics.LoadRound] {
	l := Loop[metrics.LoadRound]{Measure: measure, Judge: judge.Judge, MaxRounds: 1}
	l.Sampling = samplingOf("serving.max_rounds", judge.MaxRounds, defaults().Serving.MaxRounds)
	switch {
	case judge.Baseline.Recording():
		l.Record, l.MaxRounds = regress.BaselineRounds, regress.MostRounds(regress.BaselineRounds)
		l.Sampling.Span = regress.BaselineSpan
	case judge.Baseline.File != nil:
		l.MaxRounds = judge.MaxRounds
		l.Sampling.Span = regress.LoadSpan
	}
	return l
}

// PairedLoadLoop returns the loop of the paired gate under load.
func PairedLoadLoop(judge regress.PairedLoad, measure func(context.Context, int) (metrics.Turn, error)) Loop[metrics.Turn] {
	l := Loop[metrics.Turn]{Measure: measure, Judge: judge.Judge, Fewest: judge.Fewest(), MaxRounds: judge.Most, Persists: judge.Persists}
	l.Sampling = Sampling{Rounds: judge.Most, Setting: judge.Setting}
	if !judge.Launched {
		l.Sampling.Span = regress.BaselineSpan // since the reference is its baseline
	}
	return l
}

// Run measures until there is a decision. After an error it returns the rounds so far.
func (l Loop[Round]) Run(ctx context.Context) (rounds []Round, d regress.Decision, err error) {
	reserve := TimeLeft(ctx) / 3 // for the checks that follow
	var spent, sampled, stretched time.Duration
	for needed := true; ; {
		progress.Expect(ctx, max(l.Record-len(rounds)-1, 0))
		began, before := time.Now(), waitsOf(ctx)
		round, err := l.Measure(ctx, len(rounds)+1)
		took := time.Since(began) - (waitsOf(ctx).all - before.all)
		next := time.Since(began) - (waitsOf(ctx).once - before.once) // with the turns of other checks
		rounds = append(rounds, round)
		if err != nil {
			return rounds, regress.Decision{}, err
		}
		spent += took
		if !needed {
			sampled += took
		}
		if len(rounds) > l.Sampling.Rounds {
			stretched += took
		}

		soFar, n := l.Judge(rounds, false), len(rounds)
		mayGoOn := l.Sampling.allows(n, stretched+took)
		needed = n < l.Record || soFar.Pending && (n < l.MaxRounds || n < regress.FullRounds && mayGoOn)
		if l.Persists && soFar.Pending && !needed && n < regress.StretchLaunches && stretched+took <= regress.LaunchStretchTime {
			needed = n > l.MaxRounds || l.Judge(rounds, true).Verdict == report.Inconclusive
		}
		wanted := soFar.Sampling || spent < l.Sampling.Span && soFar.Verdict != report.Inconclusive
		switch {
		case soFar.Verdict == report.Fail, !needed && (!wanted || !mayGoOn):
			return rounds, l.conclude(rounds, sampled), nil
		case n < l.Record:
			if err := MustFit(ctx, next*time.Duration(l.Record-n)); err != nil {
				return rounds, regress.Decision{}, fmt.Errorf("a baseline takes %d rounds: %w", l.Record, err)
			}
		case n < l.Fewest:
			if err := MustFit(ctx, next*time.Duration(l.Fewest-n)); err != nil {
				return rounds, regress.Decision{}, fmt.Errorf("it takes %d turns to tell a slowdown from chance: %w", l.Fewest, err)
			}
		case !Fits(ctx, next+next/2+reserve):
			d = l.conclude(rounds, sampled)
			if limit := limitOf(ctx); n < l.MaxRounds {
				d.Warnf("%s left room for only %d of the %d rounds that may be needed: raise %s for a surer verdict", limit.Name, n, l.MaxRounds, limit.Setter)
			}
			return rounds, d, nil
		}
	}
}

// allows reports whether there may be a round after n, which would bring those past the bound to so much time.
func (s Sampling) allows(n int, stretched time.Duration) bool {
	return n < s.Rounds || s.Stretch && n < regress.StretchRounds && stretched <= regress.StretchTime
}

// conclude takes the last look, and says how long the run went on only to see rare stalls.
func (l Loop[Round]) conclude(rounds []Round, sampled time.Duration) regress.Decision {
	d := l.Judge(rounds, true)
	if sampled >= time.Second && l.Sampling.Setting != "" {
		d.Notef("%v of this run went to looking for rare stalls; a lower %s saves that", sampled.Round(time.Second), l.Sampling.Setting)
	}
	return d
}
