package host

import (
	"context"
	"crypto/sha512"
	"time"

	"github.com/tarebench/tare/internal/fault"
)

// A Reading is the host's state since the reading before. What the system does not count is 0.
type Reading struct {
	Probe    time.Duration // of a fixed computation, at the end of the span
	Pressure float64       // share of the span in which some task waited for a CPU

	Wanted, Stolen time.Duration // CPU time that tasks wanted, and the part that the hypervisor gave to others
}

// A Gauge reads the host's state. Use it between requests: a reading takes a CPU for about half a millisecond.
type Gauge struct {
	probe func() time.Duration
	times func() cpuTimes
	last  cpuTimes
}

// cpuTimes count up from boot.
type cpuTimes struct {
	at                     time.Time
	waited, wanted, stolen time.Duration
}

// NewGauge begins the span of the first reading.
func NewGauge(ctx context.Context) *Gauge {
	if machine := fault.Simulated(ctx); machine != nil {
		return &Gauge{probe: machine.Probe, times: func() cpuTimes { return cpuTimes{} }}
	}
	return &Gauge{probe: probe, times: readCPUTimes, last: readCPUTimes()}
}

// Read ends a span, and begins the next. The kernel counts no pressure in one under a few milliseconds.
func (g *Gauge) Read() Reading {
	before, now := g.last, g.times()
	r := Reading{
		Probe:    g.probe(),
		Pressure: min(float64(now.waited-before.waited)/float64(max(now.at.Sub(before.at), 1)), 1),
		Wanted:   now.wanted - before.wanted, Stolen: now.stolen - before.stolen,
	}
	g.last = now
	return r
}

// Look reads the state of a host that has no request under way. It keeps a CPU busy for
// some 30 ms, since only then does other work show as pressure.
func Look(ctx context.Context) []Reading {
	const readings, probesPerSpan = 3, 20
	g, look := NewGauge(ctx), make([]Reading, readings)
	for i := range look {
		for range probesPerSpan {
			g.probe()
		}
		look[i] = g.Read()
	}
	return look
}

var probeInput [256 << 10]byte

// probe follows a CPU's clock and the load on its sibling thread. The hash is in assembly, so its
// speed does not depend on how tare was built. Another computation would not compare with stored baselines.
func probe() time.Duration {
	began := time.Now()
	sha512.Sum512(probeInput[:])
	return time.Since(began)
}
