package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/launch"
)

// portWait is how long a port may lag behind a command, where another program holds it for the server.
const portWait = 2 * time.Second

// A process is one launch of a server, which serves runs one after the other.
type process struct {
	group  *launch.Group
	at     address
	output relay

	began       time.Time
	startTook   time.Duration // 0 until it is ready
	failure     error         // why it never will be
	gaveUpAfter time.Duration // 0 unless that is a wait that ended

	user    *Command // that it serves, or served last
	served  map[string]bool
	turn    string // as in the Request of that
	isSpent bool   // it is to serve no other run
	isGone  bool
}

// canServe holds for a launch that failed too, since all that wait no longer for it would fail alike. A turn shares
// a launch only with the same turn of the same pair, so that both of its sides have had the same work before.
func (p *process) canServe(c *Command) bool {
	r := c.request
	switch {
	case p == nil || p.served[r.By]:
		return false
	case p.failure != nil:
		return p.gaveUpAfter == 0 || c.wait() <= p.gaveUpAfter
	}
	return !p.isSpent && !p.hasEnded() && !r.NeedsNew && (!r.IsTurn() || r.Turn == p.turn)
}

func (p *process) hasEnded() bool {
	select {
	case <-p.group.Ended():
		return true
	default:
		return false
	}
}

// endsWithin reports whether the server has ended, or does within a wait.
func (p *process) endsWithin(wait time.Duration) bool {
	select {
	case <-p.group.Ended():
		return true
	case <-time.After(wait):
		return false
	}
}

var errDied = errors.New("the server ended")

// watch returns a context that ends when the server does.
func (p *process) watch(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-p.group.Ended():
			cancel(errDied)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// wait returns when all of a launch that was stopped has gone. It names what is left, once.
// If ctx ends first, it can be called again.
func (p *process) wait(ctx context.Context) error {
	if p.isGone {
		return nil
	}
	err := p.group.Wait(ctx)
	if err == nil && !p.awaitPort(ctx, false) {
		err = fmt.Errorf("all processes of the command have ended, and something still listens at %s: stop that, and keep the server "+
			"in the foreground, since tare cannot reach what docker run -d or systemctl starts", socketOf(p.at.url))
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	p.isGone = true
	p.output.end()
	if err != nil {
		return p.user.Blame(report.AbortNotStopped, fmt.Errorf("the server of %s could not be stopped: %w", p.user.Setting, err))
	}
	return nil
}

// awaitPort reports whether the port is open, or closed, as wanted or soon will be.
func (p *process) awaitPort(ctx context.Context, open bool) bool {
	giveUp := time.Now().Add(portWait)
	for listens(socketOf(p.at.url)) != open {
		if time.Now().After(giveUp) || ctx.Err() != nil {
			return false
		}
		pause(ctx, retryPause)
	}
	return true
}

func socketOf(rawURL string) string {
	u, _ := url.Parse(rawURL) // the settings have been validated
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), strings.Replace(u.Scheme, "ws", "http", 1)))
}

func listens(socket string) bool {
	conn, err := net.DialTimeout("tcp", socket, time.Second)
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return err == nil
}

// A relay sends a server's output to the log of the run that it serves. Each such log opens with the output of its start.
type relay struct {
	mu      sync.Mutex
	to      *launch.Log // nil after the end
	opening []byte
	isReady bool
}

func (r *relay) Write(p []byte) (int, error) {
	const mostBytes = 1 << 20
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isReady && len(r.opening) < mostBytes {
		r.opening = append(r.opening, p...)
	}
	if r.to != nil {
		_, _ = r.to.Write(p) // it cannot fail
	}
	return len(p), nil
}

func (r *relay) ready() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isReady = true
}

func (r *relay) turnTo(log *launch.Log, heading string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.to != nil {
		r.to.End()
	}
	r.to = log
	log.Begin(heading)
	_, _ = log.Write(r.opening) // it cannot fail
}

func (r *relay) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.to != nil {
		r.to.End()
		r.to = nil
	}
}
