// Package load decides when each request is due, and records when it left.
//
// A request passes three stages. The scheduler makes it ready, the dispatcher
// gives it a slot and hands it on, and a worker makes the call. Ready is when
// the request was due, not when anyone noticed, so a slow stage always shows in
// the stamps and never just lowers the load.
package load

import (
	"math/rand/v2"
	"time"

	"github.com/tarebench/tare/clients"
)

// A Plan says what to send, and when.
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
	random := rand.New(rand.NewPCG(seed, 0))
	sums := make([]float64, n)
	for i := 1; i < n; i++ {
		sums[i] = sums[i-1] + random.ExpFloat64()
	}
	arrivals := make([]time.Duration, n)
	for i := 1; i < n; i++ {
		arrivals[i] = time.Duration(sums[i] / sums[n-1] * float64(n-1) / rate * float64(time.Second))
	}
	return arrivals
}

// slots returns the bound on requests in flight.
func (p Plan) slots() int {
	if p.Arrivals != nil && p.Concurrency == 0 {
		return p.Requests
	}
	return min(max(p.Concurrency, 1), p.Requests)
}

// timetable returns the offsets of the requests that are due at times of their own.
func (p Plan) timetable() []time.Duration {
	if p.Arrivals != nil {
		return p.Arrivals[:p.Requests]
	}
	offsets := make([]time.Duration, p.slots())
	for i := range offsets {
		offsets[i] = p.Rampup / time.Duration(len(offsets)) * time.Duration(i)
	}
	return offsets
}
