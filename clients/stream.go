package clients

import (
	"sync"

	"github.com/tarebench/tare/internal/clock"
)

// readSize is small, and no power of two, because a thousand buffers have to share
// the processor's caches.
const readSize = 1408

var readBuffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// A streamReader takes the bytes of a body as they arrive. It must not keep them, or wait.
type streamReader interface {
	// take reports whether it wants no more.
	take(p []byte, a arrival) (done bool, err error)
	// end returns the outcome, given what stopped the reading; that is nil if take did.
	end(readErr error) error
}

// stream hands the body to reader, from the poll loop where there is one. A reader holds its
// own s, so that a chunk finds both in the same part of memory.
func (r response) stream(reader streamReader, s *bodySink) error {
	*s = bodySink{response: r, reader: reader}
	framed, isFramed := r.body.(*framedBody)
	// gzip cannot take up a read again, and a planted pause would hold up the whole loop.
	if !isFramed || r.conn.pause > 0 {
		s.Step()
		return s.err
	}
	if r.conn.pool.tls == nil {
		s.onWire = framed
	}
	r.conn.wire.Pump(s)
	return s.err
}

// A bodySink is the wire.Sink of a body.
type bodySink struct {
	reader        streamReader
	betweenChunks bool // the socket's next byte begins an HTTP chunk
	response
	onWire *framedBody // the body, unless TLS or gzip lies between it and the socket
	err    error
}

func (s *bodySink) Step() (done bool) {
	buf := readBuffers.Get().(*[readSize]byte)
	defer readBuffers.Put(buf)
	for {
		n, err := s.body.Read(buf[:])
		switch {
		case n > 0 && s.pass(buf[:n], s.conn.arrival()):
			return true
		case wouldBlock(err):
			s.betweenChunks = s.onWire != nil && s.onWire.awaitsChunk()
			return false
		case err != nil:
			s.err = s.reader.end(err)
			return true
		}
	}
}

// Take passes on the usual read, one whole HTTP chunk, without the buffers and readers of Step.
func (s *bodySink) Take(p []byte, arrived, readAt clock.Time) (taken, done bool) {
	if !s.betweenChunks || s.conn.received > s.conn.limit {
		return false, false
	}
	data, ok := wholeChunk(p)
	if !ok {
		return false, false
	}
	s.conn.received += len(p)
	return true, s.pass(data, arrival{at: arrived, lag: readAt.Sub(arrived), kernel: true})
}

func (s *bodySink) pass(p []byte, a arrival) (done bool) {
	done, err := s.reader.take(p, a)
	switch {
	case err != nil:
		s.err = err
	case done:
		s.err = s.reader.end(nil)
	}
	return done || err != nil
}
