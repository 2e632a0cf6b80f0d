package fault

import (
	"context"
	"iter"
	"net"
	"time"

	"github.com/tarebench/tare/internal/clock"
)

// A Machine stands in for the network and the CPUs, so that a whole check can run in virtual time.
type Machine struct {
	Dial  func(ctx context.Context, address string) (net.Conn, error)
	Probe func() time.Duration // what the host's fixed computation takes; nothing else uses the CPUs

	// Launch starts the server of a commit, and returns its URL.
	Launch func(commit string) string

	// Stalls yields, in order, the start and end of each span between two times in which the host stood still.
	Stalls func(from, to clock.Time) iter.Seq2[clock.Time, clock.Time]
}

type machineKey struct{}

// Simulate returns a context whose checks run on m.
func Simulate(ctx context.Context, m *Machine) context.Context {
	return context.WithValue(ctx, machineKey{}, m)
}

// Simulated returns the Machine of ctx, or nil for the real one.
func Simulated(ctx context.Context) *Machine {
	m, _ := ctx.Value(machineKey{}).(*Machine)
	return m
}
