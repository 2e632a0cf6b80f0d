// Package progress lets a measurement say how far it is, at the cost of an
// atomic add, to whoever may be showing it.
package progress

import (
	"context"
	"fmt"
	"sync/atomic"
)

// A Meter holds the present step of a run. The zero Meter has none.
type Meter struct{ step atomic.Pointer[Step] }

// A Step is a number of requests with one purpose.
type Step struct {
	label string
	total int
	done  atomic.Int64
}

type key struct{}

// With returns a context whose steps show on m.
func With(ctx context.Context, m *Meter) context.Context { return context.WithValue(ctx, key{}, m) }

// Begin starts a step of total requests.
func Begin(ctx context.Context, label string, total int) *Step {
	s := &Step{label: label, total: total}
	if m, ok := ctx.Value(key{}).(*Meter); ok {
		m.step.Store(s)
	}
	return s
}

// Done counts one request.
func (s *Step) Done() { s.done.Add(1) }

func (m *Meter) String() string {
	s := m.step.Load()
	switch {
	case s == nil:
		return "starting"
	case s.total == 0:
		return s.label
	}
	return fmt.Sprintf("%s, %d of %d requests", s.label, s.done.Load(), s.total)
}
