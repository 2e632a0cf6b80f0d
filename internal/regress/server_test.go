package regress_test

import (
	"math/rand/v2"
	"time"

	"github.com/tarebench/tare/internal/regress"
	_ "github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

var limits = regress.Limits{MedianPct: 3, P90Pct: 5, Floor: 2 * time.Millisecond}

const maxRounds = 10

// A server returns the time of its next answer, in milliseconds.
type server func() float64

// cycle answers with the given times in turn.
func cycle(ms ...float64) server {
	i := -1
	return func() float64 { i++; return ms[i%len(ms)] }
}

// sleeping is s as a mock that sleeps on a shared machine: up to 1 ms of jitter,
// and one answer in fifty 5 to 50 ms late.
func (s server) sleeping(r *rand.Rand) server {
	return func() float64 {
		ms := s() + 0.2 + 0.8*r.Float64()
		if r.IntN(50) == 0 {
			ms += 5 + 45*r.Float64()
		}
		return ms
	}
}

// contended is s on a machine that adds up to 60% to an answer, mostly far less.
func (s server) contended(r *rand.Rand) server {
	return func() float64 { return s() * (1 + 0.6*r.Float64()*r.Float64()) }
}

func (s server) round(repeats int) regress.Round {
	round := make(regress.Round, repeats)
	for i := range round {
		round[i] = stats.FromMillis(s())
	}
	return round
}

func (s server) rounds(n, repeats int) []regress.Round {
	rounds := make([]regress.Round, n)
	for i := range rounds {
		rounds[i] = s.round(repeats)
	}
	return rounds
}

// drive takes rounds as a gate does, and returns the outcome and their number.
func drive(bound int, round func(last bool) regress.Outcome) (outcome regress.Outcome, taken int) {
	for outcome = regress.More; outcome == regress.More && taken < bound; {
		taken++
		outcome = round(taken == bound)
	}
	return outcome, taken
}

// percentages runs 200 seeded trials, and returns the share of each outcome.
func percentages(trial func(r *rand.Rand) regress.Outcome) map[regress.Outcome]float64 {
	r, shares := rand.New(rand.NewPCG(1, 2)), map[regress.Outcome]float64{}
	for range 200 {
		shares[trial(r)] += 0.5
	}
	return shares
}
