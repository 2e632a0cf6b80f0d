package mockserver

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarebench/tare/internal/clock"
)

// A reel holds the bytes of an answer, encoded before the first is due.
type reel struct {
	first, middle, last []byte // each is one chunk, and one write
	only                []byte // stands for all three in an answer of one chunk
}

// sameChunks returns the reel of an answer whose chunks are alike, with tail in the
// same write as the last.
func sameChunks(chunk, tail []byte) reel {
	last := slices.Concat(chunk, tail)
	return reel{first: chunk, middle: chunk, last: last, only: last}
}

func (r *reel) chunk(i, of int) []byte {
	switch {
	case of == 1:
		return r.only
	case i == 0:
		return r.first
	case i == of-1:
		return r.last
	}
	return r.middle
}

// A playback sends a reel on a schedule, and stamps each chunk in the book.
type playback struct {
	reel
	Schedule
	start clock.Time
	page  *page // whose mutex also guards next, unsent and recalled

	next   int    // the chunk to send
	stop   int    // the chunk to stop before
	unsent []byte // what the socket did not take of the chunk before next

	conn     *acceptedConn
	recalled bool
	returned chan struct{}
}

var errCut = errors.New("the stream was cut on purpose")

// play sends the answer through write. With a tuned conn, the timer thread writes
// straight to the socket instead, which wakes no goroutine for a chunk.
func (x *exchange) play(ctx context.Context, s Schedule, start clock.Time, r reel, conn *acceptedConn, write func([]byte) error) error {
	s.Chunks, s.First, s.Gap = max(s.Chunks, 1), s.First+x.faults.LateMock, s.Gap+x.faults.SlidingMock
	p := &playback{reel: r, Schedule: s, start: start, page: x.page, stop: s.Chunks, conn: conn}
	if x.faults.CutStream {
		p.stop /= 2
	}
	x.page.write(func(rec *Record) { rec.Sent = make([]Stamp, 0, min(p.stop, 4096)) })

	if conn != nil && conn.wire.Tuned() && p.stop > 0 {
		p.lend(ctx)
	}
	// What is left is everything on the portable path, and otherwise whatever
	// follows a write that the socket would not take whole.
	err := ctx.Err()
	if err == nil && len(p.unsent) > 0 {
		err = writeAll(conn.wire, p.unsent)
	}
	for err == nil && p.next < p.stop {
		if err = x.clock.SleepUntil(ctx, p.due()); err == nil {
			p.page.mu.Lock()
			chunk := p.stampNext()
			p.page.mu.Unlock()
			err = write(chunk)
		}
	}
	if err == nil && p.stop < p.Chunks {
		return errCut
	}
	return err
}

func (p *playback) due() clock.Time { return p.start.Add(p.Due(p.next)) }

func (p *playback) stampNext() []byte {
	p.page.Sent = append(p.page.Sent, Stamp(clock.Now()))
	p.next++
	return p.chunk(p.next-1, p.Chunks)
}

// lend gives the playback to the timer thread, and returns when it has it back.
func (p *playback) lend(ctx context.Context) {
	p.returned = make(chan struct{})
	clock.Schedule(p.due(), p)
	select {
	case <-p.returned:
	case <-ctx.Done():
		p.page.write(func(*Record) { p.recalled = true })
	}
}

// Fire implements clock.Task.
func (p *playback) Fire() clock.Time {
	p.page.mu.Lock()
	defer p.page.mu.Unlock()
	if p.recalled {
		return 0
	}
	p.unsent = p.conn.tryWrite(p.stampNext())
	if len(p.unsent) == 0 && p.next < p.stop {
		return p.due()
	}
	close(p.returned)
	return 0
}

// writeWait is how long a client may leave the mock's writes blocked.
const writeWait = time.Minute
