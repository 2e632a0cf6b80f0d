package host

import (
	"cmp"
	"context"
	"math"
	"runtime/metrics"
	"slices"
	"sort"
	"time"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/fault"
)

const shortestStall = 1500 * time.Microsecond

// A Stall is a span in which an idle thread was due and the machine did not run it.
type Stall struct {
	From, To clock.Time
	Queued   time.Duration // the part spent behind another process
}

// Stalls are in order, and do not overlap.
type Stalls []Stall

// Unqueued returns ss without the time spent behind other processes. That is for a
// harness and a mock that share the only CPU, where the other process may be our own.
func (ss Stalls) Unqueued() (rest Stalls) {
	for _, s := range ss {
		if from := s.From.Add(s.Queued); s.To.Sub(from) >= shortestStall {
			rest = append(rest, Stall{From: from, To: s.To})
		}
	}
	return rest
}

// Merge joins the stalls that two witnesses saw.
func Merge(a, b Stalls) Stalls {
	all := slices.SortedFunc(slices.Values(slices.Concat(a, b)), func(x, y Stall) int { return cmp.Compare(x.From, y.From) })
	var merged Stalls
	for _, s := range all {
		if last := len(merged) - 1; last >= 0 && s.From <= merged[last].To {
			merged[last].To = max(merged[last].To, s.To)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// Within returns how much of the span between from and to was stalled.
func (ss Stalls) Within(from, to clock.Time) (stalled time.Duration) {
	for _, s := range ss[sort.Search(len(ss), func(i int) bool { return ss[i].To > from }):] {
		if s.From >= to {
			break
		}
		stalled += min(s.To, to).Sub(max(s.From, from))
	}
	return stalled
}

// Total returns how long the stalls lasted together.
func (ss Stalls) Total() time.Duration { return ss.Within(0, math.MaxInt64) }

// Evidence is what the machine did while a process was watched.
type Evidence struct {
	Stalls    Stalls
	Stolen    time.Duration // by the hypervisor, over all CPUs
	Throttled time.Duration // by a container's CPU quota
	CPU       time.Duration // used by the process
	Allocs    uint64        // made by the process
}

// Watch gathers Evidence until its result is called.
func Watch() (stop func() Evidence) {
	allocated, before, stopWitness := Allocs(), counters(), witness(2*time.Millisecond, shortestStall)
	return func() Evidence {
		stalls, after := stopWitness(), counters()
		return Evidence{stalls, after.Stolen - before.Stolen, after.Throttled - before.Throttled, after.CPU - before.CPU, Allocs() - allocated}
	}
}

// WatchLongStalls gathers, until its result is called, the stalls that could pass for a server's. Shorter ones
// are mostly waits for a CPU, which a server on this host causes itself.
func WatchLongStalls(ctx context.Context) (stop func() Stalls) {
	const period, shortest = 5 * time.Millisecond, 20 * time.Millisecond
	if machine := fault.Simulated(ctx); machine != nil {
		began := clock.Now()
		return func() (stalls Stalls) {
			for from, to := range machine.Stalls(began, clock.Now()) {
				stalls = append(stalls, Stall{From: from, To: to})
			}
			return stalls
		}
	}
	return witness(period, shortest)
}

// Allocs returns how many objects this process has allocated so far.
func Allocs() uint64 {
	counts := []metrics.Sample{{Name: "/gc/heap/allocs:objects"}, {Name: "/gc/heap/tiny/allocs:objects"}}
	metrics.Read(counts)
	return counts[0].Value.Uint64() + counts[1].Value.Uint64()
}

type observerKey struct{}

// Observe returns a context whose child processes hand their Evidence to f, and to
// the observers of ctx.
func Observe(ctx context.Context, f func(Evidence)) context.Context {
	others := Observer(ctx)
	return context.WithValue(ctx, observerKey{}, func(e Evidence) { f(e); others(e) })
}

// Observer returns the function that Observe stored, or one that does nothing.
func Observer(ctx context.Context) func(Evidence) {
	if f, ok := ctx.Value(observerKey{}).(func(Evidence)); ok {
		return f
	}
	return func(Evidence) {}
}
