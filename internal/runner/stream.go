package runner

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/internal/metrics"
)

const (
	// handOverEvery is how long a finished record may wait. Handing each over at once would wake a thread for it.
	handOverEvery = 100 * time.Millisecond

	// mostHeld bounds the records that wait for an earlier, slower request.
	mostHeld = 4096
)

// Stream is Measure for a round of any length. It hands the records to take as the round goes, a batch
// at a time and from one goroutine. Plain requests come in the order of their ids, unless one is very slow.
// It returns the round's window, or nil if it had none.
func (r Round) Stream(ctx context.Context, take func([]clients.Record)) (*load.Window, error) {
	schedule, check, q := r.Workload.Schedule(r.Number), r.Check, &recordQueue{}
	schedule.Discard, schedule.Patience = true, metrics.Patience
	schedule.Sessions = q.expecting(schedule.Sessions)
	r.Check = func(rec *clients.Record) error {
		q.add(rec)
		return check(rec)
	}
	ended := make(chan struct{})
	var taker sync.WaitGroup
	taker.Go(func() {
		tick := time.NewTicker(handOverEvery)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				take(q.ready(mostHeld))
			case <-ended:
				take(q.ready(0))
				return
			}
		}
	})
	_, err := r.play(ctx, schedule)
	close(ended)
	taker.Wait()
	return schedule.Window, err
}

// A recordQueue carries records from the workers, and puts plain ones back in order.
type recordQueue struct {
	mu       sync.Mutex
	finished []clients.Record
	expected []int // the rising ids of plain requests that have not been handed over

	held []clients.Record // by id; only ready uses it
}

func (q *recordQueue) expecting(sessions iter.Seq[load.Session]) iter.Seq[load.Session] {
	return func(yield func(load.Session) bool) {
		for s := range sessions {
			if s.First.Session == 0 {
				q.mu.Lock()
				q.expected = append(q.expected, s.First.ID)
				q.mu.Unlock()
			}
			if !yield(s) {
				return
			}
		}
	}
}

func (q *recordQueue) add(rec *clients.Record) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.finished = append(q.finished, *rec)
}

// ready returns the records that need wait for no other, and leaves at most so many waiting.
func (q *recordQueue) ready(mayWait int) []clients.Record {
	q.mu.Lock()
	finished, expected := q.finished, q.expected
	q.finished = nil
	q.mu.Unlock()

	q.held = append(q.held, finished...)
	slices.SortFunc(q.held, func(a, b clients.Record) int { return cmp.Compare(a.ID, b.ID) })
	n, passed := 0, 0
	for ; n < len(q.held); n++ {
		id := q.held[n].ID
		if passed < len(expected) && expected[passed] < id && len(q.held)-n <= mayWait {
			break
		}
		for passed < len(expected) && expected[passed] <= id {
			passed++
		}
	}
	ready := q.held[:n:n]
	q.held = slices.Clone(q.held[n:])

	q.mu.Lock()
	defer q.mu.Unlock()
	q.expected = q.expected[passed:]
	return ready
}
