package scorecard_test

import (
	"context"
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/fault"
)

// A runner is the simulated machine that runs tare.
type runner struct {
	slowerCPU float64       // a share
	stallEach time.Duration // on average, it stops for 50 to 300 ms; 0 is never
}

// A machine connects tare to simulated servers, by their addresses. Use it in a synctest bubble.
type machine struct {
	runner
	listeners map[string]*listener
	closers   []func() error

	mu     sync.Mutex
	random *rand.Rand
	stalls []span // as far as they have been drawn
}

type span struct{ from, to time.Time }

func (r runner) boot(random *rand.Rand) *machine {
	now := time.Now()
	return &machine{runner: r, listeners: map[string]*listener{}, random: rand.New(rand.NewPCG(random.Uint64(), 0)), stalls: []span{{now, now}}}
}

// serve returns the server's URL.
func (m *machine) serve(address string, s *server) string {
	l := &listener{conns: make(chan net.Conn), closed: make(chan struct{})}
	m.listeners[address] = l
	front := &http.Server{Handler: s}
	m.closers = append(m.closers, front.Close)
	go func() { _ = front.Serve(l) }() // it ends with an error at Close
	return "http://" + address
}

// shutDown leaves the servers time to notice that their streams are closed.
func (m *machine) shutDown() (err error) {
	for _, closeServer := range m.closers {
		err = errors.Join(err, closeServer())
	}
	time.Sleep(time.Hour)
	return err
}

func (m *machine) attach(ctx context.Context) context.Context {
	return fault.Simulate(ctx, &fault.Machine{Dial: m.dial, Probe: m.probe, Stalls: m.stallsBetween})
}

func (m *machine) dial(_ context.Context, address string) (net.Conn, error) {
	client, server := net.Pipe()
	m.listeners[address].conns <- server
	if m.stallEach == 0 {
		return client, nil
	}
	return stallingConn{client, m}, nil
}

func (m *machine) probe() time.Duration {
	const usual, spread = 500 * time.Microsecond, 0.2 // as on a shared machine
	m.mu.Lock()
	defer m.mu.Unlock()
	return scaled(usual, (1+m.slowerCPU)*math.Exp(spread*m.random.NormFloat64()))
}

// runsAgain returns when the stall that holds now is over. That is in the past if there is none.
func (m *machine) runsAgain(now time.Time) time.Time {
	const shortest, longest = 50 * time.Millisecond, 300 * time.Millisecond
	m.mu.Lock()
	defer m.mu.Unlock()
	for last := m.stalls[len(m.stalls)-1]; !last.from.After(now); last = m.stalls[len(m.stalls)-1] {
		from := last.to.Add(scaled(m.stallEach, m.random.ExpFloat64()))
		m.stalls = append(m.stalls, span{from, from.Add(shortest + scaled(longest-shortest, m.random.Float64()))})
	}
	next := slices.IndexFunc(m.stalls, func(s span) bool { return s.from.After(now) })
	return m.stalls[next-1].to
}

func (m *machine) stallsBetween(from, to clock.Time) iter.Seq2[clock.Time, clock.Time] {
	now, stamp := time.Now(), clock.Now()
	if m.stallEach > 0 {
		m.runsAgain(now)
	}
	return func(yield func(clock.Time, clock.Time) bool) {
		for _, s := range m.stalls[1:] {
			began, ended := stamp.Add(s.from.Sub(now)), stamp.Add(s.to.Sub(now))
			if ended > from && began < to && !yield(max(began, from), min(ended, to)) {
				return
			}
		}
	}
}

// A stallingConn holds back what arrives or is to leave during a stall. The server keeps its schedule, and catches up.
type stallingConn struct {
	net.Conn
	machine *machine
}

func (c stallingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	time.Sleep(time.Until(c.machine.runsAgain(time.Now())))
	return n, err
}

func (c stallingConn) Write(p []byte) (int, error) {
	time.Sleep(time.Until(c.machine.runsAgain(time.Now())))
	return c.Conn.Write(p)
}

type listener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	close(l.closed)
	return nil
}

func (l *listener) Addr() net.Addr { return &net.TCPAddr{} }
