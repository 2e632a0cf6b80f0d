package regress_test

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
)

// A server returns the time of its next answer, in milliseconds.
type server func() float64

// cycle answers with the given times in turn.
func cycle(ms ...float64) server {
	i := -1
	return func() float64 { i++; return ms[i%len(ms)] }
}

// sleeping is s as a mock that sleeps on a shared machine: up to 1 ms of jitter,
// and one answer in fifty 5 to 40 ms late.
func (s server) sleeping(r *rand.Rand) server {
	return func() float64 {
		ms := s() + 0.2 + 0.8*r.Float64()
		if r.IntN(50) == 0 {
			ms += 5 + 35*r.Float64()
		}
		return ms
	}
}

// contended is s on a machine that adds up to 60% to an answer, mostly far less.
func (s server) contended(r *rand.Rand) server {
	return func() float64 { return s() * (1 + 0.6*r.Float64()*r.Float64()) }
}

// stalling is s with a share of its answers 300 ms late, at random.
func (s server) stalling(r *rand.Rand, share float64) server {
	return func() float64 {
		if r.Float64() < share {
			return s() + 300
		}
		return s()
	}
}

// A gate sends one request at a time, of one length, to made-up servers.
type gate struct {
	regress.TTFT
	host host.Reading
}

var quiet = host.Reading{Probe: 400 * time.Microsecond, Pressure: 0.01}

func newGate(kind report.Check) gate { return gate{writtenRun(check{Kind: kind}).TTFT, quiet} }

func (g gate) withRepeats(n int) gate {
	g.Repeats = n
	return g
}

func (g gate) on(state host.Reading) gate {
	g.host = state
	return g
}

// run takes rounds of the candidate, and of the reference if the gate is paired, until there is a verdict.
func (g gate) run(servers ...server) ([]metrics.Sequence, regress.Decision) {
	written := &written{TTFT: g.TTFT}
	return unhurried(runner.TTFTLoop(g.TTFT, func(_ context.Context, n int) (metrics.Sequence, error) {
		written.addRound(func(s metrics.Step) clients.Record { return took(servers[s.Side](), nil) })
		round := written.rounds[n-1]
		for i := range round {
			round[i].Host = g.host
		}
		return round, nil
	}))
}

func (g gate) verdict(servers ...server) report.Verdict {
	_, d := g.run(servers...)
	return d.Verdict
}

// recorded returns the gate with a new baseline of s.
func (g gate) recorded(s server) gate {
	g.Baseline = regress.Baseline{Update: true}
	rounds, _ := g.run(s)
	e := g.Entry(rounds, nil)
	g.Baseline = regress.Baseline{File: &baseline.File{Runs: []baseline.Run{{Series: e.Series, Host: e.Host}}}}
	return g
}

const trials = 100

// shares runs seeded trials, and returns the percentage of each verdict.
func shares(trial func(r *rand.Rand) report.Verdict) map[report.Verdict]int {
	r, counts := rand.New(rand.NewPCG(1, 2)), map[report.Verdict]int{}
	for range trials {
		counts[trial(r)]++
	}
	return counts
}

func gateOf(d regress.Decision, label string) report.Gate {
	for _, g := range d.Gates {
		if g.Label() == label {
			return g
		}
	}
	return report.Gate{}
}
