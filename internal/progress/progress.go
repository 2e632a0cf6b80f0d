// Package progress lets a measurement say how far it is, at the cost of a few
// stores for each request, to whoever may be showing it.
package progress

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Meter holds the present step of a run. The zero Meter has none.
type Meter struct {
	step  atomic.Pointer[Step]
	more  atomic.Int64
	soFar atomic.Pointer[string]
	who   atomic.Pointer[string] // opens the label of a step

	// Say, if set, shows a line that stays. Set it before the run begins.
	Say func(line string)
}

// TurnTo gives the meter to the named run. Its steps carry that name, unless the display has it already.
func (m *Meter) TurnTo(name string, isShown bool) {
	who := name + ": "
	if isShown {
		who = ""
	}
	m.who.Store(&who)
	m.step.Store(nil)
	m.more.Store(0)
	m.soFar.Store(nil)
}

// A Step is a number of requests with one purpose.
type Step struct {
	label  string
	total  int           // 0 if that is not known
	length time.Duration // for which it starts requests; 0 if it has no such bound
	began  time.Time

	mu           sync.Mutex
	done, failed int
	latest       [window]Request // in a ring
}

// window is how many requests the running percentiles are of.
const window = 512

// A Request is what progress shows of one.
type Request struct {
	Failed     bool
	TTFT, TPOT time.Duration // 0 if it has none
}

type key struct{}

// With returns a context whose steps show on m.
func With(ctx context.Context, m *Meter) context.Context { return context.WithValue(ctx, key{}, m) }

// Begin starts a step of total requests.
func Begin(ctx context.Context, label string, total int) *Step {
	return BeginTimed(ctx, label, total, 0)
}

// BeginTimed starts a step that ends after total requests or that time, whichever is set and comes first.
func BeginTimed(ctx context.Context, label string, total int, length time.Duration) *Step {
	s := &Step{label: label, total: total, length: length, began: time.Now()}
	if m, ok := ctx.Value(key{}).(*Meter); ok {
		m.step.Store(s)
	}
	return s
}

// Expect says that each step from now on is known to have so many more like it to follow.
func Expect(ctx context.Context, more int) {
	if m, ok := ctx.Value(key{}).(*Meter); ok {
		m.more.Store(int64(more))
	}
}

// SoFar says what the steps until now came to.
func SoFar(ctx context.Context, words string) {
	if m, ok := ctx.Value(key{}).(*Meter); ok {
		m.soFar.Store(&words)
	}
}

// Say shows a line at once, such as how long the run will take.
func Say(ctx context.Context, line string) {
	if m, ok := ctx.Value(key{}).(*Meter); ok && m.Say != nil {
		m.Say(line)
	}
}

// Done counts one request.
func (s *Step) Done(r Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest[s.done%window] = r
	s.done++
	if r.Failed {
		s.failed++
	}
}
