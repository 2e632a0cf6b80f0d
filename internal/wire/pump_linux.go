package wire

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// pumping is the state of a Pump, in which its goroutine and the loop take turns.
type pumping struct {
	turn    sync.Mutex
	sink    Sink // nil outside a pump
	conn    *Conn
	inLoop  bool     // it is the loop's turn
	offered *receipt // what the loop has read, and the sink has not
}

func (s *swept) pump(c *Conn, sink Sink) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.conn = c
	s.sink = sink
	for s.sink != nil && !sink.Step() {
		s.turn.Unlock()
		<-s.reading.ready
		s.turn.Lock()
	}
	s.sink = nil
}

// readable takes a turn of the pump if it can, and otherwise wakes the reader.
func (s *swept) readable(l *loop) {
	wake := true
	if s.turn.TryLock() {
		wake = s.sink == nil || s.takeTurn(l)
		s.turn.Unlock()
	}
	if wake {
		s.reading.poke()
	}
}

// takeTurn reads once, so that a fast stream does not hold up the others. It reports whether
// the pump's goroutine has work: to read the rest, or to return.
func (s *swept) takeTurn(l *loop) (wake bool) {
	got := &l.got
	if _, err := s.use(func(fd uintptr) bool { *got = l.receiver.receive(fd, l.room[:]); return true }); err != nil {
		return true
	}
	if got.errno == unix.EAGAIN {
		return false
	}
	mayHaveMore := len(got.data) == len(l.room) || s.troubled.Load()
	var taken, done bool
	if len(got.data) > 0 {
		arrived, readAt := s.conn.stampRead(got.wall)
		taken, done = s.sink.Take(got.data, arrived, readAt)
	}
	if !taken {
		done = s.stepInLoop(got)
	}
	if done {
		s.sink = nil
		s.drained = false // the poke for later bytes may merge with this one, and be spent on it
	}
	return done || mayHaveMore
}

func (s *swept) stepInLoop(got *receipt) (done bool) {
	s.offered = got
	s.inLoop = true
	done = s.sink.Step()
	s.inLoop = false
	if rest := s.offered; rest != nil { // for whoever reads next; the loop needs its buffer
		s.offered = &receipt{slices.Clone(rest.data), rest.wall, rest.errno}
	}
	return done
}

func (s *swept) readOffered(p []byte) (n int, wall int64, err error) {
	got := s.offered
	err = got.err()
	n = copy(p, got.data)
	got.data = got.data[n:]
	if len(got.data) == 0 {
		s.offered = nil
	}
	return n, got.wall, err
}
