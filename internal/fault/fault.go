// Package fault plants faults in the real scheduler, clients and mock, so that
// tests can see the preflight name them. The faults travel in a context, which
// keeps them out of the public API and the settings.
package fault

import (
	"context"
	"time"
)

// A Set holds the planted faults. The zero Set plants none.
type Set struct {
	LateScheduler  time.Duration // each request is noticed this long after it is due
	SlowDispatcher time.Duration // each hand-over to a worker takes this long
	SlowReader     time.Duration // the client pauses this long before it reads a response
	LateInput      time.Duration // each input segment leaves this late

	LateMock    time.Duration // the mock's whole answer is this late
	SlidingMock time.Duration // the mock adds this to every gap
	CutStream   bool          // the mock hangs up halfway
	LostIDs     bool          // the mock forgets every other request
	RepeatedIDs bool          // the mock sees every other request twice
	StrayIDs    bool          // the mock also sees requests that were never sent
	ClockStep   time.Duration // the mock's stamps of every other request are moved by this
}

type key struct{}

// Plant returns a context that carries s.
func Plant(ctx context.Context, s Set) context.Context { return context.WithValue(ctx, key{}, s) }

// From returns the faults that ctx carries.
func From(ctx context.Context) Set {
	s, _ := ctx.Value(key{}).(Set)
	return s
}
