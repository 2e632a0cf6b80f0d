package load

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/tarebench/tare/clients"
)

// A Plan is a Schedule of so many independent requests.
type Plan struct {
	Requests int

	// Request builds request i, from 0. It is called in order, ahead of time.
	Request func(i int) clients.Request

	// Arrivals, if set, makes an open loop: request i is due Arrivals[i] after
	// the start. Otherwise the loop is closed: a request is due when one ends.
	// Run panics if there are fewer arrivals than requests.
	Arrivals []time.Duration

	// Concurrency bounds the requests in flight. 0 is one in a closed loop, and
	// no bound in an open one.
	Concurrency int

	Rampup  time.Duration // a closed loop's first requests are spread over this
	Workers int           // bounds the calls being made; 0 is one for each slot
	Timeout time.Duration // of each request; 0 is none

	// Start, if set, is called when all is prepared, and returns when to start.
	Start func() clients.Stamp

	// Finished, if set, is told of each record as it is finished, from any
	// goroutine. It must be quick.
	Finished func(*clients.Record)

	PortableClock bool
}

// Constant returns n arrivals, evenly spaced at rate per second.
func Constant(n int, rate float64) []time.Duration {
	arrivals := make([]time.Duration, n)
	for i := range arrivals {
		arrivals[i] = time.Duration(float64(i) / rate * float64(time.Second))
	}
	return arrivals
}

// Poisson returns n arrivals with exponential gaps. They are scaled to span the
// same time as Constant's, which is a Poisson process given its count. So every
// run offers exactly the rate that was asked for, whatever the seed.
func Poisson(n int, rate float64, seed uint64) []time.Duration {
	return scaled(n, rate, rand.New(rand.NewPCG(seed, 0)).ExpFloat64)
}

// Gamma is Poisson with gaps from a gamma distribution of the given shape, which must be
// above 0. Under 1 they come in bursts, and above 1 more evenly.
func Gamma(n int, rate, shape float64, seed uint64) []time.Duration {
	if shape == 1 {
		return Poisson(n, rate, seed)
	}
	gaps := distuv.Gamma{Alpha: shape, Beta: 1, Src: rand.NewPCG(seed, 0)}
	return scaled(n, rate, func() float64 { return max(gaps.Rand(), math.SmallestNonzeroFloat64) })
}

// scaled returns n arrivals with such gaps, which span the same time as Constant's.
func scaled(n int, rate float64, gap func() float64) []time.Duration {
	sums := make([]float64, n)
	for i := 1; i < n; i++ {
		sums[i] = sums[i-1] + gap()
	}
	arrivals := make([]time.Duration, n)
	for i := 1; i < n; i++ {
		arrivals[i] = time.Duration(sums[i] / sums[n-1] * float64(n-1) / rate * float64(time.Second))
	}
	return arrivals
}

// Run sends the requests of plan through client, and returns their records in
// order. It is Play for sessions of one request each.
func Run(ctx context.Context, client clients.Client, plan Plan) []clients.Record {
	if plan.Requests <= 0 {
		return nil
	}
	if plan.Arrivals != nil && len(plan.Arrivals) < plan.Requests {
		panic(fmt.Sprintf("load: the plan has %d requests, but only %d arrivals", plan.Requests, len(plan.Arrivals)))
	}
	return Play(ctx, client, Schedule{
		Sessions: plan.sessions, OpenLoop: plan.Arrivals != nil, Concurrency: min(plan.Concurrency, plan.Requests),
		Rampup: plan.Rampup, Workers: plan.Workers, Timeout: plan.Timeout,
		Start: plan.Start, Finished: plan.Finished, PortableClock: plan.PortableClock,
	})
}

func (p Plan) sessions(yield func(Session) bool) {
	for i := range p.Requests {
		session := Session{First: p.Request(i)}
		if p.Arrivals != nil {
			session.At = p.Arrivals[i]
		}
		if !yield(session) {
			return
		}
	}
}
