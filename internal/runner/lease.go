package runner

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/target"
)

// A lease is the machine's lock, with the servers that run under it. Another measurement may need their GPU or their port.
type lease struct {
	servers *target.Servers
	key     string // as Job.Servers; empty if they are never kept
	unlock  func()

	surroundings string // of its servers, when it was kept
}

// kept holds a lease between two tests.
var kept struct {
	sync.Mutex
	lease   *lease
	waiters int   // for the machine, as parallel tests are
	err     error // of servers that would not stop
}

// leastKept is how long a server that starts quickly waits for the next test. One that is slow waits as long as it took.
const leastKept = 2 * time.Second

// takeLease returns the one that was kept, if a new launch would be no different, and else waits for the machine.
func takeLease(ctx context.Context, job Job, mayTakeOver bool, waiting func()) (*lease, error) {
	kept.Lock()
	l := kept.lease
	if l != nil && mayTakeOver && l.key == job.Servers && l.surroundings == l.servers.Surroundings() {
		kept.lease = nil
		kept.Unlock()
		return l, nil
	}
	kept.Unlock()
	unlock, err := lockMachine(ctx, job.Sharded, waiting)
	if err != nil {
		return nil, err
	}
	l = &lease{servers: target.NewServers(), unlock: unlock}
	if !job.Sharded {
		l.key = job.Servers
	}
	return l, nil
}

// lockMachine is host.Lock, for which no lease of this process is kept.
func lockMachine(ctx context.Context, sharded bool, waiting func()) (unlock func(), err error) {
	kept.Lock()
	dropKept(io.Discard)
	kept.waiters++
	kept.Unlock()
	defer func() {
		kept.Lock()
		defer kept.Unlock()
		kept.waiters--
	}()
	return host.Lock(ctx, sharded, waiting)
}

func (l *lease) serversOrNone() *target.Servers {
	if l == nil {
		return target.NewServers()
	}
	return l.servers
}

func (l *lease) isWorthKeeping() bool { return l.key != "" && l.servers.WorthKeeping() > 0 }

func (l *lease) stop(ctx context.Context, log io.Writer) error { return l.servers.Stop(ctx, log) }

// release lets go of the machine or, if a server is still running, keeps both for a while.
func (l *lease) release() {
	if l.servers.IsIdle() {
		l.unlock()
		return
	}
	next := &lease{l.servers, l.key, l.unlock, l.servers.Surroundings()}
	kept.Lock()
	defer kept.Unlock()
	kept.lease = next
	if kept.waiters > 0 {
		dropKept(io.Discard)
	}
	time.AfterFunc(max(l.servers.WorthKeeping(), leastKept), func() {
		kept.Lock()
		defer kept.Unlock()
		if kept.lease == next {
			dropKept(io.Discard)
		}
	})
}

func dropKept(log io.Writer) {
	if l := kept.lease; l != nil {
		kept.err = errors.Join(kept.err, l.stop(context.Background(), log))
		kept.lease = nil
		l.unlock()
	}
}

// StopKept stops any server that waits for another test. Its error names all that were kept and would not stop.
func StopKept(log io.Writer) error {
	kept.Lock()
	defer kept.Unlock()
	dropKept(log)
	return kept.err
}
